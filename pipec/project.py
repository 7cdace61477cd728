"""The user's files: finding, reading and writing them, and the project's settings."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, get_args

import msgspec

from pipec_grammar.diagnostic import listed
from pipec_grammar.literals import DURATION_HELP, parse_duration
from pipec_grammar.parse import MAX_SOURCE_BYTES
from pipec_model.errors import PipecError
from pipec_runtime.options import ExecutorName

SOURCE_SUFFIX = ".pipe"
GRAPH_SUFFIX = ".json"


# The settings that are whole numbers, each with its least value.
_COUNTS = {"jobs": 1, "max_items": 0, "max_iterations": 0, "max_nodes": 1, "runs_keep": 1}
_CHOICES = {"sync": ("normal", "full"), "executor": get_args(ExecutorName)}
_SETTINGS = (*_COUNTS, "budget", *_CHOICES, "scheduler", "placements")


class Loader:
    """Reads each source once. `unsaved` holds contents that stand in for those on disk."""

    def __init__(self, unsaved: Mapping[Path, bytes] | None = None) -> None:
        self._contents = {os.path.realpath(path): data for path, data in (unsaved or {}).items()}

    def __call__(self, path: Path) -> bytes:
        key = os.path.realpath(path)
        if key not in self._contents:
            with path.open("rb") as file:
                self._contents[key] = read_bounded(file)
        return self._contents[key]


def read_bounded(file: BinaryIO) -> bytes:
    """A source's bytes. One byte past the limit is enough for it to be refused, however large it is."""
    return file.read(MAX_SOURCE_BYTES + 1)


def invalid(message: str) -> PipecError:
    """The refusal of something that the caller gave: a path, an option, a setting or an input."""
    return PipecError("input_invalid", message)


@contextmanager
def refusing(action: str) -> Iterator[None]:
    """Refuse with "cannot ACTION" and the reason, if the system does."""
    try:
        yield
    except OSError as error:
        raise invalid(f"cannot {action}: {error.strerror or error}") from None


def is_graph_file(path: Path) -> bool:
    return path.suffix.lower() == GRAPH_SUFFIX


def files_under(folder: Path) -> list[Path]:
    """The sources and graphs below a folder, in name order, apart from hidden and installed ones."""
    found = []
    for parent, folders, names in os.walk(folder, onerror=_raise):
        folders[:] = [name for name in folders if not _is_foreign(Path(parent, name))]
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        found += [path for path in paths if _is_ours(path)]
    return sorted(found)


def store_home(folder: Path = Path()) -> Path:
    """The store of a run that is started in `folder`."""
    return Path(folder, os.environ.get("PIPEC_HOME") or ".pipec").absolute()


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
            *others, last = (f"`{choice}`" for choice in _CHOICES[name])
            raise ValueError(f"it must be {', '.join(others)} or {last}, not {value!r}")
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
        with refusing(f"read {path}"):
            table = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=_PyProject).tool.pipec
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


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` all at once if the block ends well."""
    if path.exists() and not path.is_file():
        # Renaming would destroy a device or a pipe, such as /dev/null.
        yield path
        return
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".pipec-{os.urandom(8).hex()}.tmp")
    try:
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


class _Tools(msgspec.Struct):
    pipec: dict[str, Any] = {}


class _PyProject(msgspec.Struct):
    tool: _Tools = msgspec.field(default_factory=_Tools)


_GRAPH_MARK = re.compile(rb'"format"\s*:\s*"pipec\.graph\\?/')
_FOREIGN_FOLDERS = ("__pycache__", "node_modules", "site-packages")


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


def _is_ours(path: Path) -> bool:
    if is_graph_file(path):
        return path.is_file() and _GRAPH_MARK.search(Loader()(path)) is not None
    return path.suffix == SOURCE_SUFFIX and path.is_file()


def _is_foreign(folder: Path) -> bool:
    return folder.name.startswith(".") or folder.name in _FOREIGN_FOLDERS or os.path.exists(folder / "pyvenv.cfg")


def _raise(error: OSError) -> None:
    raise error
