"""The environment variables that `secret` names: required before a run, and kept out of all that it stores."""

import json
import os
import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from pipec_model.errors import PipecError
from pipec_model.graph.nodes import Graph, TaskNode
from pipec_runtime.job import Failed, Outcome, Succeeded

MASK = b"***"

# Less than this of a secret tells nothing, and turns up in any text.
_SHORTEST_PIECE = 4
# A shorter secret may be inside a harmless value by chance, so it counts only as a whole text.
_SHORTEST_UNMISTAKABLE = 8
_END_OF_EXCERPT = re.compile(rb"""["'`]?(?:%b|\.\.\.|$)""" % "…".encode(), re.MULTILINE)


def require_secrets(graph: Graph) -> None:
    unset = [
        f"`{task}` needs the environment variable `{name}`, which is not set"
        for name, task in dict.fromkeys(_declared(graph))
        if name not in os.environ
    ]
    if unset:
        raise PipecError("input_invalid", "; ".join(unset))


def secret_names(graph: Graph) -> tuple[str, ...]:
    return tuple(sorted({name for name, _ in _declared(graph)}))


class Secrets:
    """The values that these variables have now. An empty one hides nothing."""

    def __init__(self, names: Iterable[str]) -> None:
        self._values = {name: value for name in names if (value := os.environ.get(name, "").strip())}
        self._forms = sorted({form for value in self._values.values() for form in _forms(value)}, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, self._forms)) or b"(?!)")

    def guard(self, outcome: Outcome) -> Outcome:
        """Mask a failure. A result that holds a secret becomes a failure, since masking would corrupt it."""
        match outcome:
            case Failed():
                return replace(outcome, message=self.mask(outcome.message), traceback=self.mask(outcome.traceback))
            case Succeeded() if name := self.found_in([*outcome.fields.values(), *outcome.sets.values()]):
                return Failed(
                    "step_failed",
                    f"its result holds the secret `{name}`, and results are stored; "
                    "let the step that needs it read the environment variable",
                )
        return outcome

    def found_in(self, data: object) -> str | None:
        """The name of a secret that this plain data holds."""
        text = json.dumps(data)
        for name, value in self._values.items():
            quoted = json.dumps(value)
            if (quoted if len(value) < _SHORTEST_UNMISTAKABLE else quoted[1:-1]) in text:
                return name
        return None

    def mask(self, text: str) -> str:
        return self.mask_last(text.encode("utf-8", "backslashreplace")).decode("utf-8", "replace")

    def mask_last(self, data: bytes) -> bytes:
        """Mask data that nothing follows, and also the start of a secret where it or an excerpt in it breaks off."""
        data = self._pattern.sub(MASK, data)
        masked, position = bytearray(), 0
        for cut in _END_OF_EXCERPT.finditer(data):
            piece = data[position : cut.start()]
            start = self._unfinished(piece)
            masked += (piece[:start] + MASK if len(piece) - start >= _SHORTEST_PIECE else piece) + cut[0]
            position = cut.end()
        return bytes(masked)

    def mask_so_far(self, data: bytes) -> tuple[bytes, bytes]:
        """Mask part of a stream. Gives what is safe to write, and the rest, which the next bytes may complete."""
        undecided = self._unfinished(data)
        masked, position = bytearray(), 0
        for found in self._pattern.finditer(data):
            if found.start() >= undecided:
                break
            masked += data[position : found.start()] + MASK
            position = found.end()
        return bytes(masked + data[position:undecided]), data[max(position, undecided) :]

    def _unfinished(self, data: bytes) -> int:
        """Where the longest ending of `data` begins that is only the start of a secret."""
        earliest = len(data)
        for form in self._forms:
            start = data.find(form[0], max(len(data) - len(form) + 1, 0), earliest)
            while start >= 0 and not form.startswith(data[start:]):
                start = data.find(form[0], start + 1, earliest)
            if start >= 0:
                earliest = start
        return earliest


def _declared(graph: Graph) -> Iterator[tuple[str, str]]:
    for flow in (graph, *graph.pipelines.values()):
        for node in flow.nodes:
            if isinstance(node, TaskNode):
                yield from ((name, node.id) for name in node.secrets)


def _forms(value: str) -> Iterator[bytes]:
    """The value and each of its lines, as they are and as Python and JSON quote them."""
    lines = (line.strip() for line in value.splitlines())
    for text in (value, *(line for line in lines if len(line) >= _SHORTEST_PIECE)):
        yield os.fsencode(text)
        for quoted in (repr(text), json.dumps(text), json.dumps(text, ensure_ascii=False)):
            yield os.fsencode(quoted[1:-1])
