"""A picture in Graphviz's language. Boxes, ports and arrows go by their numbers, so users' text is only ever shown."""

from collections.abc import Iterator
from html import escape

from pipec.render.pictures import colours
from pipec.render.pictures.picture import Arrow, Box, Frame, Picture, Port, label, tip_lines

MOST_DETAILED_BOXES = 80
MOST_DETAILED_PORTS = 24

_FONT = 'fontname="Helvetica,Arial,sans-serif"'
_STROKES = {
    "value": "",
    "order": ", style=dashed, arrowhead=empty",
    "error": ", arrowhead=diamond",
    "channel": ", penwidth=3, arrowsize=0.5",
}


def as_dot(picture: Picture, *, tips: bool = True) -> str:
    return "".join(f"{line}\n" for line in _lines(picture, tips))


def is_detailed(picture: Picture) -> bool:
    """Whether ports are drawn. A larger picture has them in its tooltips, and runs from left to right."""
    return len(picture.boxes) <= MOST_DETAILED_BOXES


def _lines(picture: Picture, tips: bool) -> Iterator[str]:
    detailed = is_detailed(picture)
    names = {box: f"n{number}" for number, box in enumerate(picture.boxes)}
    ported = {box for box in names if detailed and max(len(box.inputs), len(box.outputs)) <= MOST_DETAILED_PORTS}
    # A frame's border and title take up the gap that the arrows need.
    gap = 0.7 if any(frame.is_block and frame.title for box in names for frame in box.frames) else 0.4
    spacing = f"nodesep=0.3, ranksep={gap}" if detailed else "rankdir=LR, nodesep=0.1, ranksep=2.2, nslimit=4"
    yield "digraph pipeline {"
    yield f'  graph [{_FONT}, fontsize=12, fontcolor="{colours.FAINT_INK}", labeljust=l, pad=0.2, {spacing}]'
    yield f'  node [{_FONT}, fontsize=12, fontcolor="{colours.INK}", shape=box, style="rounded,filled"]'
    yield "  node [margin=0, width=0, height=0]"
    yield f"  edge [{_FONT}, fontsize=12, arrowsize=0.8]"
    depth = 1
    for number, entry in enumerate(picture.nested()):
        if entry is None:
            depth -= 1
            yield "  " * depth + "}"
        elif isinstance(entry, Frame):
            yield "  " * depth + f"subgraph cluster{number} {{ graph [{_frame(entry)}]"
            depth += 1
        else:
            tip = _tip(entry.tip) if tips else ""
            yield "  " * depth + f"{names[entry]} [{_box(entry, entry in ported)}{tip}]"
    for number, arrow in enumerate(picture.arrows):
        tail = _cell(arrow.source.outputs, arrow.port, ":o{}:s") if arrow.source in ported else ""
        head = _cell(arrow.target.inputs, arrow.input, ":i{}:n") if arrow.target in ported else ""
        style = _arrow(arrow, is_named=bool(tail), is_faint=not detailed) + (
            _tip(tip_lines([str(arrow)])) if tips else ""
        )
        yield f"  {names[arrow.source]}{tail} -> {names[arrow.target]}{head} [id=a{number}, {style}]"
    yield "}"


def _frame(frame: Frame) -> str:
    fill, outline = colours.FRAMES[frame.kind]
    style = "rounded,filled,dashed" if frame.kind == "parallel" else "rounded,filled"
    title = f"<{_text(frame.title)}>" if frame.title else '""'
    return f'label={title}, class={frame.kind}, style="{style}", fillcolor="{fill}", color="{outline}", margin=12'


def _box(box: Box, with_ports: bool) -> str:
    fill, outline = colours.BOXES[box.shape]
    lines = [f'<font point-size="{15 if with_ports else 21}"><b>{_text(box.title)}</b></font>']
    if box.summary and (with_ports or box.shape != "task" or box.in_cycle or "@" in box.summary):
        lines.append(_faint(box.summary))
    if box.outcome:
        lines.append(_text(box.outcome))
    heading = "".join(f"<tr><td>{line}</td></tr>" for line in lines)
    rows = [f'<tr><td cellpadding="5"><table border="0" cellspacing="0" cellpadding="1">{heading}</table></td></tr>']
    if with_ports:
        rows = [_port_row(box.inputs, "i", "b", outline), *rows, _port_row(box.outputs, "o", "t", outline)]
    table = f'<table border="0" cellspacing="0" cellpadding="0">{"".join(rows)}</table>'
    pen = f'color="{colours.CYCLE}", penwidth=2.5' if box.in_cycle else f'color="{outline}"'
    return f'label=<{table}>, fillcolor="{fill}", {pen}'


def _port_row(ports: list[Port], prefix: str, inner_side: str, outline: str) -> str:
    cells = [
        f'<td port="{prefix}{number}" border="1" sides="{inner_side}{"l" if number else ""}" color="{outline}55">'
        f"{_faint(port.name + (port.type and f': {port.type}'))}"
        f"{f'<br/>{_faint(port.note)}' if port.note else ''}</td>"
        for number, port in enumerate(ports)
    ]
    row = f'<table border="0" cellspacing="0" cellpadding="5"><tr>{"".join(cells)}</tr></table>'
    return f"<tr><td>{row}</td></tr>" if ports else ""


def _cell(ports: list[Port], name: str, form: str) -> str:
    return next((form.format(number) for number, port in enumerate(ports) if port.name == name), "")


def _arrow(arrow: Arrow, *, is_named: bool, is_faint: bool) -> str:
    """With no port to leave by, an arrow from a switch or an error names it."""
    colour = colours.arrow_colour(arrow)
    opacity = "70" if is_faint and arrow.stroke == "value" and not arrow.in_cycle else ""
    style = f'color="{colour}{opacity}", fontcolor="{colour}"{_STROKES[arrow.stroke]}'
    if arrow.stroke == "error" and not arrow.type:
        style += ", style=dashed"
    if arrow.in_cycle:
        return f'{style}, penwidth=2.5, label=" cycle"'
    is_choice = arrow.stroke == "error" or arrow.source.shape == "switch"
    return f"{style}, label=<{_text(arrow.port)}>" if is_choice and not is_named else style


def _faint(text: str) -> str:
    return f'<font color="{colours.FAINT_INK}">{_text(text)}</font>'


def _text(text: str) -> str:
    r"""Graphviz expands `\N` and its like even in an HTML label, and refuses an empty one."""
    return escape(label(text)).replace("\\", "\\\\").replace("]", "&#93;") or " "


def _tip(lines: list[str]) -> str:
    """Graphviz takes the backslashes out of a tooltip twice."""
    text = "&#10;".join(escape(line).replace("\\", "\\" * 4) for line in lines)
    return f', tooltip="{text}"'
