"""Gathers what the scheduler wants recorded, and commits it as one."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import UNSET

from pipec_model.errors import PipecError
from pipec_model.graph.nodes import Graph
from pipec_model.graph.type_names import GraphTypes
from pipec_model.values.conform import Mismatch, conformer
from pipec_runtime.driver.mailbox import LOOK_EVERY
from pipec_runtime.records.row import Row
from pipec_runtime.scheduler.messages import Change, CloseWait, Ending, Forget, KeepTry, OpenWait, Persist
from pipec_runtime.store import Store, counts, mail, run_events, runs
from pipec_runtime.store.steps import Steps
from pipec_runtime.store.variables import are_equal, home_of, set_variable, stored_variable


class Journal:
    def __init__(self, store: Store, run: runs.StoredRun, graph: Graph, folder: Path) -> None:
        self.store = store
        self.run = run
        self.steps = Steps(store, run.number, run.id)
        # A row is written as it stands at the commit, however often it changed.
        self.rows: dict[str, Row] = {}
        self._graph = graph
        self._folder = folder
        self._types = GraphTypes(graph.types)
        self._version: object = None
        self._owned_at = 0.0
        self._changes: list[Change] = []
        self._to_forget: list[Forget] = []

    def add(self, change: Change | Forget) -> None:
        self._to_forget.append(change) if isinstance(change, Forget) else self._changes.append(change)

    def commit(self, now: float, seconds_worked: float) -> list[Row]:
        """Write all that was gathered, and give the rows. Inside a transaction, this becomes part of it."""
        rows, self.rows = list(self.rows.values()), {}
        # Asking costs a third of a commit, so quick steps share one answer.
        if self._changes or (rows and not self._owned_at <= now < self._owned_at + LOOK_EVERY):
            self._require_ownership()
            self._owned_at = now
        if self._changes or self._to_forget or seconds_worked > self.run.seconds_worked + 1:
            with self.store.transaction():
                for change in self._changes:
                    self._apply(change, now)
                self.steps.save(rows)
                # Last, since some of those rows may be outdated already. A newer row has another position.
                for forget in self._to_forget:
                    self.steps.forget(forget)
                self.run.seconds_worked = seconds_worked
                runs.update_run(self.store, self.run)
            self._changes.clear()
            self._to_forget.clear()
        else:
            self.steps.save(rows)
        return rows

    def end(self, ending: Ending, now: float, seconds_worked: float) -> None:
        run = self.run
        run.status, run.seconds_worked = ending.status, seconds_worked
        with self.store.transaction():
            self._require_ownership()
            counts.drop_claims_at_the_end(self.store, run.number, is_waiting=ending.status == "waiting")
            if ending.status != "waiting":
                run.ended_at = now
                mail.close_all(self.store, run.number)
                # An earlier attempt may have left steps in passes that this one never came back to.
                left = list(self.steps.rows("pending", "running", "waiting"))
                for row in left:
                    row.status, row.reason = ("cancelled", None) if row.began else ("skipped", "run_stopped")
                self.steps.save(left)
            runs.update_run(self.store, run)
            runs.set_outcome(self.store, run, ending.outputs, ending.error)
            run_events.announce_run(self.store, run, run_events.source_of(self._graph, self._folder), ending.error, now)

    def shared_values(self, keys: Iterable[str]) -> dict[str, Any]:
        """Those that are stored now, or none if no other connection has committed since the last call."""
        version, self._version = self._version, self.store.query("PRAGMA data_version")
        return {} if version == self._version else {key: self._stored(key)[0] for key in keys}

    def _require_ownership(self) -> None:
        """The run's lock keeps nobody out once its folder is deleted, and then the later owner wins."""
        if runs.attempts_of(self.store, self.run) != self.run.attempts:
            cause = "since the folder with its lock was deleted"
            raise PipecError("run_active", f"another process has taken over or cleared the run {self.run.id}, {cause}")

    def _stored(self, key: str) -> tuple[Any, str | None]:
        variable = self._graph.state[key]
        value, writer = stored_variable(self.store, *home_of(self._graph, self._folder, key), variable.initial)
        # One that another version of the file has stored may not fit. That fails the step which uses it.
        with suppress(Mismatch):
            value = conformer(self._types.resolve(variable.type))(value)
        return value, writer

    def _warn_of_overwriting(self, change: Persist) -> None:
        """Only the commit can tell, so the note is added here."""
        if change.replaces is UNSET:
            return
        value, writer = self._stored(change.key)
        if writer != self.run.id and not are_equal(value, change.replaces):
            name, who = change.key.rpartition(":")[2], f"the run {writer}" if writer else "someone"
            warning = (
                f"it overwrote `state.{name}`, which {who} had changed since this run read it."
                " Declare it as `shared state`, so that no change is lost"
            )
            change.row.note = "; ".join(filter(None, (change.row.note, warning)))

    def _apply(self, change: Change, now: float) -> None:
        match change:
            case KeepTry(position, earlier):
                self.steps.keep_try(position, earlier)
            case Persist(key, value):
                self._warn_of_overwriting(change)
                set_variable(self.store, *home_of(self._graph, self._folder, key), value, self.run.id)
            case OpenWait():
                mail.open_wait(self.store, self.run.number, change, now)
            case CloseWait():
                mail.close_wait(self.store, self.run.number, change)
