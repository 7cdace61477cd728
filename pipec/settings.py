"""The settings of a run, from `[tool.pipec]`, a flag or a keyword."""

import os
from pathlib import Path
from typing import Any, get_args

import msgspec

from pipec.filesystem import invalid, read_text
from pipec_grammar.diagnostic import listed
from pipec_grammar.literals import DURATION_HELP, parse_duration
from pipec_runtime.options import ExecutorName

# The settings that are whole numbers, each with its least value.
_COUNTS = {"jobs": 1, "max_items": 0, "max_iterations": 0, "max_nodes": 1, "runs_keep": 1}
_CHOICES = {"sync": ("normal", "full"), "executor": get_args(ExecutorName)}
_SETTINGS = (*_COUNTS, "budget", *_CHOICES, "scheduler", "placements")


def checked_setting(name: str, value: Any) -> Any:
    """A setting's value, be it from a flag, a keyword or a file; a duration in seconds. Raises `ValueError`."""
    if name not in _SETTINGS:
        raise ValueError(f"there is no such setting; there are {listed(_SETTINGS)}")
    if name in _COUNTS:
        if type(value) is not int or value < _COUNTS[name]:
            raise ValueError(f"it must be a whole number from {_COUNTS[name]}, not {value!r}")
        return value
    if name in _CHOICES:
        if value not in _CHOICES[name]:
            raise ValueError(f"it must be {listed(_CHOICES[name], 'or')}, not {value!r}")
        return value
    if name == "scheduler":
        if not isinstance(value, str) or not value.strip():
            raise ValueError(f"it must be an address such as tcp://127.0.0.1:8786, not {value!r}")
        return value
    if name == "placements":
        return _prefixes(value)
    if not isinstance(value, str):
        raise ValueError(f"it must be a duration as text, not {value!r}; {DURATION_HELP}")
    if not (seconds := parse_duration(value)):
        raise ValueError("it must be longer than zero")
    return seconds


def read_settings() -> dict[str, Any]:
    """The settings in the nearest `pyproject.toml`, from the current folder upwards, as fields of `Options`."""
    here = Path.cwd()
    path = next((file for folder in (here, *here.parents) if os.path.isfile(file := folder / "pyproject.toml")), None)
    if path is None:
        return {}
    try:
        table = msgspec.toml.decode(read_text(path), type=_PyProject).tool.pipec
    except msgspec.ValidationError as error:
        raise invalid(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise invalid(f"{path} is not valid TOML: {error}") from None
    settings = {}
    for key, value in table.items():
        name = key.replace("-", "_")
        try:
            if name in settings:
                raise ValueError("it is set twice")
            settings[name] = checked_setting(name, value)
        except ValueError as error:
            raise invalid(f"{path}: `{key}` in [tool.pipec]: {error}") from None
    if "placements" in settings:
        settings["prefixes"] = settings.pop("placements")
    return settings


class _Tools(msgspec.Struct):
    pipec: dict[str, Any] = {}


class _PyProject(msgspec.Struct):
    tool: _Tools = msgspec.field(default_factory=_Tools)


def _prefixes(placements: Any) -> dict[str, tuple[str, ...]]:
    if not isinstance(placements, dict):
        raise ValueError("it must hold a table for each placement, such as [tool.pipec.placements.gpu]")
    prefixes = {}
    for name, table in placements.items():
        if not isinstance(table, dict) or table.keys() - {"prefix"}:
            raise ValueError(f"`{name}` must be a table whose only key is `prefix`")
        words = table.get("prefix", [])
        if not isinstance(words, list) or not all(isinstance(word, str) and "\0" not in word for word in words):
            raise ValueError(f'the `prefix` of `{name}` must be a list of words, such as ["srun", "--mem=8G"]')
        if words:
            prefixes[name] = tuple(words)
    return prefixes
