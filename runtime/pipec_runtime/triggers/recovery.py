"""Gives a process to the runs that need one: those that were interrupted, and those whose wait is over."""

from collections.abc import Callable
from pathlib import Path

from pipec_model.errors import PipecError
from pipec_model.graph.nodes import Graph
from pipec_runtime.driver.attempt import Host
from pipec_runtime.records.hints import advice_for
from pipec_runtime.runs import resume
from pipec_runtime.store import Store, mail, run_events, runs
from pipec_runtime.store.runs import StoredRun
from pipec_runtime.triggers.server_log import Log, is_transient

MAX_REVIVALS = 3
# Whoever leaves a reply carries the run on, and wants to see it through. The server steps in only if they did not.
REPLY_SECONDS = 3.0


class Recovery:
    """`served` gives the graph that a file's pipeline has now, or None if it is not served."""

    def __init__(self, store: Store, served: Callable[[str, str], Graph | None], log: Log) -> None:
        self._store = store
        self._served = served
        self._log = log
        # The attempt in which each was interrupted.
        self._left_alone: dict[str, int] = {}
        # By the wait's number. A wait wakes its run once, even if it stays open.
        self._wake_at: dict[int, float | None] = {}

    def is_abandoned(self, run: StoredRun) -> bool:
        if run.status != "interrupted":
            return False
        is_served = run.file is not None and self._served(run.file, run.pipeline) is not None
        return not is_served or self._left_alone.get(run.id) == run.attempts

    def wake(self, now: float) -> None:
        over = mail.waits_that_are_over(self._store, now)
        self._wake_at = {
            number: self._wake_at.get(number, now + REPLY_SECONDS if replied else now) for number, *_, replied in over
        }
        for number, run_id, status, _ in over:
            if status == "waiting" and (moment := self._wake_at[number]) is not None and moment <= now:
                with self._log.surviving(f"the run {run_id}"):
                    resume.carry_on(self._store, run_id, Host(elsewhere=True))
                    self._wake_at[number] = None

    def revive(self, now: float) -> None:
        for run in announce_interruptions(self._store, now):
            if self.is_abandoned(run):
                continue
            with self._log.surviving(f"the run {run.id}"):
                try:
                    self._revive(run)
                except PipecError as refusal:
                    if is_transient(refusal):
                        raise
                    self._left_alone[run.id] = run.attempts
                    self._log.write(f"the run {run.id} stays interrupted: {refusal.message}")

    def _revive(self, run: StoredRun) -> None:
        if runs.revivals_of(self._store, run) >= MAX_REVIVALS:
            message = f"it was resumed {MAX_REVIVALS} times, and died each time. {advice_for(run.id, run.status)}"
            raise PipecError("resume_not_allowed", message)
        host = Host(elsewhere=True)
        if run.stopped_by:
            resume.stop(self._store, run.id, host, by=run.stopped_by)
        else:
            resume.resume(self._store, run.id, resume.Request(rebuild=self._served, host=host))
        runs.note_revival(self._store, run)
        self._log.write(f"resumed the interrupted run {run.id}")


def announce_interruptions(store: Store, now: float) -> list[StoredRun]:
    """Tell the `on interrupted` triggers of each run that has newly lost its process. Gives all interrupted runs."""
    interrupted = runs.interrupted_runs(store)
    for run in interrupted:
        if not run_events.interruption_is_announced(store, run):
            folder = Path(runs.values_of(store, run).origin.folder)
            source = run_events.source_of(runs.stored_graph(store, run), folder)
            with store.transaction():
                run_events.announce_run(store, run, source, None, now)
    return interrupted
