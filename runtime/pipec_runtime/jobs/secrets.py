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
# Quoting and splitting change only what stands between a secret's letters and digits.
_GAP = re.compile(r"(?:\\++(?:[nrt]|u[0-9a-f]{4}|[0-3][0-7]{2})?|[^A-Za-z0-9\\])++")
_SHORTEST_LINE = 12
_RANDOM_PART = re.compile(r"[A-Za-z0-9+/=_-]{20,}")
_LOOKS_RANDOM = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)|[0-9a-fA-F]{32}")
_SPECIAL_TO_BASH = re.compile(r"""[ !"$&'()*,;<>?\[\\\]^`{|}]|^[#~]""")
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
        values = {name: value for name in names if (value := environment.get(name, "").strip())}
        self._refused = [
            (name, text)
            for name, value in values.items()
            if not _COMMONPLACE.fullmatch(value)
            for text in (value, *_secret_parts(value))
        ]
        self._sought = [(name, _Sought(text)) for name, text in self._refused]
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
        for name, secret in self._sought:
            if secret.is_in(text):
                return holds_a_secret(what, name)
        return None

    def for_a_batch_job(self) -> dict[str, str]:
        """The variables that tell `job.bash` what to mask in a log and refuse in a result, longest first."""
        variables = {f"PIPEC_MASK_{number:06}": os.fsdecode(form) for number, form in enumerate(self._forms)}
        refused = {form: name for name, text in self._refused for form in _quotings(text)}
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


class _Sought:
    """Finds a secret in JSON text: as it is or, if they are enough to tell, by its letters and digits."""

    def __init__(self, secret: str) -> None:
        self._exact = json.dumps(secret)[1:-1]
        self._words = _GAP.sub(" ", self._exact).strip()
        is_telling = not _COMMONPLACE.fullmatch(self._words.replace(" ", ""))
        self._longest_word = max(self._words.split(), key=len) if is_telling else None

    def is_in(self, text: str) -> bool:
        if self._exact in text:
            return True
        return self._longest_word is not None and self._longest_word in text and self._words in _GAP.sub(" ", text)


def _secret_parts(value: str) -> list[str]:
    """Of a whole document, such as a key file: what looks random, and its longer lines but for headings and JSON."""
    if "\n" not in value and not value.startswith(("{", "[")):
        return []
    found = [part for part in _RANDOM_PART.findall(value.replace("\\n", "\n")) if _LOOKS_RANDOM.match(part)]
    lines = map(str.strip, value.splitlines())
    return found + [line for line in lines if len(line) >= _SHORTEST_LINE and not line.startswith(tuple('-[{"#'))]


def _forms(value: str) -> Iterator[bytes]:
    """What is masked: the value, its lines, and those of its words that tell something, however they are quoted."""
    lines = [line for line in map(str.strip, value.splitlines()) if len(line) >= _SHORTEST_PIECE]
    words = [word for word in value.split() if not _COMMONPLACE.fullmatch(word)] if len(lines) == 1 else ()
    for text in {value, *lines, *words, *_secret_parts(value)}:
        yield from _quotings(text)


def _quotings(text: str) -> set[bytes]:
    """As it is, as Python and JSON quote it, as bash splits it, and as `set -x`, `printf %q` and `declare` show it."""
    in_json = json.dumps(text)[1:-1]
    forms = {
        text,
        repr(text)[1:-1],
        in_json,
        in_json.replace("/", "\\/"),
        json.dumps(in_json)[1:-1],
        json.dumps(text, ensure_ascii=False)[1:-1],
        " ".join(text.split()),
        "\n".join(text.split()),
        text.replace("'", "'\\''"),
        _SPECIAL_TO_BASH.sub(r"\\\g<0>", text),
        re.sub(r'["$\\`]', r"\\\g<0>", text),
        re.sub(r"['\\]", r"\\\g<0>", text),
    }
    return set(map(os.fsencode, forms))
