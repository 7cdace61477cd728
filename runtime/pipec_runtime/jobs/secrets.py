"""The environment variables that `secret` names: required before a run, and kept out of all that it stores."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from pipec_model.errors import PipecError
from pipec_model.graph.nodes import Node, TaskNode
from pipec_runtime.jobs.job import Failed, Outcome, Succeeded

MASK = b"***"

# Less than this of a secret tells nothing, and turns up in any text.
_SHORTEST_PIECE = 4
# A secret such as `1`, `true` or `postgres` is in harmless values by chance, so it is masked but never refused.
_COMMONPLACE = re.compile(r".{,7}|[a-z]{,15}")
_END_OF_EXCERPT = re.compile(rb"""["'`]?(?:%b|\.\.\.|$)""" % "…".encode(), re.MULTILINE)


def require_secrets(nodes: Iterable[Node]) -> None:
    unset = [
        f"`{task}` needs the environment variable `{name}`, which is not set"
        for name, task in dict.fromkeys(_declared(nodes))
        if name not in os.environ
    ]
    if unset:
        raise PipecError("input_invalid", "; ".join(unset))


def refuse_secrets(names: Sequence[str], data: object, what: str) -> None:
    """For a value that a person gives to a run, which would store it."""
    if names and (problem := Secrets(names).objection(data, what)):
        raise PipecError("input_invalid", problem)


def holds_a_secret(what: str, name: str) -> str:
    advice = "let the step that needs it read the environment variable"
    return f"{what} holds the secret `{name}`, which must not be stored; {advice}"


def secret_names(nodes: Iterable[Node]) -> tuple[str, ...]:
    return tuple(sorted({name for name, _ in _declared(nodes)}))


class Secrets:
    """The values that these variables have now. An empty one hides nothing."""

    def __init__(self, names: Iterable[str], environment: Mapping[str, str] = os.environ) -> None:
        self._values = values = {name: value for name in names if (value := environment.get(name, "").strip())}
        self._in_json = {
            name: json.dumps(value)[1:-1] for name, value in values.items() if not _COMMONPLACE.fullmatch(value)
        }
        self._forms = sorted({form for value in values.values() for form in _forms(value)}, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, self._forms)) or b"(?!)")

    def guard(self, outcome: Outcome) -> Outcome:
        """Mask a failure. A result that holds a secret becomes a failure, since masking would corrupt it."""
        match outcome:
            case Failed():
                return replace(outcome, message=self.mask(outcome.message), traceback=self.mask(outcome.traceback))
            case Succeeded() if problem := self.objection(
                [*outcome.fields.values(), *outcome.sets.values()], "its result"
            ):
                return Failed("step_failed", problem)
        return outcome

    def objection(self, data: object, what: str) -> str | None:
        """Why this plain data may not be passed on, if it holds a secret."""
        text = json.dumps(data)
        for name, secret in self._in_json.items():
            if secret in text:
                return holds_a_secret(what, name)
        return None

    def for_a_batch_job(self) -> dict[str, str]:
        """The variables that tell `job.bash` what to mask in a log and refuse in a result, longest first."""
        variables = {f"PIPEC_MASK_{number:06}": os.fsdecode(form) for number, form in enumerate(self._forms)}
        refused = {form: name for name in self._in_json for form in _forms(self._values[name])}
        for number, form in enumerate(sorted(refused, key=len, reverse=True)):
            variables[f"PIPEC_REFUSE_{number:06}"] = f"{refused[form]}={os.fsdecode(form)}"
        return variables | {"PIPEC_MASKED": "yes"}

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


def _declared(nodes: Iterable[Node]) -> Iterator[tuple[str, str]]:
    return ((name, node.id) for node in nodes if isinstance(node, TaskNode) for name in node.secrets)


def _forms(value: str) -> Iterator[bytes]:
    """The value and each of its lines, as they are and as Python and JSON quote them."""
    lines = (line.strip() for line in value.splitlines())
    for text in (value, *(line for line in lines if len(line) >= _SHORTEST_PIECE)):
        yield os.fsencode(text)
        for quoted in (repr(text), json.dumps(text), json.dumps(text, ensure_ascii=False)):
            yield os.fsencode(quoted[1:-1])
