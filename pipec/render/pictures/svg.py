"""A picture as SVG. Graphviz draws it, and then each box and arrow gets its tooltip and its `data-` attributes."""

import json
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from pipec.filesystem import invalid
from pipec.render.pictures.dot import as_dot
from pipec.render.pictures.picture import LONGEST_TIP, Picture, label, tip_lines

MOST_BOXES = 2_000
MOST_ARROWS = 5_000
MOST_SECONDS = 30

_NAMESPACE = "http://www.w3.org/2000/svg"
_ADVICE = "`pipec graph --format list` and `--format dot` have no limit"


def as_svg(picture: Picture) -> str:
    """Raises `PipecError` for a picture that is too large to lay out."""
    layout = json.loads(_laid_out(picture))
    root = ElementTree.fromstring(layout["svg"])
    for element in root.iter():
        element.tag = element.tag.removeprefix(f"{{{_NAMESPACE}}}")
    root.attrib |= {"xmlns": _NAMESPACE, "role": "group", "aria-label": attribute(f"The pipeline {picture.name}")}
    _fix_widths(root, layout["widths"])
    boxes, arrows = {}, {}
    for group in root.findall(".//g[title]"):
        title, id = group[0], group.attrib.pop("id")
        if group.get("class") == "node":
            boxes[int((title.text or "").removeprefix("n"))] = group
        elif group.get("class") == "edge":
            arrows[int(id.removeprefix("a"))] = group
        else:
            group.remove(title)
    for number, group in arrows.items():
        arrow = picture.arrows[number]
        _describe(group, tip_lines([str(arrow)]), {"from": arrow.source.id, "to": arrow.target.id})
    # The document's order is the order in which the keyboard and a screen reader meet the boxes.
    for number, group in sorted(boxes.items()):
        box = picture.boxes[number]
        _describe(group, box.tip, {"node": box.id, "status": box.status})
        root[0].remove(group)
        root[0].append(group)
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def attribute(id: str) -> str:
    """An id as a `data-` attribute holds it."""
    return label(id, LONGEST_TIP)


def _fix_widths(root: Element, measured: list[tuple[str, float, float]]) -> None:
    """A reader's font may be wider than the one that Graphviz measured, so each text is held to its measured width."""
    widths = {(tuple(text.split()), size): width for text, size, width in measured}
    for text in root.iter("text"):
        if width := widths.get((tuple((text.text or "").replace("\\", "/").split()), float(text.attrib["font-size"]))):
            text.attrib |= {"textLength": f"{width:g}", "lengthAdjust": "spacingAndGlyphs"}


def _describe(group: Element, tip: list[str], data: dict[str, str]) -> None:
    group[0].text = "\n".join(tip)
    group.attrib |= {f"data-{name}": attribute(value) for name, value in data.items() if value}


def _laid_out(picture: Picture) -> bytes:
    boxes, arrows = len(picture.boxes), len(picture.arrows)
    size = f"{boxes:,} nodes and {arrows:,} connections"
    if boxes > MOST_BOXES or arrows > MOST_ARROWS:
        raise invalid(f"cannot lay out {size}: the limits are {MOST_BOXES:,} and {MOST_ARROWS:,}; {_ADVICE}")
    command = [sys.executable, "-P", str(Path(__file__).with_name("layout.py")), str(MOST_SECONDS)]
    done = subprocess.run(command, input=as_dot(picture, tips=False).encode(), capture_output=True)
    if done.returncode == -signal.SIGALRM:
        raise invalid(f"laying out {size} took more than {MOST_SECONDS} seconds; {_ADVICE}")
    if done.returncode or not done.stdout:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"status {done.returncode}"
        raise invalid(f"Graphviz failed to lay out {size}: {cause}")
    return done.stdout
