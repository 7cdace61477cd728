"""A program that lays out graphs: each line that it reads is DOT as a JSON string, and it answers with a line of JSON.

Graphviz cannot be interrupted, so it has a process of its own, which ends if a layout takes more than the seconds that
its argument gives. The process stays between edits, since starting it takes longer than most layouts.
"""

import json
import signal
import sys

import pygraphviz

if __name__ == "__main__":
    # Ctrl-C is for the server, whose end closes standard input.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for line in sys.stdin:
        signal.alarm(int(sys.argv[1]))
        drawn = pygraphviz.AGraph(string=json.loads(line)).draw(format="json0", prog="dot")
        signal.alarm(0)
        print(drawn.decode().replace("\n", ""), flush=True)
