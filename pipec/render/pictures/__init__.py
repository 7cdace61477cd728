"""Pictures of a graph, and the HTML report of a run.

`build` turns a graph into one `Picture` of boxes, arrows and frames, and each format is written from that:
`plain_text`, `mermaid` and `dot`. `svg` has Graphviz lay the DOT out in `layout`'s process, and `pages` wraps
the SVG in HTML.
"""
