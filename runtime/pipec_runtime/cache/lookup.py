"""Whether an earlier result may stand in for a step: the one rule behind a run and a dry run."""

import shutil
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from pipec_model.graph.nodes import StageNode
from pipec_model.values.conform import Mismatch
from pipec_runtime.cache.code import Code
from pipec_runtime.cache.earlier_run import Earlier
from pipec_runtime.cache.entries import Cache
from pipec_runtime.cache.key import Seen, Subject
from pipec_runtime.cache.result import Result, Unusable, files_in, restore
from pipec_runtime.files.digests import Contents, FewContents, TooMuch
from pipec_runtime.jobs.job import Reads, StepError, Succeeded
from pipec_runtime.options import Options
from pipec_runtime.plan import Plan
from pipec_runtime.store.runs import Origin

NOT_CACHED = "the cache has no result for it"


class Known(Struct):
    """What holds for every step of a node. `seen` is the `Row.seen` of one that touches no file.

    Items are not recorded, so no earlier result can stand in for a step that `has_channels`.
    """

    subject: Subject
    code: dict[str, str]
    seen: dict[str, object] | None
    has_channels: bool
    needs_disk: bool


class Finder:
    """`earlier` is the run that `--reuse` names."""

    def __init__(
        self, home: Path, plan: Plan, origin: Origin, options: Options, earlier: Earlier | None, dry: bool = False
    ) -> None:
        self.earlier = earlier
        self._plan = plan
        self._origin = origin
        self._options = options
        self._contents = Contents(home, read_only=dry)
        self._cache = Cache(home)
        self._code = Code(origin.folder)
        self._known: dict[int, Known] = {}

    def know(self, node: StageNode) -> Known:
        known = self._known.get(id(node))
        if known is None:
            code, subject = self._code.behind(node), Subject(self._plan, node, self._options.prefix_of(node))
            has_channels = self._plan.binding(node).has_channels
            needs_disk = (node.cache or subject.touches_files) and not has_channels
            known = self._known[id(node)] = Known(
                subject, code, {"code": code} if code else None, has_channels, needs_disk
            )
        return known

    def look(self, node: StageNode, reads: Reads, contents: Contents | None = None) -> Seen:
        """What the disk shows of the step's code and files. Raises `Unusable`."""
        known = self.know(node)
        try:
            return Seen(known.code, known.subject.files_read(reads, contents or self._contents, self._origin.cwd))
        except OSError as error:
            raise Unusable(f"{error.filename} cannot be compared: {error.strerror}") from None
        except (StepError, Mismatch) as error:
            raise Unusable(f"its arguments are at fault: {error}") from None

    def few_contents(self) -> Contents:
        """For `look` and `find`, which then raise `TooMuch` rather than take long."""
        return FewContents(self._contents.home)

    def is_named_by_only(self, step: str) -> bool:
        return step.partition("/")[0].partition("[")[0] in self._origin.only

    def find(
        self,
        step: str,
        node: StageNode,
        reads: Reads,
        seen: Seen,
        follows_work: bool,
        folder: str | None,
        contents: Contents | None = None,
    ) -> tuple[Result, str]:
        """A verified result with its files in `folder`, and where it is from. Raises `Unusable`."""
        subject = self.know(node).subject
        key, why = subject.key(reads, seen), NOT_CACHED
        if self.earlier is not None:
            try:
                result = self.earlier.result(step, node, key, seen)
                if not follows_work:
                    result = self._restore(result, subject, seen, folder, contents)
                    return result, f"unchanged since the run {self.earlier.id}"
                why = "it is ordered after a step that runs"
            except Unusable as unusable:
                why = str(unusable)
        if node.cache and self._options.no_cache:
            raise Unusable("--no-cache is given" if why == NOT_CACHED else why)
        if node.cache and (found := self._cache.find(key)):
            result = self._restore(found, subject, seen, folder, contents)
            if folder:
                self._cache.note_use(key)
            return result, "its result is in the cache"
        raise Unusable(why)

    def keep(self, node: StageNode, reads: Reads, seen: Seen, outcome: Succeeded, folder: str) -> Seen | None:
        """Digest the files of a new result, if they can be, and cache it if its task says so."""
        subject = self.know(node).subject
        try:
            made = {path: self._contents.digest(path) for path in files_in(subject, outcome, folder)}
        except OSError:
            return None
        result = Result(outcome, Seen(seen.code, seen.files, made), folder, folder)
        # The step has succeeded, whatever becomes of the cache.
        with suppress(OSError, Unusable):
            if node.cache and not self._code.was_edited(node) and self.look(node, reads) == seen:
                self._cache.keep(subject.key(reads, seen), result, self._contents)
        return result.seen

    def _restore(
        self, result: Result, subject: Subject, seen: Seen, folder: str | None, contents: Contents | None
    ) -> Result:
        try:
            return restore(result, subject, seen, contents or self._contents, folder)
        except (Unusable, TooMuch):
            if folder:
                shutil.rmtree(folder, ignore_errors=True)
            raise
