"""Whether a step left its inputs as it found them, and wrote nothing beside those that other steps made."""

import os
import time
from contextlib import suppress

from msgspec import Struct

from pipec_runtime.files.companions import Listing, Listings
from pipec_runtime.files.identity import Identities, Identity

# More files than this with one stem are parts of a series, not a file with its indexes.
_MOST_COMPANIONS = 16
# A large folder is examined again after a step that took this many times longer than that does.
_WORTH_A_LOOK = 4


class Change(Struct):
    """`is_beside` says that the file is no input, but lies in the folder of the step that made one."""

    path: str
    is_beside: bool = False


class Inputs:
    """A step's files just before it runs. `unverified` has the large folders that `change` took on trust."""

    def __init__(self, found: dict[str, Identity], identities: Identities, listings: Listings | None) -> None:
        """With no `listings`, what lies beside the files is not watched."""
        self.unverified: dict[str, Identity] = {}
        self._found = found
        self._listings = listings
        self._folders: dict[str, Listing] = {}
        self._companions: dict[str, tuple[int, int] | None] = {}
        for path in found if listings else ():
            if listings and (step_folder := identities.work.step_folder_of(path)) and path != step_folder:
                with suppress(OSError):
                    self._watch(path, step_folder, listings)
        self._began = time.monotonic()

    def change(self, identities: Identities, thoroughly: bool) -> Change | None:
        """The first that there is."""
        ended = time.monotonic()
        for path, before in self._found.items():
            examined = identities.examined(path)
            roughly = bool(examined and not thoroughly and ended - self._began < _WORTH_A_LOOK * examined[1])
            try:
                if identities.of(path, roughly) != before:
                    return Change(path)
            except OSError:
                return Change(path)
            if roughly and identities.examined(path) == examined:
                self.unverified[path] = before
        for folder, listing in self._folders.items():
            with suppress(OSError):
                now = self._listings.of(folder) if self._listings else listing
                if now is not listing and (names := now.names ^ listing.names):
                    return Change(os.path.join(folder, min(names)), is_beside=True)
        return next((Change(path, True) for path, was in self._companions.items() if _state(path) != was), None)

    def _watch(self, path: str, step_folder: str, listings: Listings) -> None:
        above, name = os.path.split(path)
        for folder in {above, step_folder} - self._folders.keys():
            self._folders[folder] = listings.of(folder)
        if len(alike := self._folders[above].like(name)) <= _MOST_COMPANIONS:
            self._companions |= {each: _state(each) for each in alike if each not in self._found}


def _state(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_size, status.st_mtime_ns
    return None
