"""Gathers what the scheduler wants recorded, and commits it as one."""

from pathlib import Path

from pipec_model.graph.nodes import Graph
from pipec_runtime.records.row import Row
from pipec_runtime.records.step_ids import prefixes_inside
from pipec_runtime.runs.state import home_of
from pipec_runtime.scheduler.messages import Change, CloseWait, Ending, Forget, OpenWait, Persist
from pipec_runtime.store import Store, mail, runs
from pipec_runtime.store.steps import Steps
from pipec_runtime.store.variables import set_variable


class Journal:
    def __init__(self, store: Store, run: runs.StoredRun, graph: Graph, folder: Path) -> None:
        self.store = store
        self.run = run
        self.steps = Steps(store, run.number)
        # A row is written as it stands at the commit, however often it changed.
        self.rows: dict[str, Row] = {}
        self._graph = graph
        self._folder = folder
        self._changes: list[Change] = []

    def add(self, change: Change) -> None:
        self._changes.append(change)
        if isinstance(change, Forget):
            inside = prefixes_inside(change.row.id)
            self.rows = {name: row for name, row in self.rows.items() if not name.startswith(inside)}

    def commit(self, now: float, seconds_worked: float) -> list[Row]:
        """Write all that was gathered, and give the rows. Inside a transaction, this becomes part of it."""
        rows, self.rows = list(self.rows.values()), {}
        if self._changes or seconds_worked > self.run.seconds_worked + 1:
            with self.store.transaction():
                for change in self._changes:
                    self._apply(change, now)
                self.steps.save(rows)
                self.run.seconds_worked = seconds_worked
                runs.update_run(self.store, self.run)
            self._changes.clear()
        else:
            self.steps.save(rows)
        return rows

    def end(self, ending: Ending, now: float, seconds_worked: float) -> None:
        run = self.run
        run.status, run.seconds_worked = ending.status, seconds_worked
        with self.store.transaction():
            if ending.status != "waiting":
                run.ended_at = now
                mail.close_all(self.store, run.number)
                # An earlier attempt may have left steps in passes that this one never came back to.
                left = list(self.steps.rows("pending", "running", "waiting"))
                for row in left:
                    row.status = "cancelled"
                self.steps.save(left)
            runs.update_run(self.store, run)
            runs.set_outcome(self.store, run, ending.outputs, ending.error)

    def _apply(self, change: Change, now: float) -> None:
        match change:
            case Forget(row):
                self.steps.forget_inside(row)
            case Persist(key, value):
                set_variable(self.store, *home_of(self._graph, self._folder, key), value, self.run.id)
            case OpenWait():
                mail.open_wait(self.store, self.run.number, change, now)
            case CloseWait():
                mail.close_wait(self.store, self.run.number, change)
