"""Which of a run's files may be downloaded, and what they are called."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from pipec_runtime.files.companions import possible_companions
from pipec_runtime.files.folders import files_below
from pipec_runtime.store import Store
from pipec_runtime.store.runs import StoredRun


class StepFile(Struct):
    """`name` is what a download asks for, and `path` is how a result names the file."""

    name: str
    size: int
    path: str


class RunFolder:
    def __init__(self, store: Store, run: StoredRun) -> None:
        self.path = store.run_folder(run.id)
        self._real, self._work = os.path.realpath(self.path), store.work_folders()

    def real_file(self, path: Path) -> Path | None:
        """Where a path leads, if that is a plain file of the run's."""
        if not os.path.isfile(path):
            return None
        return real if self._work.is_in_run(self._real, str(real := path.resolve())) else None

    def named_in(self, value: Any) -> list[Path]:
        """The run's files that a value names, with their companions, and those in the folders that it names."""
        named = [
            text for text in _texts(value) if text.startswith(f"{self.path}/") and os.pardir not in Path(text).parts
        ]
        named = [text for text in named if self._work.is_in_run(self._real, os.path.realpath(text))]
        with suppress(OSError):
            named += possible_companions(named)
        return [path for each in dict.fromkeys(named) for path, _ in files_below(Path(each))]

    def downloadable(self, paths: Iterable[Path]) -> list[Path]:
        """Each once. JSON cannot hold a name that is not UTF-8."""
        return [path for path in dict.fromkeys(paths) if _is_utf8(str(path)) and self.real_file(path)]

    def described(self, path: Path, folder: str | None = None) -> StepFile:
        """Named from `folder`, or else from the folder of the step that made it."""
        start = folder or self._work.step_folder_of(str(path)) or self.path
        size = 0
        # A live step may have removed it since.
        with suppress(OSError):
            size = path.stat().st_size
        return StepFile(str(path).removeprefix(f"{start}/"), size, str(path))


def _is_utf8(text: str) -> bool:
    return text.encode(errors="replace").decode() == text


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str) and "\0" not in value:
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
