"""What a dry run says of a stage, and why."""

from contextlib import suppress
from pathlib import PurePath
from typing import Literal

from msgspec import Struct

from pipec_model.errors import PipecError
from pipec_model.graph.nodes import StageNode
from pipec_runtime.cache.earlier_run import Earlier
from pipec_runtime.cache.key import Digests
from pipec_runtime.cache.lookup import NOT_CACHED, Lookup
from pipec_runtime.cache.result import Unusable
from pipec_runtime.dry_run.pending import Pending
from pipec_runtime.jobs.job import Reads, Succeeded
from pipec_runtime.scheduler.temp_files import READ_NO_FILE
from pipec_runtime.store import Store
from pipec_runtime.store.runs import StoredRun


class Prediction(Struct):
    id: str
    node: str
    plan: Literal["run", "reuse", "unknown"]
    why: str


class DryRun(Struct):
    pipeline: str
    steps: list[Prediction]


class Predictor:
    """The cache knows only keys, so what changed for a `cache` task is found in the `recent` runs, newest first."""

    def __init__(self, store: Store, lookup: Lookup, recent: list[StoredRun]) -> None:
        self._store = store
        self._lookup = lookup
        self._recent = recent
        self._read: dict[str, Earlier] = {}
        # By the folder that its result names: each `temp` step that is reused without its files, and what it reads.
        self._without_files: dict[str, list[tuple[Prediction, Reads]]] = {}

    def stage(
        self, prediction: Prediction, node: StageNode, reads: Reads, pending: Pending | None, follows_work: bool
    ) -> Succeeded | None:
        """Fill in the prediction, and give the result if it is reused. `pending` is among what the step reads."""
        step, lookup, earlier = prediction.id, self._lookup, self._lookup.earlier
        if lookup.is_named_by_only(step):
            prediction.why = "--only names it"
        elif earlier is None and not node.cache:
            prediction.why = "it has no `cache`, and no run is reused"
        elif pending is not None:
            why = None if node.cache or earlier is None else self._sure_to_run(earlier, step, node, follows_work)
            prediction.plan, prediction.why = (
                "run" if why else "unknown",
                why or f"it reads a result of `{pending.step}`",
            )
        else:
            try:
                digests = lookup.look(node, reads)
                result, prediction.why = lookup.find(step, node, reads, digests, follows_work, None)
            except Unusable as unusable:
                prediction.why = str(unusable)
                if prediction.why == NOT_CACHED:
                    prediction.why = self._change_since_last_time(step, node, reads, digests) or NOT_CACHED
            else:
                prediction.plan = "reuse"
                if result.lacks_files:
                    self._without_files.setdefault(result.folder, []).append((prediction, reads))
                return result.outcome
        if self._without_files and node.stage not in READ_NO_FILE:
            self._remake_for(prediction, reads)
        return None

    def _remake_for(self, reader: Prediction, reads: Reads) -> None:
        pending, needs = reads.values(), "needs" if reader.plan == "run" else "may need"
        while pending:
            value = pending.pop()
            if isinstance(value, list | dict):
                pending += value.values() if isinstance(value, dict) else value
            elif isinstance(value, str):
                for folder in map(str, PurePath(value).parents):
                    for maker, its_reads in self._without_files.get(folder, ()):
                        if maker.plan not in ("run", reader.plan):
                            maker.plan, maker.why = reader.plan, f"`{reader.id}` {needs} its `temp` files"
                            pending += its_reads.values()

    def _sure_to_run(self, earlier: Earlier, step: str, node: StageNode, follows_work: bool) -> str | None:
        """A reason that holds whatever the step will read."""
        known = self._lookup.facts_of(node)
        change = earlier.change_of_meaning(step, known.keys, known.code)
        return change or ("it is ordered after a step that runs" if follows_work else None)

    def _change_since_last_time(self, step: str, node: StageNode, reads: Reads, digests: Digests) -> str | None:
        for run in self._recent:
            # The run may be cleared meanwhile.
            with suppress(PipecError):
                earlier = self._read.get(run.id) or self._read.setdefault(run.id, Earlier(self._store, run))
                if earlier.has_completed(step):
                    try:
                        earlier.result(step, node, self._lookup.facts_of(node).keys.key(reads, digests), digests)
                    except Unusable as unusable:
                        return str(unusable)
                    return None
        return None
