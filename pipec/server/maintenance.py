"""What the server does between requests: it keeps its log, and removes the uploads that nothing needs."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path

from pipec.server.access import Reach
from pipec.server.run_log import RunLog, introduction
from pipec_runtime.history import pages
from pipec_runtime.store import Store
from pipec_runtime.triggers.server_log import Log

UNUSED_UPLOAD_SECONDS = 24 * 3600
_SWEEP_SECONDS = 3600


class Upkeep:
    def __init__(self, reach: Reach, log: Callable[[str], None]) -> None:
        self._project, self._uploads, self._log = reach.project, reach.uploads, Log(log)
        self._next_sweep = 0.0
        with self._project.store() as store:
            self._run_log = RunLog(store, reach)
        for served in reach.catalogue.files:
            for line in introduction(reach, served):
                log(line)

    def turn(self) -> None:
        with self._log.surviving("upkeep"), self._project.store() as store:
            for line in self._run_log.news(store):
                self._log.write(line)
            if time.monotonic() >= self._next_sweep:
                self._next_sweep = time.monotonic() + _SWEEP_SECONDS
                _remove_unused(store, self._uploads)


def _remove_unused(store: Store, uploads: Path) -> None:
    before = time.time() - UNUSED_UPLOAD_SECONDS
    if old := {folder.name for folder in uploads.glob("*") if folder.lstat().st_mtime < before}:
        for name in old - pages.uploads_named(store):
            shutil.rmtree(uploads / name, ignore_errors=True)
