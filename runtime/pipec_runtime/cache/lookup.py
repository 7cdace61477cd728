"""Whether an earlier result may stand in for a step: the one rule behind a run and a dry run."""

import os
from contextlib import suppress

from msgspec import Struct

from pipec_model.graph import stages
from pipec_model.graph.nodes import StageNode, all_nodes
from pipec_model.values.conform import Mismatch
from pipec_runtime.cache.code import Code
from pipec_runtime.cache.earlier_run import Earlier
from pipec_runtime.cache.entries import Cache
from pipec_runtime.cache.key import Digests, Key, NodeKeys
from pipec_runtime.cache.result import Result, Unusable, files_in, restore
from pipec_runtime.environments.recipes import recipe_of
from pipec_runtime.files.identity import SMALL, Identities, Identity, released_digest
from pipec_runtime.files.work import UPLOADS, work_folder_of
from pipec_runtime.jobs.job import Reads, StepError, Succeeded
from pipec_runtime.options import Options
from pipec_runtime.plan import Plan
from pipec_runtime.records.step_ids import without_passes
from pipec_runtime.store import Store
from pipec_runtime.store.runs import Origin

NOT_CACHED = "the cache has no result for it"


class Snapshot(Struct):
    """What a step is about to read, with each file's identity. If it `is_rough`, a large folder may have changed."""

    digests: Digests
    identities: dict[str, Identity]
    is_rough: bool


class NodeFacts(Struct):
    """What holds for every step of a node. `digests` is the `Row.digests` of one that touches no file.

    Items are not recorded, so no earlier result can stand in for a step that `has_channels`.
    """

    keys: NodeKeys
    code: dict[str, str]
    digests: dict[str, object] | None
    has_channels: bool
    needs_disk: bool
    touches_disk: bool


class Lookup:
    """`earlier` is the run that `--reuse` names. A dry run has no `run_id`, and writes nothing."""

    def __init__(
        self, store: Store, plan: Plan, origin: Origin, options: Options, earlier: Earlier | None, run_id: str = ""
    ) -> None:
        self.earlier = earlier
        self.identities = Identities(store.work_folders(), read_only=not run_id)
        self.cache = Cache(self.identities.work, store.codec, str(store.run_folder(run_id or "none")))
        self._plan = plan
        self._origin = origin
        self._options = options
        self._code = Code(origin.folder)
        self._facts: dict[int, NodeFacts] = {}
        self._nodes_seen: set[int] = set()
        self._has_temp = any(isinstance(node, StageNode) and node.temp for node in all_nodes(plan.graph))
        # The digest that 0.1.0 gave each folder with links in it, once it is needed.
        self._released: dict[str, str | None] = {}

    def facts_of(self, node: StageNode) -> NodeFacts:
        facts = self._facts.get(id(node))
        if facts is None:
            code, keys = (
                self._code.behind(node) | self._environment(node),
                NodeKeys(self._plan, node, self._options.prefix_of(node)),
            )
            has_channels = self._plan.binding(node).has_channels
            touches_disk = node.cache or node.isolated or node.temp or keys.touches_files
            facts = self._facts[id(node)] = NodeFacts(
                keys,
                code,
                {"code": code} if code else None,
                has_channels,
                touches_disk and not has_channels,
                touches_disk,
            )
        return facts

    def look(self, node: StageNode, reads: Reads) -> Digests:
        """What the disk shows of the step's code and files. Raises `Unusable`."""
        return self.look_closely(node, reads, self.identities).digests

    def look_closely(self, node: StageNode, reads: Reads, identities: Identities) -> Snapshot:
        return self._look(node, reads, identities, roughly=False)

    def look_roughly(self, node: StageNode, reads: Reads, identities: Identities) -> Snapshot:
        """Good enough to tell that a step must run, since its inputs are checked again when it has."""
        look = self._look(node, reads, identities, roughly=id(node) in self._nodes_seen)
        self._nodes_seen.add(id(node))
        return look

    def paths_read(self, node: StageNode, reads: Reads) -> list[str]:
        with suppress(StepError, Mismatch):
            by_label = self.facts_of(node).keys.paths_read(reads, self._origin.cwd)
            return [path for paths in by_label.values() for path in paths]
        return []

    def is_named_by_only(self, step: str) -> bool:
        return bool(self._origin.only) and not self._origin.only.isdisjoint(without_passes(step).split("/"))

    def has_result(self, node: StageNode, reads: Reads, digests: Digests) -> bool:
        """False if `find` is sure to find none."""
        return (
            self.earlier is not None
            or self._cached(self.facts_of(node).keys, reads, digests, self.identities) is not None
        )

    def find(
        self,
        step: str,
        node: StageNode,
        reads: Reads,
        digests: Digests,
        follows_work: bool,
        folder: str | None,
        identities: Identities | None = None,
    ) -> tuple[Result, str]:
        """A verified result with its files in `folder`, and where it is from. Raises `Unusable`.

        If the cache has the same files, they are in the result's `kept_in`.
        """
        keys, identities, why = self.facts_of(node).keys, identities or self.identities, NOT_CACHED
        if reads.sets_shared_state:
            raise Unusable("it sets shared state")
        if node.stage == stages.SHEET:
            raise Unusable("a sheet is always read again, since its paths start at its folder")
        if self.earlier is not None:
            try:
                result = self.earlier.result(step, node, keys.key(reads, digests), digests)
                if not follows_work:
                    result = restore(result, keys, digests, identities, folder)
                    return result, f"unchanged since the run {self.earlier.id}"
                why = "it is ordered after a step that runs"
            except Unusable as unusable:
                why = str(unusable)
        if node.cache and self._options.no_cache:
            raise Unusable("--no-cache is given" if why == NOT_CACHED else why)
        if not node.cache or (found := self._cached(keys, reads, digests, identities)) is None:
            raise Unusable(why)
        is_current = self.cache.is_current(found)
        if folder and not is_current:
            identities.spend(SMALL)
        result = restore(found, keys, digests, identities, folder)
        if folder and is_current:
            self.cache.note_use(found)
            result.kept_in = found.kept_in
        elif folder:
            # The entry follows `work_dir`, so that its files are copied between file systems only once.
            result.kept_in = self._keep_in_cache(keys.key(reads, digests), result, node) or folder
        return result, "its result is in the cache"

    def keep(
        self, node: StageNode, reads: Reads, digests: Digests, outcome: Succeeded, folder: str
    ) -> tuple[Digests | None, str | None]:
        """Digest the files of a new result, if they can be. If it is cached, also give the folder of the entry's."""
        keys = self.facts_of(node).keys
        try:
            made = {path: self.identities.of(path) for path in files_in(keys, outcome, folder)}
            "".join(made).encode()
        except (OSError, UnicodeEncodeError):
            return None, None
        sizes = {path: identity.size for path, identity in made.items()} if self._has_temp else {}
        digests = Digests(
            digests.code, digests.files, {path: identity.digest for path, identity in made.items()}, sizes
        )
        if self._code.was_edited(node) or not self._environment(node).items() <= digests.code.items():
            return None, None
        if not node.cache or node.stage == stages.SHEET:
            return digests, None
        return digests, self._keep_in_cache(keys.key(reads, digests), Result(outcome, digests, folder, folder), node)

    def _environment(self, node: StageNode) -> dict[str, str]:
        """Its part of a key. With `--no-env` there is none, as for a task that names none."""
        if node.env is None or self._options.no_env:
            return {}
        try:
            identity = recipe_of(node, self._origin.folder).identity(lambda path: self.identities.of(path, True).digest)
        except OSError:
            # No step can succeed in it, and no earlier one had this.
            identity = "unreadable"
        return {f"env.{node.env.kind}": identity}

    def _keep_in_cache(self, key: Key, result: Result, node: StageNode) -> str | None:
        # The step has succeeded, whatever becomes of the cache.
        with suppress(OSError):
            return self.cache.keep(key, result, self.identities, with_files=not node.temp)
        return None

    def _look(self, node: StageNode, reads: Reads, identities: Identities, roughly: bool) -> Snapshot:
        facts, found = self.facts_of(node), {}
        try:
            by_label = facts.keys.paths_read(reads, self._origin.cwd)
            for path in (path for paths in by_label.values() for path in paths if path not in found):
                identity = found[path] = identities.of(path, roughly)
                if identity.has_links:
                    self._released.setdefault(identity.digest, None)
        except OSError as error:
            raise Unusable(f"{error.filename} cannot be compared: {error.strerror}") from None
        except (StepError, Mismatch) as error:
            raise Unusable(f"its arguments are at fault: {error}") from None
        files = {
            label: [(path, self._name_of(path), found[path].digest) for path in paths]
            for label, paths in by_label.items()
        }
        return Snapshot(Digests(facts.code, files), found, roughly and any(map(identities.examined, found)))

    def _name_of(self, path: str) -> str:
        """A step's own folder has another name in each run, and in the cache."""
        above, name = os.path.split(path)
        return "" if work_folder_of(above) in self.identities.work.all and not self._is_upload(path) else name

    def _is_upload(self, path: str) -> bool:
        return path.startswith(f"{self.identities.work.holding(path)}/{UPLOADS}/")

    def _cached(self, keys: NodeKeys, reads: Reads, digests: Digests, identities: Identities) -> Result | None:
        """Also under the key of 0.1.0, which differs for unsorted ports, uploads, and folders with links in them."""
        if found := self.cache.find(keys.key(reads, digests)):
            return found
        with suppress(OSError):
            files = {
                label: [self._as_released(*each, identities) for each in read] for label, read in digests.files.items()
            }
            if files != digests.files or keys.written_meaning != keys.meaning:
                return self.cache.find(
                    keys.key(reads, Digests(digests.code, files), as_written=True), only_released=True
                )
        return None

    def _as_released(self, path: str, name: str, digest: str, identities: Identities) -> tuple[str, str, str]:
        if digest in self._released:
            if self._released[digest] is None:
                identities.spend(SMALL)
                self._released[digest] = digest
                self._released[digest] = released_digest(path, identities)
            digest = self._released[digest] or digest
        return path, "" if self._is_upload(path) else name, digest
