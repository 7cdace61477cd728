"""The results of `cache` tasks. Each has a folder named for its key, which appears whole or not at all."""

import hashlib
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Struct

from pipec_runtime.cache.key import Key, Seen
from pipec_runtime.cache.result import Result, Unusable, is_within
from pipec_runtime.files.digests import Contents
from pipec_runtime.jobs.job import Succeeded
from pipec_runtime.store.codec import Codec

_RESULT = "result"
_FILES = "files"


class _Entry(Struct):
    """Part of the store's format. `folder` is the step's own, as the result's paths name it."""

    fields: dict[str, object]
    sets: dict[str, object]
    seen: Seen
    folder: str


class Cache:
    def __init__(self, home: Path) -> None:
        self._folder = home / "cache"
        self._codec = Codec(home)

    def find(self, key: Key) -> Result | None:
        """Raises `Unusable` for a damaged entry."""
        place = self._place(key)
        if not os.path.exists(place):
            return None
        with suppress(OSError, DecodeError), open(f"{place}/{_RESULT}", "rb", buffering=0) as file:
            checksum, _, data = file.read().partition(b"\n")
            if checksum == _checksum(data):
                entry: _Entry = self._codec.decode(data, _Entry)
                return Result(Succeeded(entry.fields, entry.sets), entry.seen, entry.folder, f"{place}/{_FILES}")
        raise Unusable("its cached result is damaged")

    def note_use(self, key: Key) -> None:
        with suppress(OSError):
            os.utime(self._place(key))

    def keep(self, key: Key, result: Result, contents: Contents) -> None:
        """Raises `OSError`, also when another run keeps a result for the key at the same moment."""
        self._folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="draft-", dir=self._folder) as scratch:
            draft = Path(scratch, "entry")
            draft.mkdir()
            for path in sorted(result.seen.made):
                copy = str(draft / _FILES) + path.removeprefix(result.folder)
                if is_within(path, result.folder) and not os.path.exists(copy):
                    contents.copy(path, copy)
            data = self._codec.encode(_Entry(result.outcome.fields, result.outcome.sets, result.seen, result.folder))
            (draft / _RESULT).write_bytes(_checksum(data) + b"\n" + data)
            shutil.rmtree(self._place(key), ignore_errors=True)
            draft.rename(self._place(key))

    def _place(self, key: Key) -> str:
        return f"{self._folder}/{key.digest}"


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()
