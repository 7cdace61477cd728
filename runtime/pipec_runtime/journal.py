"""Gathers what the scheduler wants recorded, and commits it as one."""

from collections.abc import Callable
from pathlib import Path

from pipec_model.graph.nodes import Graph
from pipec_runtime.row import Row
from pipec_runtime.scheduler.messages import Ending, Forget, Persist
from pipec_runtime.state import home_of
from pipec_runtime.store import Store, runs
from pipec_runtime.store.steps import SAVE_STEP, Steps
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
        self._changes: list[Callable[[], object]] = []

    def forget(self, instruction: Forget) -> None:
        row = instruction.row
        inside = (f"{row.id}/", f"{row.id}[")
        self.rows = {name: each for name, each in self.rows.items() if not name.startswith(inside)}
        self._changes.append(lambda: self.steps.forget_inside(row))

    def persist(self, instruction: Persist) -> None:
        file, name = home_of(self._graph, self._folder, instruction.key)
        self._changes.append(lambda: set_variable(self.store, file, name, instruction.value))

    def commit(self) -> list[Row]:
        """Write all that was gathered, and give the rows."""
        rows, self.rows = list(self.rows.values()), {}
        if self._changes or self.store.in_transaction:
            with self.store.transaction():
                for change in self._changes:
                    change()
                self.steps.save(rows)
            self._changes.clear()
        elif rows:
            self.store.write_many(SAVE_STEP, [self.steps.parameters(row) for row in rows])
        return rows

    def end(self, ending: Ending, now: float) -> None:
        with self.store.transaction():
            if ending.status != "waiting":
                # An earlier attempt may have left steps in passes that this one never came back to.
                left = list(self.steps.rows("pending", "running", "waiting"))
                for row in left:
                    row.status = "cancelled"
                self.steps.save(left)
            runs.end_run(self.store, self.run, ending.status, ending.outputs, ending.error, now)
