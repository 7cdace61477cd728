"""The results of `cache` tasks. Each has a folder named for its key, which appears whole or not at all."""

import hashlib
import os
from contextlib import suppress

from msgspec import DecodeError, Struct, field

from pipec_runtime.cache.key import Digests, Key
from pipec_runtime.cache.result import Result, Unusable
from pipec_runtime.files.clearing import clear_at_once
from pipec_runtime.files.folders import make_folders, remove
from pipec_runtime.files.identity import Identities
from pipec_runtime.files.sharing import HUGE, holding_trees, link_text, share_all
from pipec_runtime.files.work import CACHE, SHARED, WorkFolders, new_draft, work_folder_of
from pipec_runtime.jobs.job import Succeeded
from pipec_runtime.store.codec import Codec

_RESULT = "result"
_FILES = "files"


class _Entry(Struct):
    """Part of the store's format. `folder` is the step's own, as the result's paths name it. 0.1.0 wrote format 1."""

    fields: dict[str, object]
    sets: dict[str, object]
    digests: Digests = field(name="seen")
    folder: str
    format: int = 1


class Cache:
    """It looks in every work folder, and writes in that of the run whose folder is `run_folder`."""

    def __init__(self, work: WorkFolders, codec: Codec, run_folder: str) -> None:
        self._work = work
        self._codec = codec
        self._run_folder = run_folder
        self._current = work_folder_of(run_folder)
        self._searched = list(dict.fromkeys([self._current, *reversed(work.all)]))

    def find(self, key: Key, only_released: bool = False) -> Result | None:
        """Raises `Unusable` for a damaged entry."""
        digest = key.digest
        for place in (f"{folder}/{CACHE}/{digest}" for folder in self._searched):
            with suppress(OSError, DecodeError), open(f"{place}/{_RESULT}", "rb", buffering=0) as file:
                checksum, _, data = file.read().partition(b"\n")
                if checksum == _checksum(data):
                    entry: _Entry = self._codec.decode(data, _Entry)
                    outcome = Succeeded(entry.fields, entry.sets)
                    found = Result(outcome, entry.digests, entry.folder, f"{place}/{_FILES}")
                    return None if only_released and entry.format > 1 else found
            if os.path.exists(place):
                raise Unusable("its cached result is damaged")
        return None

    def is_current(self, result: Result) -> bool:
        return self._work.holding(result.kept_in) == self._current

    def note_use(self, result: Result) -> None:
        with suppress(OSError):
            os.utime(os.path.dirname(result.kept_in))

    def keep(self, key: Key, result: Result, identities: Identities, with_files: bool) -> str:
        """Gives the folder of the entry's files. Raises `OSError`, also when another run keeps it at that moment."""
        draft, place = new_draft(self._run_folder), f"{self._current}/{CACHE}/{key.digest}"
        own = result.own_files if with_files else []
        entry = _Entry(result.outcome.fields, result.outcome.sets, result.digests, result.folder, format=2)
        try:
            os.mkdir(draft)
            entries = share_all(own, result.folder, f"{draft}/{_FILES}", identities)
            data = self._codec.encode(entry)
            with open(f"{draft}/{_RESULT}", "wb") as file:
                file.write(_checksum(data) + b"\n" + data)
            self.remove(key)
            make_folders(os.path.dirname(place))
            if entries <= HUGE:
                os.rename(draft, place)
                return f"{place}/{_FILES}"
            tree = f"{self._current}/{SHARED}/{key.digest}-{os.urandom(8).hex()}"
            make_folders(os.path.dirname(tree))
            with holding_trees(self._work):
                os.rename(f"{draft}/{_FILES}", tree)
                os.symlink(link_text(tree), f"{draft}/{_FILES}")
                os.rename(draft, place)
        except BaseException:
            remove(draft)
            raise
        return f"{place}/{_FILES}"

    def remove(self, key: Key) -> None:
        for folder in self._work.owned:
            drafts = self._run_folder if folder == self._current else f"{folder}/{CACHE}"
            clear_at_once(f"{folder}/{CACHE}/{key.digest}", drafts, self._work)


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()
