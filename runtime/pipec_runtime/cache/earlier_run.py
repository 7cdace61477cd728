"""The results of an earlier run, by step."""

from contextlib import suppress
from pathlib import Path

from msgspec import convert

from pipec_model.graph.nodes import StageNode, state_key
from pipec_runtime.cache.changes import what_changed
from pipec_runtime.cache.key import Digests, Key, NodeKeys
from pipec_runtime.cache.result import Result, Unusable
from pipec_runtime.jobs.job import Reads, Succeeded, step_folder
from pipec_runtime.plan import Plan
from pipec_runtime.records.row import Row
from pipec_runtime.records.step_ids import node_of, without_passes
from pipec_runtime.store import Store, runs
from pipec_runtime.store.steps import Steps

# In a run's folder: the step folders of those whose input was found, too late for their rows, to have changed.
UNRELIABLE = "changed-inputs"


class Earlier:
    """It reads all that it needs from the store at once, so any thread may use it."""

    def __init__(self, store: Store, run: runs.StoredRun) -> None:
        self.id = run.id
        self.rows = {row.id: row for row in Steps(store, run.number).rows("completed", "failed")}
        self._plan = Plan(runs.stored_graph(store, run))
        self._options = runs.values_of(store, run).options
        self._files = str(store.run_folder(run.id))
        self._unreliable: set[str] = set()
        with suppress(OSError):
            self._unreliable = set(Path(self._files, UNRELIABLE).read_text(encoding="ascii").split())
        self._keys: dict[str, NodeKeys | None] = {}

    def has_completed(self, step: str) -> bool:
        return step in self.rows and self.rows[step].status == "completed"

    def result(self, step: str, node: StageNode, key: Key, digests: Digests) -> Result:
        """The step's result, if it had this key. Raises `Unusable`."""
        row, keys = self._completed(step)
        shared: dict[str, dict[str, object]] = {"vars": {}, "state": {}, "flow": {}}
        for path, value in (row.read or {}).items():
            root, _, name = path.partition(".")
            shared[root][name] = value
        old_digests = convert(row.digests or {}, Digests)
        old_key = keys.key(Reads(row.arguments or {}, shared["vars"], shared["state"], shared["flow"]), old_digests)
        if old_key != key:
            raise Unusable(what_changed(keys.node, old_key, node, key, digests.files))
        sets = {name: (row.sets or {})[state_key(keys.node.module, name)] for name in node.sets}
        folder = step_folder(self._files, row.folder_number)
        return Result(Succeeded(row.result or {}, sets), old_digests, folder, folder)

    def change_of_meaning(self, step: str, keys: NodeKeys, code: dict[str, str]) -> str | None:
        """Why the step's result cannot stand in, whatever the step reads."""
        try:
            row, old = self._completed(step)
        except Unusable as unusable:
            return str(unusable)
        old_key = Key(*old.meaning, convert(row.digests or {}, Digests).code, {}, {})
        return what_changed(old.node, old_key, keys.node, Key(*keys.meaning, code, {}, {}), {}) or None

    def _completed(self, step: str) -> tuple[Row, NodeKeys]:
        row = self.rows.get(step)
        if row is None or row.status != "completed":
            raise Unusable(f"it {'failed' if row else 'has no result'} in the run {self.id}")
        keys = self._keys_of(step)
        if keys is None:
            raise Unusable(f"it was another kind of step in the run {self.id}")
        if (row.digests is None and keys.touches_files) or str(row.folder_number) in self._unreliable:
            raise Unusable(f"its files changed, or could not be read, in the run {self.id}")
        return row, keys

    def _keys_of(self, step: str) -> NodeKeys | None:
        path = without_passes(step)
        if path not in self._keys:
            node = node_of(self._plan.graph, path)
            self._keys[path] = (
                NodeKeys(self._plan, node, self._options.prefix_of(node)) if isinstance(node, StageNode) else None
            )
        return self._keys[path]
