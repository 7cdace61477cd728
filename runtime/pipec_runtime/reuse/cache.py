"""The results of `cache` tasks. Each has a folder named for its key, which appears whole or not at all."""

import hashlib
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, json

from pipec_runtime.reuse.files import Contents
from pipec_runtime.reuse.key import Key
from pipec_runtime.reuse.result import Result, Unusable, is_within
from pipec_runtime.reuse.space import cache_folder

_RESULT = "result"
_FILES = "files"


def cached(home: Path, key: Key) -> Result | None:
    """Raises `Unusable` for a damaged entry."""
    entry = _entry(home, key)
    if not os.path.exists(entry):
        return None
    with suppress(OSError, DecodeError), open(f"{entry}/{_RESULT}", "rb", buffering=0) as file:
        checksum, _, data = file.read().partition(b"\n")
        if checksum == _checksum(data):
            result = json.decode(data, type=Result)
            result.kept_in = f"{entry}/{_FILES}"
            return result
    raise Unusable("its cached result is damaged")


def note_use(home: Path, key: Key) -> None:
    with suppress(OSError):
        os.utime(_entry(home, key))


def keep(contents: Contents, key: Key, result: Result) -> None:
    """Raises `OSError`, also when another run keeps a result for the key at the same moment."""
    cache = cache_folder(contents.home)
    cache.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="draft-", dir=cache) as scratch:
        draft = Path(scratch, "entry")
        draft.mkdir()
        for path in sorted(result.seen.made):
            copy = str(draft / _FILES) + path.removeprefix(result.folder)
            if is_within(path, result.folder) and not os.path.exists(copy):
                contents.copy(path, copy)
        data = json.encode(result)
        (draft / _RESULT).write_bytes(_checksum(data) + b"\n" + data)
        shutil.rmtree(_entry(contents.home, key), ignore_errors=True)
        draft.rename(_entry(contents.home, key))


def _entry(home: Path, key: Key) -> str:
    return f"{cache_folder(home)}/{key.digest}"


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()
