"""Reading the table of settings, `Options`, from files, the environment, and flags or keywords."""

import os
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import msgspec

from pipec.filesystem import invalid, read_text
from pipec_grammar.diagnostic import listed, nearest_name
from pipec_runtime.options import Options, read_table, settings_of

PROFILE_VARIABLE = "PIPEC_PROFILE"
FLAGS = {name: setting for name, setting in settings_of(Options).items() if setting.flag}

if TYPE_CHECKING:
    # A type checker cannot follow a TypedDict that is made as the program runs.
    Keyword = Any
else:
    Keyword = Unpack[TypedDict("RunOptions", {name: each.kind.written for name, each in FLAGS.items()}, total=False)]


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def from_flags(given: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The fields of `Options` that flags or keywords set. None stands for one that was not given."""
    fields = {}
    for name, value in given.items():
        if name not in FLAGS:
            raise TypeError(f"unexpected keyword argument {name!r}")
        try:
            if value is not None:
                fields[name] = FLAGS[name].kind.read(value, folder)
        except ValueError as error:
            raise invalid(f"`{name}` ({flag_of(name)}): {error}") from None
    if "scheduler" in fields and fields.setdefault("executor", "dask") != "dask":
        raise invalid(f"--scheduler names a Dask cluster, so it does not go with --executor {fields['executor']}")
    return fields


def from_environment(folder: Path) -> dict[str, Any]:
    fields = {}
    for name, setting in settings_of(Options).items():
        variable = f"PIPEC_{name.upper()}"
        if setting.variable and (text := os.environ.get(variable)):
            try:
                is_number = setting.kind.written is int and text.isdecimal()
                fields[name] = setting.kind.read(int(text) if is_number else text, folder)
            except ValueError as error:
                raise invalid(f"{variable}: {error}") from None
    return fields


def from_files(folder: Path, profile: str | None) -> tuple[dict[str, Any], set[str]]:
    """The fields that the settings files set, with the profile laid over; and the names of those that it sets."""
    fields: dict[str, Any] = {}
    chosen: list[dict[str, Any]] = []
    known: list[str] = []
    for path in _settings_files(folder):
        table, prefix = _table_in(path)
        profiles = table.pop("profiles", {})
        if not isinstance(profiles, dict):
            raise invalid(f"{path}: `profiles` must hold a table for each profile, such as [{prefix}profiles.cluster]")
        fields = _laid_over(fields, _read(path, table, prefix.removesuffix(".")))
        known += profiles
        if profile in profiles:
            chosen.append(_read(path, profiles[profile], f"{prefix}profiles.{profile}"))
    if profile is not None and not chosen:
        advice = f"there are {listed(dict.fromkeys(known))}" if known else f"add [profiles.{profile}] to pipec.toml"
        if nearest := nearest_name(profile, known):
            advice = f"did you mean `{nearest}`?"
        raise invalid(f"there is no profile `{profile}` (--profile or {PROFILE_VARIABLE}); {advice}")
    fields = reduce(_laid_over, chosen, fields)
    return fields, {name for layer in chosen for name in layer}


def _settings_files(folder: Path) -> list[Path]:
    """The nearest file of each name, from `folder` upwards. The one that overrides the other comes last."""
    nearest: dict[str, Path] = {}
    for parent in (folder, *folder.parents):
        for name in ("pipec.toml", "pyproject.toml"):
            if os.path.isfile(parent / name):
                nearest.setdefault(name, parent / name)
    return list(reversed(nearest.values()))


def _table_in(path: Path) -> tuple[dict[str, Any], str]:
    """A file's settings, and what the names of its tables begin with."""
    try:
        if path.name == "pyproject.toml":
            return msgspec.toml.decode(read_text(path), type=_PyProject).tool.pipec, "tool.pipec."
        table = msgspec.toml.decode(read_text(path))
    except msgspec.ValidationError as error:
        raise invalid(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise invalid(f"{path} is not valid TOML: {error}") from None
    if "tool" in table:
        raise invalid(f"{path}: only pyproject.toml needs `tool.pipec`; here, write the settings without it")
    return table, ""


def _read(path: Path, table: Any, title: str) -> dict[str, Any]:
    try:
        return read_table(Options, table, path.parent)
    except ValueError as error:
        raise invalid(f"{path}, in [{title}]: {error}" if title else f"{path}: {error}") from None


def _laid_over(under: Any, over: Any) -> Any:
    """Tables are joined key by key, at any depth. Any other value is replaced."""
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _laid_over(under.get(key), value) for key, value in over.items()}
    return over


class _Tools(msgspec.Struct):
    pipec: dict[str, Any] = {}


class _PyProject(msgspec.Struct):
    tool: _Tools = msgspec.field(default_factory=_Tools)
