"""The folders of `temp` steps on disk. The scheduler says when each goes; their digests stay.

A folder may be deleted only while an empty file, its name plus `.temp`, lies beside it. So one that reached an output
or state stays safe in later attempts, and one that a killed process lost track of is still found.
"""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from pipec_runtime.files.clearing import clear_at_once
from pipec_runtime.files.identity import Identities
from pipec_runtime.files.sharing import OWN_COPY
from pipec_runtime.files.staging import STAGED
from pipec_runtime.jobs.job import step_folder
from pipec_runtime.records.row import Row

_MARK = ".temp"


class TempFolders:
    def __init__(self, run_folder: str, identities: Identities) -> None:
        self._run_folder = run_folder
        self._identities = identities
        # By step folder, the digest and size of each path in it that a result names.
        self._known: dict[str, dict[str, tuple[str, int]]] = defaultdict(dict)

    def recover(self, past: Iterable[Row], absent: set[int]) -> None:
        """Learn what earlier attempts made, and delete the folders of their earlier tries."""
        current = set()
        for row in past:
            current.add(row.folder_number)
            self.note_result(row.digests)
        for number in absent:
            self._note_absent(step_folder(self._run_folder, number))
        marked = (name.removesuffix(_MARK) for name in os.listdir(self._run_folder) if name.endswith(_MARK))
        folders = {int(name) for name in marked if name.isdecimal()}
        self.delete(each for each in folders if each not in current or each in absent)

    def mark(self, folder: str) -> None:
        """Raises `OSError`."""
        os.close(os.open(folder + _MARK, os.O_CREAT | os.O_WRONLY, 0o666))

    def note_result(self, digests: dict[str, Any] | None) -> None:
        made = digests.get("made", {}) if digests else {}
        for path, size in digests.get("sizes", {}).items() if digests else ():
            if folder := self._identities.work.step_folder_of(path):
                self._known[folder][path] = made[path], size

    def keep(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            with suppress(FileNotFoundError):
                os.remove(step_folder(self._run_folder, number) + _MARK)

    def delete(self, numbers: Iterable[int]) -> None:
        for folder in (step_folder(self._run_folder, number) for number in numbers):
            if os.path.exists(folder + _MARK):
                self._note_absent(folder)
                for path in (folder, folder + OWN_COPY, folder + STAGED):
                    clear_at_once(path, self._run_folder, self._identities.work)
                with suppress(OSError):
                    os.remove(folder + _MARK)

    def _note_absent(self, folder: str) -> None:
        for path, (digest, size) in ({folder: ("", 0)} | self._known.get(folder, {})).items():
            self._identities.note_absent(path, digest, size)
