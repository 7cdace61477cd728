"""Whether the batch jobs of a run that has lost its process are still under way, as another run sees them."""

import os
import threading
import time
from contextlib import suppress
from math import inf

from pipec_model.graph.nodes import StageNode
from pipec_runtime.backends.batch.job_folder import JobFolder
from pipec_runtime.backends.batch.registry import load_system
from pipec_runtime.jobs.job import Job, Place, Reads, Task
from pipec_runtime.records.row import Row
from pipec_runtime.records.step_ids import node_of
from pipec_runtime.store import Store, runs

POLL_SECONDS = 10.0


class OrphanJobs:
    """A job counts as live until its folder or its batch system says otherwise."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._folders: dict[tuple[str, int], JobFolder] = {}
        self._asked_about: dict[str, set[JobFolder]] = {}
        self._gone: set[JobFolder] = set()
        self._poller: threading.Thread | None = None
        self._last_poll_at = -inf

    def is_live(self, run: runs.StoredRun, row: Row) -> bool:
        """It never waits for the batch system."""
        assert row.live_job is not None
        folder = self._folders.get((run.id, row.began)) or self._find(run, row)
        if folder in self._gone or folder.record() or not os.path.exists(folder.script):
            return False
        self._asked_about.setdefault(row.live_job.backend, set()).add(folder)
        if time.monotonic() > self._last_poll_at + POLL_SECONDS and not (self._poller and self._poller.is_alive()):
            asked, self._asked_about, self._last_poll_at = self._asked_about, {}, time.monotonic()
            self._poller = threading.Thread(target=self._poll, args=(asked,), name="pipec-orphans", daemon=True)
            self._poller.start()
        return True

    def _find(self, run: runs.StoredRun, row: Row) -> JobFolder:
        node = node_of(runs.stored_graph(self._store, run), row.id)
        assert isinstance(node, StageNode)
        task = Task("", node, {}, {}, Place("", "", str(self._store.run_folder(run.id))))
        job = Job(row.id, row.began, row.attempts, task, Reads({}, {}, {}, {}))
        return self._folders.setdefault((run.id, row.began), JobFolder(job))

    def _poll(self, asked: dict[str, set[JobFolder]]) -> None:
        for backend, folders in asked.items():
            submitted = [folder for folder in folders if not folder.is_being_submitted()]
            # A system that does not answer is asked again.
            with suppress(Exception):
                live = {name for _, name, state, _ in load_system(backend).poll() if state in ("queued", "running")}
                self._gone.update(folder for folder in submitted if folder.name not in live)
