"""What a picture shows, whatever its format: boxes with ports, arrows between them, and frames around them."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from pipec.render.text import harmless, shortened

LONGEST_LABEL = 60
LONGEST_TIP = 2_000

Shape = Literal["task", "call", "wait", "switch", "loop", "let", "edge"]
Stroke = Literal["value", "order", "error", "channel"]


class Frame(Struct, frozen=True):
    """`key` tells apart frames that read the same."""

    kind: Literal["pipeline", "loop", "branch", "parallel"]
    title: str
    key: object

    @property
    def is_block(self) -> bool:
        return self.kind in ("loop", "branch")

    def is_parallel(self) -> bool:
        return self.title.startswith("parallel") and self.kind != "pipeline"


class Port(Struct, frozen=True):
    """`type` is empty if the port carries no value. `note` is a case's condition, or an argument's expression."""

    name: str
    type: str = ""
    note: str = ""
    doc: str = ""

    def __str__(self) -> str:
        return self.name + (self.type and f": {self.type}") + (self.note and f" {self.note}")


class Box(Struct, kw_only=True, eq=False):
    """A node, or the end of a loop's body. `node` is a node's name, or `Pipeline/Name` in a called pipeline.

    `frames` are outermost first. In a run's picture, `status` gives the colour and `outcome` says it in words.
    """

    node: str
    name: str
    shape: Shape
    frames: tuple[Frame, ...]
    is_end: bool = False
    notes: list[str] = []
    doc: str = ""
    inputs: list[Port] = []
    outputs: list[Port] = []
    in_cycle: bool = False
    status: str = ""
    outcome: str = ""

    @property
    def id(self) -> str:
        """No node's name holds a bracket."""
        return f"{self.node}[end]" if self.is_end else self.node

    @property
    def title(self) -> str:
        return f"end of {self.name}" if self.is_end else self.name

    @property
    def summary(self) -> str:
        return ", ".join([*self.notes, "in a cycle"] if self.in_cycle else self.notes)

    @property
    def tip(self) -> list[str]:
        ports = [
            f"{side} {port}" + (port.doc and f" ({' '.join(port.doc.splitlines())})")
            for side, ports in (("in", self.inputs), ("out", self.outputs))
            for port in ports
        ]
        heading = self.title + (self.summary and f" ({self.summary})")
        return tip_lines([heading, self.outcome, *self.doc.splitlines(), *ports])


class Arrow(Struct, frozen=True):
    """`type` is that of the value that it delivers, if it delivers one."""

    source: Box
    port: str
    target: Box
    input: str
    stroke: Stroke
    type: str
    in_cycle: bool

    def __str__(self) -> str:
        ends = f"{self.source.name}.{self.port} -> {self.target.name}.{self.input}"
        return f"{ends} ({self.type or 'order only'}{', in a cycle' if self.in_cycle else ''})"


class Picture(Struct):
    """`boxes` are in running order, and those of each called pipeline follow the root's."""

    name: str
    doc: str
    boxes: list[Box]
    arrows: list[Arrow]

    def nested(self) -> Iterator[Frame | Box | None]:
        """Each frame once, then all that it holds, then None."""
        contents: dict[tuple[Frame, ...], list[Box | tuple[Frame, ...]]] = {(): []}
        for box in self.boxes:
            for depth in range(1, len(box.frames) + 1):
                if (frames := box.frames[:depth]) not in contents:
                    contents[frames] = []
                    contents[frames[:-1]].append(frames)
            contents[box.frames].append(box)
        pending: list[Box | tuple[Frame, ...] | None] = [*reversed(contents[()])]
        while pending:
            if isinstance(entry := pending.pop(), tuple):
                yield entry[-1]
                pending += [None, *reversed(contents[entry])]
            else:
                yield entry


def label(text: str, most: int = LONGEST_LABEL) -> str:
    """One short line that shows as it is, less the two further characters that XML cannot hold."""
    return harmless(shortened(text, most)).replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")


def tip_lines(lines: Iterable[str]) -> list[str]:
    return [label(line, LONGEST_TIP) for line in shortened("\n".join(filter(None, lines)), LONGEST_TIP).split("\n")]
