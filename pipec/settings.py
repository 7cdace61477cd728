"""Reading the table of settings, `Options`, from files, the environment, and flags or keywords."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import msgspec

from pipec.filesystem import invalid, read_text
from pipec_runtime.options import Options, read_table, settings_of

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


def from_files(folder: Path) -> dict[str, Any]:
    """The fields that the nearest `pyproject.toml` sets, from `folder` upwards."""
    path = next((file for each in (folder, *folder.parents) if os.path.isfile(file := each / "pyproject.toml")), None)
    if path is None:
        return {}
    try:
        table = msgspec.toml.decode(read_text(path), type=_PyProject).tool.pipec
    except msgspec.ValidationError as error:
        raise invalid(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise invalid(f"{path} is not valid TOML: {error}") from None
    try:
        return read_table(Options, table, path.parent)
    except ValueError as error:
        raise invalid(f"{path}, in [tool.pipec]: {error}") from None


class _Tools(msgspec.Struct):
    pipec: dict[str, Any] = {}


class _PyProject(msgspec.Struct):
    tool: _Tools = msgspec.field(default_factory=_Tools)
