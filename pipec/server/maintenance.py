"""What the server does between requests: it keeps its log, and removes the uploads that nothing needs."""

import time
from collections.abc import Callable

from pipec.server.access import ServedProject
from pipec.server.run_log import RunLog, introduction
from pipec_runtime.runs.cleanup import clear_uploads
from pipec_runtime.triggers.server_log import Log

UNUSED_UPLOAD_SECONDS = 24 * 3600
_SWEEP_SECONDS = 3600


class Maintenance:
    def __init__(self, served_project: ServedProject, log: Callable[[str], None]) -> None:
        self._project, self._log = served_project.project, Log(log)
        self._next_sweep = 0.0
        with self._project.store() as store:
            self._run_log = RunLog(store, served_project)
        for served in served_project.catalogue.files:
            for line in introduction(served_project, served):
                log(line)

    def turn(self) -> None:
        with self._log.surviving("maintenance"), self._project.store() as store:
            for line in self._run_log.news(store):
                self._log.write(line)
            if time.monotonic() >= self._next_sweep:
                self._next_sweep = time.monotonic() + _SWEEP_SECONDS
                clear_uploads(store, older_than=UNUSED_UPLOAD_SECONDS)
