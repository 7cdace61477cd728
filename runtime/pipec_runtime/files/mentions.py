"""Which step folders of a run a value names, whatever its type: as a `File`, in a text or in JSON."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec import json

_LONG_BYTES = 4096
_REMEMBERED = 16


class Mentions:
    """Gives the numbers of those folders. A long list that a loop's passes share is searched once."""

    def __init__(self, run_folder: str) -> None:
        self._find = re.compile(re.escape(json.encode(f"{run_folder}/")[1:-1]) + rb"(\d{1,18})").findall
        # By identity. Each value is held, so that its identity cannot pass to another.
        self._long: dict[int, tuple[Any, frozenset[int]]] = {}

    def in_values(self, values: Iterable[Any]) -> set[int]:
        found: set[int] = set()
        for value in values:
            if isinstance(value, str | list | dict):
                found |= self._in_value(value)
        return found

    def _in_value(self, value: str | list[Any] | dict[str, Any]) -> frozenset[int]:
        if known := self._long.get(id(value)):
            return known[1]
        found = frozenset(map(int, self._find(data := json.encode(value))))
        if len(data) > _LONG_BYTES:
            self._long = dict([*self._long.items(), (id(value), (value, found))][-_REMEMBERED:])
        return found
