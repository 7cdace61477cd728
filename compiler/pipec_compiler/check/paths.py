"""Where a written path leads. A file is the same file by whatever path it is reached."""

import os
from pathlib import Path

from pipec_model.observations import observed


@observed
def identity(path: Path) -> Path:
    """Text that is no path, as it holds a NUL, stands for itself until loading it fails."""
    return path if "\0" in str(path) else Path(os.path.realpath(path))


def beside(file: Path, written: str) -> Path:
    """The path from a file's folder, without its `..` steps. After a linked folder, they leave the real one."""
    joined = file.parent / written
    plain = Path(os.path.normpath(joined))
    return plain if plain == joined or identity(plain) == identity(joined) else identity(joined)


def imported(file: Path, written: str) -> Path:
    """A link to a source is followed, so that its own imports, scripts and modules are found beside it."""
    path = beside(file, written)
    return identity(path) if _is_link(path) else path


@observed
def exists(path: Path) -> bool:
    return os.path.exists(path)


@observed
def fault_in_opening(path: Path) -> OSError | ValueError | None:
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
    except (OSError, ValueError) as error:
        return error
    return None


@observed
def _is_link(path: Path) -> bool:
    return os.path.islink(path)
