"""A picture as a Mermaid flowchart. It has no ports, so each arrow names its own."""

import re
from collections.abc import Iterator

from pipec.render.pictures import colours
from pipec.render.pictures.picture import LONGEST_TIP, Arrow, Box, Frame, Picture, label
from pipec_model.graph.nodes import AFTER, OK, VALUE

_BRACKETS = {
    "task": ("(", ")"),
    "call": ("[[", "]]"),
    "wait": ("[/", "/]"),
    "switch": ("{{", "}}"),
    "loop": ("[", "]"),
    "let": (">", "]"),
    "edge": ("([", "])"),
}
_LINKS = {"value": "-->", "order": "-.->", "error": "--x", "channel": "==>"}
# Labels are read as Markdown and HTML, and `direction TB` is taken for a statement even between quotes.
_SPECIAL = re.compile(r"[^\w ,:]|_|:(?! )|(?<=direction) ")
_FULL_WIDTH = {ord(character): ord(character) + 0xFEE0 for character in '"<>&#%`'}


def as_mermaid(picture: Picture) -> str:
    return "flowchart TD\n" + "".join(f"  {line}\n" for line in _lines(picture))


def _lines(picture: Picture) -> Iterator[str]:
    names = {box: f"n{number}" for number, box in enumerate(picture.boxes)}
    for number, entry in enumerate(picture.nested()):
        if entry is None:
            yield "end"
        elif isinstance(entry, Frame):
            yield f'subgraph f{number} ["{_text(label(entry.title or entry.kind))}"]'
            yield "style f{} fill:{},stroke:{}".format(number, *colours.FRAMES[entry.kind])
        else:
            yield names[entry] + _box(entry)
    for number, arrow in enumerate(picture.arrows):
        words = _text(label(_words(arrow)))
        link = _LINKS[arrow.stroke] + (words and f'|"{words}"|')
        yield f"{names[arrow.source]} {link} {names[arrow.target]}"
        if arrow.in_cycle or arrow.stroke in ("error", "channel"):
            yield f"linkStyle {number} stroke:{colours.arrow_colour(arrow)}"
    for box, name in names.items():
        if box.doc.strip():
            # A tooltip comes only with a click; this one's function does not exist.
            yield f'click {name} pipecNothing "{_tip(box.doc)}"'
        if box.in_cycle:
            yield f"style {name} stroke:{colours.CYCLE},stroke-width:3px"
    for shape, (fill, outline) in colours.BOXES.items():
        yield f"classDef {shape}Box fill:{fill},stroke:{outline},color:{colours.INK}"


def _box(box: Box) -> str:
    opening, closing = _BRACKETS[box.shape]
    arguments = (f"{port.name} {port.note}" for port in box.inputs if port.note)
    text = "<br>".join(_text(label(line)) for line in (box.title, box.summary, *arguments) if line)
    return f'{opening}"{text}"{closing}:::{box.shape}Box'


def _words(arrow: Arrow) -> str:
    ports = dict.fromkeys(port for port in (arrow.port, arrow.input) if port not in (VALUE, OK, AFTER))
    carried = ": ".join(filter(None, (" to ".join(ports), arrow.type)))
    return ", ".join(filter(None, ("cycle" if arrow.in_cycle else "", carried)))


def _text(text: str) -> str:
    return _SPECIAL.sub(lambda found: f"#{ord(found[0])};", text)


def _tip(doc: str) -> str:
    """Mermaid has no escapes in a tooltip, so what it would act on is replaced by a character that looks alike."""
    return label(" ".join(doc.split()), LONGEST_TIP).translate(_FULL_WIDTH).replace("direction ", "direction\u200b ")
