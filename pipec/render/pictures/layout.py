"""A program: DOT on standard input, SVG on standard output, within the seconds that its argument gives.

Graphviz cannot be interrupted, and its time does not follow from a graph's size, so it gets a process of its own.
"""

import signal
import sys

import pygraphviz

if __name__ == "__main__":
    signal.alarm(int(sys.argv[1]))
    graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
    sys.stdout.buffer.write(graph.draw(format="svg", prog="dot"))
