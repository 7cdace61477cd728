"""How an action's result is read: whole or field by field, and against which type."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from os import PathLike
from typing import Any

from msgspec import Struct

from pipec_grammar.diagnostic import listed
from pipec_model.graph.nodes import VALUE
from pipec_model.values.conform import Mismatch
from pipec_model.values.data import MAX_CHARACTERS, MAX_ELEMENTS
from pipec_model.values.types import JSON, MapOf, Nullable, Record, Type, is_path, required
from pipec_runtime.files.values import MissingCompanion, conformer_on_disk
from pipec_runtime.jobs.job import StepError

_CONTAINERS = frozenset((list, tuple, dict))


class Fields(Struct):
    """The outputs of a stage or callee.

    `open` marks a dict whose keys no specification names. `unnamed` marks a callee's `-> T`, which expressions see as
    the value itself.
    """

    values: dict[str, Any]
    open: bool = False
    unnamed: bool = False


class OutputPorts:
    """Takes the declared fields of a result, checked, and drops the others."""

    def __init__(self, types: Mapping[str, Type], *, unchanging: bool = False) -> None:
        self._checks = {
            name: checker(type, f"the output `{name}`", unchanging=unchanging) for name, type in types.items()
        }
        self._required = [name for name, type in types.items() if not isinstance(type, Nullable)]

    def take(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        if missing := [name for name in self._required if name not in fields]:
            present = f"its fields are {listed(fields)}" if fields else "it has no fields"
            raise output_missing(f"the result lacks {listed(missing)}; {present}")
        return {name: check(fields.get(name)) for name, check in self._checks.items()}


def checker(type: Type, what: str, *, unchanging: bool = False) -> Callable[[Any], Any]:
    """Conforms a value to `type`, or fails the step with a message about `what`."""
    conform = conformer_on_disk(type, unchanging=unchanging)

    def check(value: Any) -> Any:
        try:
            return conform(value)
        except MissingCompanion as missing:
            raise output_missing(f"{what} lacks a companion: {missing}") from None
        except Mismatch as mismatch:
            raise StepError("type_mismatch", f"{what} is not a valid `{type}`: {mismatch}") from None

    return check


class Gathered:
    """A list that may grow for ever, and is stopped at a value's limits before it takes all memory."""

    def __init__(self, source: str) -> None:
        self.items: list[Any] = []
        self._source = source
        self._inner_elements = self._characters = 0

    def add_all(self, items: Iterable[Any]) -> list[Any]:
        gathered = self.items
        for item in items:
            gathered.append(item)
            if type(item) is str:
                self._characters += len(item)
            elif type(item) in _CONTAINERS:
                self._measure(item)
            if len(gathered) + self._inner_elements > MAX_ELEMENTS or self._characters > MAX_CHARACTERS:
                most = f"{MAX_ELEMENTS:,} elements or {MAX_CHARACTERS:,} characters"
                raise StepError("limit_exceeded", f"{self._source} gives more than {most}, too much for one list")
        return gathered

    def _measure(self, container: Any) -> None:
        pending = [container]
        # It may hold itself.
        while pending and self._inner_elements <= MAX_ELEMENTS:
            self._inner_elements += len(container := pending.pop())
            for part in container.values() if type(container) is dict else container:
                if type(part) is str:
                    self._characters += len(part)
                elif type(part) in _CONTAINERS:
                    pending.append(part)


def output_missing(message: str) -> StepError:
    return StepError("output_missing", message, "StageOutputError")


def is_file(type: Type) -> bool:
    return is_path(type)


def whole_of(result: Any, type: Type) -> Any:
    """What `-> type` takes: the result, or the only output of a stage or callee."""
    if not isinstance(result, Fields):
        return result
    # How many keys an open dict happens to have must not change what a map or record receives.
    if result.open and (type == JSON or isinstance(required(type), MapOf | Record)):
        return result.values
    return next(iter(result.values.values())) if len(result.values) == 1 else result.values or None


def fields_of(result: Any) -> Mapping[str, Any]:
    """A dict's keys, an object's attributes, nothing for None, and `value` for anything else."""
    if isinstance(result, Fields):
        return result.values
    if result is None:
        return {}
    if isinstance(result, Mapping):
        return result
    if isinstance(result, str | bytes | int | float | list | set | PathLike) or type(result) is tuple:
        return {VALUE: result}
    return _Attributes(result)


class _Attributes(Mapping[str, Any]):
    """Reads an attribute only when it is wanted, since a property may be slow or may fail."""

    def __init__(self, owner: object) -> None:
        self._owner = owner

    def __getitem__(self, name: str) -> Any:
        try:
            return getattr(self._owner, name)
        except AttributeError:
            raise KeyError(name) from None

    def __iter__(self) -> Iterator[str]:
        kind = type(self._owner)
        return (name for name in dir(self._owner) if name[0] != "_" and not callable(getattr(kind, name, None)))

    def __len__(self) -> int:
        return sum(1 for _ in self)
