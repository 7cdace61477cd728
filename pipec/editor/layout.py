"""Where the canvas draws each node, wire and frame, in pixels from the top left.

Graphviz gets only sizes and numbers, never a user's text. The page cuts a text that is too long for its place.
"""

import json
import signal
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from pipec.editor.pipelines import Node, Pipeline, Port, Wire
from pipec.filesystem import invalid
from pipec_model.graph.nodes import BODY_PORTS, END, VALUE

MOST_SECONDS = 10
CARD_HEIGHT = 78
_LONGEST_LABEL = 24
_PORT_GAP, _CARD_PADDING = 4, 8
# Graphviz routes a wire through each row that it passes. Past this many in all, the longest are drawn as plain curves.
_MOST_ROWS_PASSED = 250
_DECLARED_LOOPS = ("map", "filter", "foreach", "while")
# Their expressions stand in a summary or a frame's title.
_SUMMARISED = ("let", "for", "if")

Point = tuple[float, float]


class Socket(Struct):
    """A port on a card's edge. `left` is from the card's."""

    port: Port
    label: str
    left: int
    width: int


class Card(Struct):
    """A declared loop has two: its `head` above its body, and its `foot` below."""

    node: str
    part: Literal["head", "foot"]
    frame: int | None
    inputs: list[Socket]
    outputs: list[Socket]
    width: int
    left: float = 0
    top: float = 0


class Layout(Struct):
    """`paths` has an SVG path for each wire, and `frames` the left, top, width and height of each frame."""

    width: float
    height: float
    cards: list[Card]
    paths: list[str]
    frames: list[tuple[float, float, float, float]]


class Graphviz:
    """The worker's process. It remembers the last layout, since many edits move nothing."""

    def __init__(self) -> None:
        self._process = self._start()
        self._last: tuple[str, Any] = ("", None)

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    def lay_out(self, dot: str) -> Any:
        if dot != self._last[0]:
            self._last = dot, self._ask(dot)
        if isinstance(self._last[1], str):
            raise invalid(f"{self._last[1]}. The list shows all of it")
        return self._last[1]

    def _ask(self, dot: str) -> Any:
        if self._process.poll() is not None:
            self.close()
            self._process = self._start()
        assert self._process.stdin and self._process.stdout
        print(json.dumps(dot), file=self._process.stdin, flush=True)
        if line := self._process.stdout.readline():
            return json.loads(line)
        if self._process.wait() == -signal.SIGALRM:
            return f"Laying out this pipeline took more than {MOST_SECONDS} seconds"
        return "Graphviz failed to lay out this pipeline"

    def _start(self) -> "subprocess.Popen[str]":
        command = [sys.executable, "-P", str(Path(__file__).with_name("graphviz_worker.py")), str(MOST_SECONDS)]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, encoding="utf-8")


def lay_out(pipeline: Pipeline, graphviz: Graphviz) -> Layout:
    """Raises `PipecError` if Graphviz gives up."""
    cards = [card for node in pipeline.nodes for card in _cards(node, pipeline)]
    links = _links(pipeline.wires, cards)
    drawn = graphviz.lay_out("\n".join(_dot(pipeline, cards, links)))
    _, _, width, height = map(float, drawn["bb"].split(","))
    objects = {each["name"]: each for each in drawn["objects"]}

    def point(text: str) -> Point:
        x, y = text.split(",")
        return float(x), height - float(y)

    for number, card in enumerate(cards):
        x, y = point(objects[f"n{number}"]["pos"])
        card.left, card.top = round(x - card.width / 2), round(y - CARD_HEIGHT / 2)
    frames = []
    for number in range(len(pipeline.frames)):
        left, bottom, right, top = map(float, objects[f"cluster{number}"]["bb"].split(","))
        frames.append((left, height - top, right - left, top - bottom))
    routes = {each.get("id"): each.get("pos", "") for each in drawn.get("edges", ())}
    paths = [
        _path(link, cards, [point(each) for each in routes.get(f"w{number}", "").partition(";")[0].split()])
        for number, link in enumerate(links)
    ]
    return Layout(width, height, cards, paths, frames)


class _Link(Struct):
    """A wire, by the numbers of its cards and of their sockets."""

    tail: int
    output: int
    head: int
    input: int


def _cards(node: Node, pipeline: Pipeline) -> Iterator[Card]:
    connected = {wire.input for wire in pipeline.wires if wire.target == node.name}
    # Of a `for`'s rare inputs, only `after` is worth its room before it is used.
    inputs = [x for x in node.inputs if x.name in connected or not (x.is_minor and x.takes_expression)]
    if node.kind not in _DECLARED_LOOPS:
        yield _card(node, "head", inputs, node.outputs)
        return
    yield _card(node, "head", [x for x in inputs if x.name != END], [x for x in node.outputs if x.name in BODY_PORTS])
    yield _card(
        node, "foot", [x for x in inputs if x.name == END], [x for x in node.outputs if x.name not in BODY_PORTS]
    )


def _card(node: Node, part: Literal["head", "foot"], inputs: list[Port], outputs: list[Port]) -> Card:
    rows = [_sockets(inputs, shows_values=node.kind not in _SUMMARISED), _sockets(outputs)]
    text = max(8.4 * min(len(node.title), 32), 6.4 * min(len(node.summary), 32))
    width = round(max(156, text + 84, *(row[-1].left + row[-1].width + _CARD_PADDING for row in rows if row)))
    for row in rows:
        spare = width - _CARD_PADDING - row[-1].left - row[-1].width if row else 0
        for socket in row:
            socket.left += spare if socket.port.is_minor else 0
    return Card(node.name, part, node.frame, rows[0], rows[1], width)


def _sockets(ports: list[Port], *, shows_values: bool = False) -> list[Socket]:
    sockets, left = [], _CARD_PADDING
    for port in sorted(ports, key=lambda each: each.is_minor):
        label = port.type if port.name == VALUE and port.type else port.name
        if port.is_computed and shows_values:
            label += f" = {' '.join(port.value.split())}"
        label = label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…"
        sockets.append(Socket(port, label, left, width := round(14 + 6.7 * len(label))))
        left += width + _PORT_GAP
    return sockets


def _links(wires: list[Wire], cards: list[Card]) -> list[_Link]:
    tails = {(x.node, y.port.name): (i, j) for i, x in enumerate(cards) for j, y in enumerate(x.outputs)}
    heads = {(x.node, y.port.name): (i, j) for i, x in enumerate(cards) for j, y in enumerate(x.inputs)}
    # What a mistake or a whole `return` is for has no port.
    firsts = {card.node: (number, -1) for number, card in reversed(list(enumerate(cards)))}
    return [
        _Link(*tails.get((x.source, x.port), firsts[x.source]), *heads.get((x.target, x.input), firsts[x.target]))
        for x in wires
    ]


def _dot(pipeline: Pipeline, cards: list[Card], links: list[_Link]) -> Iterator[str]:
    yield "digraph { graph [nodesep=0.3, ranksep=0.34, newrank=true, nslimit=8, mclimit=0.5, labeljust=l]"
    yield "node [shape=plain] edge [dir=none]"
    inside: defaultdict[int | None, list[str]] = defaultdict(list)
    for number, card in enumerate(cards):
        inside[card.frame].append(f"n{number} [label=<{_table(card)}>]")
    pairs = list(_guides(pipeline, cards, links))
    guides = [f"n{tail} -> n{head} [weight=0]" for tail, head in pairs]
    for number, frame in reversed(list(enumerate(pipeline.frames))):
        heads = [at for at, card in enumerate(cards) if card.node == frame.node and card.part == "head"]
        is_empty = not any(other.outer == number for other in pipeline.frames) and frame.block is not None
        if is_empty and all(card.node == frame.node for card in cards if card.frame == number):
            inside[number].append(f'e{number} [shape=box, label="", width=2.2, height=0.5]')
            guides += [f"n{head} -> e{number}" for head in heads]
        room = (
            f'<<table border="0"><tr><td width="{24 + 7 * min(len(frame.title), 40)}" height="12"></td></tr></table>>'
        )
        label = room if frame.title else '""'
        cluster = f"subgraph cluster{number} {{ graph [margin=10, label={label}]\n{' '.join(inside[number])}\n}}"
        inside[frame.outer].insert(0, cluster)
    yield from inside[None]
    yield f"{{ rank=source n0 }} {{ rank=sink n{len(cards) - 1} }}"
    yield from guides
    for number in _routed(links, pairs, len(cards)):
        link = links[number]
        tail, head = f":o{link.output}" * (link.output >= 0), f":i{link.input}" * (link.input >= 0)
        yield f"n{link.tail}{tail}:s -> n{link.head}{head}:n [id=w{number}]"
    yield "}"


def _table(card: Card) -> str:
    def row(sockets: list[Socket], prefix: str) -> str:
        cells, done = [], 0
        for number, each in enumerate(sockets):
            cells += [f'width="{each.left - done}"', f'width="{each.width}" port="{prefix}{number}"']
            done = each.left + each.width
        inside = "".join(f'<td height="{CARD_HEIGHT // 2}" {x}></td>' for x in (*cells, f'width="{card.width - done}"'))
        return f"<tr><td><table {_BARE}><tr>{inside}</tr></table></td></tr>"

    return f"<table {_BARE}>{row(card.inputs, 'i')}{row(card.outputs, 'o')}</table>"


_BARE = 'border="0" cellspacing="0" cellpadding="0"'


def _guides(pipeline: Pipeline, cards: list[Card], links: list[_Link]) -> Iterator[tuple[int, int]]:
    """Unseen edges that hold a block's nodes below its head, a declared loop's above its foot, and loose nodes between
    `input` and `output`.
    """
    fed, feeding, last = {link.head for link in links}, {link.tail for link in links}, len(cards) - 1
    yield from ((0, each) for each in range(1, last + 1) if each not in fed and cards[each].part == "head")
    yield from ((each, last) for each in range(1, last) if each not in feeding)
    members: defaultdict[int, set[int]] = defaultdict(set)
    for number, card in enumerate(cards):
        frame = card.frame
        while frame is not None:
            members[frame].add(number)
            frame = pipeline.frames[frame].outer
    for frame, inside in members.items():
        own = [number for number in sorted(inside) if cards[number].node == pipeline.frames[frame].node]
        inner = [link for link in links if link.tail in inside and link.head in inside]
        if own:
            yield from ((own[0], each) for each in sorted(inside - {own[0]} - {link.head for link in inner}))
        if own[1:]:
            yield from ((each, own[1]) for each in sorted(inside - set(own) - {link.tail for link in inner}))


def _routed(links: list[_Link], guides: list[tuple[int, int]], count: int) -> list[int]:
    """The numbers of the wires for Graphviz to route. Cards come in running order, so a few passes find their rows."""
    rows, pairs = [0] * count, sorted([*((x.tail, x.head) for x in links), *guides])
    for _ in range(3):
        for tail, head in pairs:
            rows[head] = max(rows[head], rows[tail] + 1)
    routed, passed = [], 0
    for number in sorted(range(len(links)), key=lambda at: rows[links[at].head] - rows[links[at].tail]):
        passed += max(rows[links[number].head] - rows[links[number].tail] - 1, 0)
        if passed <= _MOST_ROWS_PASSED:
            routed.append(number)
    return sorted(routed)


def _path(link: _Link, cards: list[Card], route: list[Point]) -> str:
    def middle(card: Card, sockets: list[Socket], number: int) -> float:
        return card.left + (sockets[number].left + sockets[number].width / 2 if number >= 0 else card.width / 2)

    tail, head = cards[link.tail], cards[link.head]
    start = middle(tail, tail.outputs, link.output), tail.top + CARD_HEIGHT
    end = middle(head, head.inputs, link.input), head.top
    if len(route) < 4 or 0 < end[1] - start[1] < CARD_HEIGHT:
        bend = min(max(abs(end[1] - start[1]) * 0.7, 18), 120)
        route = [start, (start[0], start[1] + bend), (end[0], end[1] - bend), end]
    points = [f"{x:.0f},{y:.0f}" for x, y in (start, *route[1:-1], end)]
    return f"M{points[0]}C{' '.join(points[1:])}"
