"""Files in the user's cache folder, which only save time: one that is damaged, or cannot be used, counts as absent."""

import os
from contextlib import suppress
from pathlib import Path
from zlib import crc32

MOST_FILES, MOST_BYTES = 500, 200 << 20


def read(name: str) -> bytes | None:
    with suppress(OSError, RuntimeError):
        path = _private_folder() / name
        stored = path.read_bytes()
        if len(stored) > 4 and stored[:4] == _checksum(stored[4:]):
            with suppress(OSError):
                os.utime(path)
            return stored[4:]
    return None


def write(name: str, data: bytes) -> None:
    with suppress(OSError, RuntimeError):
        folder = _private_folder()
        draft = folder / f"draft-{os.urandom(8).hex()}"
        try:
            draft.write_bytes(_checksum(data) + data)
            draft.replace(folder / name)
        finally:
            draft.unlink(missing_ok=True)
        _trim(folder)


def _checksum(data: bytes) -> bytes:
    return crc32(data).to_bytes(4)


def _private_folder() -> Path:
    """What is kept here decides what runs, so only a folder that nobody else can write to will do."""
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    folder = (base if base.is_absolute() else Path.home() / ".cache") / "pipec" / "compiler"
    for each in (folder.parent, folder):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = each.stat()
        if status.st_uid != os.getuid() or status.st_mode & 0o022:
            raise PermissionError(f"others can write to {each}")
    return folder


def _trim(folder: Path) -> None:
    """Keep the files that were used last."""
    with os.scandir(folder) as entries:
        files = sorted(entries, key=lambda entry: -entry.stat().st_mtime)
    total = 0
    for count, file in enumerate(files, 1):
        size = file.stat().st_size
        if count > MOST_FILES or total + size > MOST_BYTES:
            os.unlink(file)
        else:
            total += size
