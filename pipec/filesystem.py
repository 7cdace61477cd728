"""The user's files: finding, reading and writing them."""

import codecs
import errno
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pipec_grammar.errors import MAX_SOURCE_BYTES, ParseError
from pipec_model.errors import PipecError

SOURCE_SUFFIX = ".pipe"
GRAPH_SUFFIX = ".json"
# How standard input is asked for, and what it is then called.
DASH = Path("-")
UNNAMED = "<stdin>"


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


def read_piped(name: str) -> tuple[Path, dict[Path, bytes]]:
    """The path that standard input goes by, and its content for a `Loader`. No source can begin as a graph does."""
    data = read_bounded(sys.stdin.buffer)
    is_graph = name == UNNAMED and data.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{")
    path = Path(name + GRAPH_SUFFIX if is_graph else name)
    return path, {path: data}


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


@contextmanager
def refusing_faults() -> Iterator[None]:
    """Refuse for what almost any call can meet: a folder that is gone, or a name that cannot be recorded."""
    try:
        os.getcwd()
    except FileNotFoundError:
        raise invalid("the current folder has been deleted; change to one that exists") from None
    try:
        yield
    except UnicodeEncodeError as error:
        name = error.object[max(0, error.start - 200) : error.end + 200]
        raise invalid(f"pipec takes only paths and names that are UTF-8 text, and `{name}` is not") from None
    except OSError as error:
        raise invalid(f"cannot use {error.filename}: {error.strerror}" if error.filename else str(error)) from None


def read_text(path: Path) -> str:
    """A file of data or settings, which is read as a source is."""
    from pipec_grammar.parser.parse import decode

    with refusing(f"read {path}"):
        data = Loader()(path)
    try:
        return decode(str(path), data).text
    except ParseError as error:
        found = error.diagnostic
        place = f" (line {found.span.line})" if found.span.source.text else ""
        raise invalid(f"cannot read {path}: {found.message}{place}; {found.help}") from None


def write_file(path: Path, data: bytes, last_check: Callable[[], None] = lambda: None) -> None:
    """Write all of it or nothing. `last_check` may raise, just before the old content would be replaced."""
    with refusing(f"write {path}"):
        # Renaming asks only the folder's permission.
        if path.exists() and not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, "it is read-only")
        with replacing(path) as draft:
            draft.write_bytes(data)
            last_check()


def refuse_replacing(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse an output that is an input, or another output. None stands for a file that was not asked for."""
    taken = {os.path.realpath(path): path for path in inputs if path}
    for path in filter(None, outputs):
        if (real := os.path.realpath(path)) in taken:
            raise invalid(f"the output would replace {taken[real]} itself")
        taken[real] = path


def stamp_of(path: Path) -> object:
    """Something that changes whenever the file does. None if the file is absent."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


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


def shown_path(path: str | Path) -> str:
    """A path, relative if it is below the current folder. A step may have deleted that."""
    with suppress(FileNotFoundError):
        return str(path).removeprefix(os.path.join(os.getcwd(), ""))
    return str(path)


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
            draft.chmod(stat.S_IMODE(target.stat().st_mode))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


_GRAPH_MARK = re.compile(rb'"format"\s*:\s*"pipec\.graph\\?/')
_FOREIGN_FOLDERS = ("__pycache__", "node_modules", "site-packages")


def _is_ours(path: Path) -> bool:
    if is_graph_file(path):
        return path.is_file() and _GRAPH_MARK.search(Loader()(path)) is not None
    return path.suffix == SOURCE_SUFFIX and path.is_file()


def _is_foreign(folder: Path) -> bool:
    return folder.name.startswith(".") or folder.name in _FOREIGN_FOLDERS or os.path.exists(folder / "pyvenv.cfg")


def _raise(error: OSError) -> None:
    raise error
