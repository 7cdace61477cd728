"""A program: DOT on standard input, and JSON on standard output, within the seconds that its argument gives.

The JSON has the `svg`, and in `widths` each text with its size and the width that the layout left for it.
Graphviz cannot be interrupted, and its time does not follow from a graph's size, so it gets a process of its own.
"""

import json
import signal
import sys
from collections.abc import Iterator

import pygraphviz


def text_widths(dot: str) -> Iterator[tuple[str, float, float]]:
    """SVG leaves these out. They do not depend on the arrangement, so the quickest one will do."""
    # Graphviz garbles a text with a backslash in its JSON, so a slash is measured in its place.
    graph = pygraphviz.AGraph(string=dot.replace("\\\\", "/"))
    graph.graph_attr["splines"] = "line"
    drawn = json.loads(graph.draw(format="json", prog="osage"))
    for part in (*drawn.get("objects", ()), *drawn.get("edges", ())):
        size = 0.0
        for operation in part.get("_ldraw_", ()):
            if operation["op"] == "F":
                size = operation["size"]
            elif operation["op"] == "T":
                yield operation["text"], size, operation["width"]


if __name__ == "__main__":
    signal.alarm(int(sys.argv[1]))
    dot = sys.stdin.buffer.read().decode()
    svg = pygraphviz.AGraph(string=dot).draw(format="svg", prog="dot").decode()
    json.dump({"svg": svg, "widths": list(set(text_widths(dot)))}, sys.stdout)
