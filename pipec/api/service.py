"""The thread that does a server's unasked work: it follows edits, fires triggers and keeps runs going."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Self

from msgspec.structs import replace

from pipec.api.catalogue import Catalogue, Served
from pipec.api.watch import PAUSE_PER_LOOK
from pipec.project import Project
from pipec_model.errors import PipecError
from pipec_runtime.store import ownership, runs
from pipec_runtime.triggers.dispatcher import Dispatcher
from pipec_runtime.triggers.file_watcher import PAUSE_PER_SEARCH
from pipec_runtime.triggers.queues import Server
from pipec_runtime.triggers.recovery import Recovery
from pipec_runtime.triggers.server_log import Log
from pipec_runtime.triggers.webhooks import Webhooks

__all__ = ["Catalogue", "Served", "Service"]

TURN_SECONDS = 0.1
# Between looks at the files, and for runs that have lost their process.
LOOK_SECONDS = 0.5
# With no turn for this long, or a fault of the store or the machine since this long ago, it is not healthy.
STALLED_SECONDS = 60.0
AILING_SECONDS = 2.0


class Service:
    """Triggers fire from the moment that it is entered, which raises `PipecError` if the store has a server already."""

    def __init__(self, project: Project, catalogue: Catalogue, log: Callable[[str], None]) -> None:
        self._catalogue = catalogue
        self._log = Log(log)
        self._store = project.store()
        self._project = project
        self._recovery = Recovery(self._store, catalogue.graph_of, self._log)
        server = Server(self._store, self._log, project.options, self._recovery.is_abandoned, catalogue.roots)
        self._dispatcher = Dispatcher(server)
        self.webhooks = Webhooks(replace(server, store=project.store(), log=Log(log)))
        self._served_trigger: list[Served] | None = None
        self._lock: IO[bytes] | None = None
        self._next_look = self._next_search = 0.0
        self._last_turn = time.monotonic()
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._work, name="pipec-triggers", daemon=True)

    def __enter__(self) -> Self:
        with ExitStack() as unless_started:
            unless_started.callback(self._release)
            self._hold_store()
            self._arm()
            self._thread.start()
            unless_started.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        self._thread.join()
        self._release()

    def is_healthy(self) -> bool:
        """May be called from any thread."""
        try:
            with self._project.store() as store:
                runs.is_recorded(store, "")
        except PipecError:
            return False
        now = time.monotonic()
        is_turning = self._lock is not None and now - self._last_turn < STALLED_SECONDS
        return is_turning and now - self._log.last_transient_fault > AILING_SECONDS

    def _work(self) -> None:
        while not self._ending.wait(TURN_SECONDS):
            self._last_turn = time.monotonic()
            if time.monotonic() >= self._next_search:
                self._search()
            if time.monotonic() >= self._next_look:
                self._look()
            if self._lock is not None:
                with self._log.surviving("triggers"):
                    self._arm()
                    self._dispatcher.turn(time.time())
                with self._log.surviving("waiting runs"):
                    self._recovery.wake(time.time())

    def _search(self) -> None:
        began = time.thread_time()
        with self._log.surviving("served files"):
            self._catalogue.search()
        self._next_search = time.monotonic() + max(LOOK_SECONDS, PAUSE_PER_SEARCH * (time.thread_time() - began))

    def _look(self) -> None:
        began = time.thread_time()
        with self._log.surviving("served files"):
            self._catalogue.refresh()
        with self._log.surviving("interrupted runs"):
            self._hold_store()
            self._recovery.revive(time.time())
        self._next_look = time.monotonic() + max(LOOK_SECONDS, PAUSE_PER_LOOK * (time.thread_time() - began))

    def _hold_store(self) -> None:
        """If the store's folder was removed, its lock and the list of watched variables went with it."""
        if self._lock is None or not ownership.is_in_place(self._lock):
            self._release()
            self._lock, self._served_trigger = ownership.claim_server(self._store), None

    def _release(self) -> None:
        self._dispatcher.close()
        self.webhooks.close()
        self._store.close()
        if self._lock is not None:
            self._lock.close()
            self._lock = None

    def _arm(self) -> None:
        files = self._catalogue.files
        if files is self._served_trigger:
            return
        with self.webhooks.paused():
            self._dispatcher.arm(
                {Path(each.name): each.served_trigger for each in files if each.was_ever_good}, time.time()
            )
            self.webhooks.arm(served_trigger for each in files for served_trigger in each.served_trigger)
        if self._served_trigger is not None:
            self._tell_of_edits({each.name: each for each in self._served_trigger}, files)
        self._served_trigger = files

    def _tell_of_edits(self, before: dict[str, Served], files: list[Served]) -> None:
        for each in files:
            if each is not before.pop(each.name, None):
                outcome = "serving its last good version" if each.stale else "not served"
                self._log.write(f"{each.name}: {outcome}: {each.problem}" if each.problem else f"{each.name}: loaded")
        for name in before:
            self._log.write(f"{name}: gone, and no longer served")
