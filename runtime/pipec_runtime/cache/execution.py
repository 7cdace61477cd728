"""What is done with a step's files around a try that really runs."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from pipec_model.graph import stages
from pipec_model.graph.fingerprint import digest
from pipec_runtime.cache.earlier_run import UNRELIABLE
from pipec_runtime.cache.key import Digests, Key
from pipec_runtime.cache.lookup import Lookup, Snapshot
from pipec_runtime.cache.result import files_in
from pipec_runtime.cache.temp_folders import TempFolders
from pipec_runtime.files.clearing import clear_at_once
from pipec_runtime.files.companions import Listings
from pipec_runtime.files.identity import SMALL, Identities, Identity
from pipec_runtime.files.inputs import Change, Inputs
from pipec_runtime.files.mentions import Mentions
from pipec_runtime.files.sharing import OwnCopies
from pipec_runtime.files.staging import Staging, folders_named
from pipec_runtime.jobs.job import Failed, Job, Outcome, Reads, Succeeded, step_folder
from pipec_runtime.scheduler.messages import JobEnded


class Execution(Struct):
    """A try that is ready for its backend. `reads` are the job's before any was staged."""

    reads: Reads
    snapshot: Snapshot | None
    inputs: Inputs | None = None
    staging: Staging | None = None
    # Its batch job was given other files or code than there are now.
    is_outdated: bool = False


class _Trust(Struct):
    """A large folder was taken to be as it was `before` a step, which had ended at the time `since`."""

    before: Identity
    since: float
    folder: str
    key: Key | None


class Executions:
    """Of one attempt. Any thread may use it."""

    def __init__(self, lookup: Lookup, run_folder: str, is_resumed: bool) -> None:
        self.temp_folders = TempFolders(run_folder, lookup.identities)
        self._lookup = lookup
        self._run_folder = run_folder
        self._listings = Listings()
        self._mentions = Mentions(run_folder)
        self._copies = OwnCopies(lookup.identities.work, run_folder, self._listings)
        self._may_share = is_resumed
        self._nodes_checked: set[int] = set()
        self._trusted: dict[str, list[_Trust]] = {}
        self._lock = threading.Lock()

    def note_shared(self, folder: str, cached: str | None) -> None:
        """A step's folder has files that others may have too."""
        self._may_share = True
        if cached:
            self._copies.note_cached(folder, cached)

    def is_plain(self, job: Job) -> bool:
        """Whether a step that takes and gives no `File` has no path of a shared one among its texts either."""
        return not (self._may_share and _may_write(job) and self._mentions.in_values(job.reads.values()))

    def before(self, job: Job, snapshot: Snapshot | None, identities: Identities) -> Execution:
        """Raises `OSError`, or `TooMuch`."""
        node, is_new = job.task.node, job.submitted is None
        execution = Execution(job.reads, snapshot)
        typed = self._lookup.paths_read(node, job.reads) if snapshot is None else list(snapshot.identities)
        if is_new and job.folder_number is not None:
            identities.spend(SMALL)
            identities.note_present(job.folder)
            self._copies.forget(job.folder)
            clear_at_once(job.folder, self._run_folder, identities.work)
        if node.temp:
            self.temp_folders.mark(job.folder)
        if node.isolated:
            execution.staging = self._stage(job, identities)
        elif is_new and _may_write(job):
            in_texts = {step_folder(self._run_folder, each) for each in self._mentions.in_values(job.reads.values())}
            in_texts -= set(map(identities.work.step_folder_of, typed))
            self._copies.take([*typed, *in_texts], identities)
        if snapshot is not None and job.batch is not None:
            execution.is_outdated = not _is_as_submitted(job, snapshot.digests)
        if snapshot is not None:
            execution.inputs = Inputs(snapshot.identities, identities, self._listings if _may_write(job) else None)
        elif node.isolated:
            execution.inputs = Inputs(_readable(typed, identities), identities, None)
        return execution

    def after(self, job: Job, execution: Execution, outcome: Outcome) -> JobEnded:
        lookup, node = self._lookup, job.task.node
        if _may_write(job) or node.stage == stages.COPY:
            lookup.identities.note_work()
        ended = JobEnded(job.step, outcome)
        is_looked_at = isinstance(outcome, Succeeded) or (isinstance(outcome, Failed) and execution.staging is not None)
        change = self._change(job, execution) if is_looked_at else None
        if execution.staging is not None and change is not None and not change.is_beside:
            return JobEnded(job.step, _broken_promise(change.path, outcome))
        if not isinstance(outcome, Succeeded):
            return ended
        if execution.staging is not None:
            try:
                outcome = ended.outcome = self._unstage(job, execution.staging, outcome)
            except OSError as error:
                return JobEnded(job.step, Failed("step_failed", f"cannot keep its result: {error}"))
        if job.temp_inputs and _may_write(job):
            named = folders_named(job.folder, [step_folder(self._run_folder, each) for each in job.temp_inputs])
            ended.refers = sorted(int(os.path.basename(folder)) for folder in named)
        if change is not None:
            ended.warning = _warning(change, _may_write(job)) if _may_write(job) or node.cache else None
        elif execution.is_outdated:
            ended.warning = (
                "its inputs or code changed after its job was submitted, so its result is not kept for reuse"
            )
        elif execution.snapshot is not None and execution.inputs is not None:
            digests, cached = lookup.keep(node, execution.reads, execution.snapshot.digests, outcome, job.folder)
            ended.digests = None if digests is None else to_builtins(digests)
            self.temp_folders.note_result(ended.digests)
            if digests is not None and digests.made:
                self.note_shared(job.folder, cached)
            self._trust(job, execution, execution.inputs.unverified, digests if cached else None)
        return ended

    def close(self) -> None:
        with suppress(OSError):
            for path in list(self._trusted):
                self._review(path, examine=True)
        self._copies.release()

    def _stage(self, job: Job, identities: Identities) -> Staging:
        keys = self._lookup.facts_of(job.task.node).keys
        staging = Staging(job.folder, keys.files_given(job.reads))
        for _ in staging.links:
            identities.spend()
        if job.submitted is None:
            staging.make()
        job.reads = keys.with_files_given(job.reads, lambda path: staging.links.get(path, path))
        return staging

    def _unstage(self, job: Job, staging: Staging, outcome: Succeeded) -> Succeeded:
        if not staging.links:
            return outcome
        facts = self._lookup.facts_of(job.task.node)
        staging.adopt(files_in(facts.keys, outcome, job.folder))
        # An item that it sent may name a link.
        if not facts.has_channels:
            staging.remove_unless_named()
        fields, sets, output = _with_texts([outcome.fields, outcome.sets, outcome.output], staging)
        return Succeeded(fields, sets, outcome.warning, output)

    def _change(self, job: Job, execution: Execution) -> Change | None:
        """A task that changes a large folder is likely to do so in its first step, so that one is always checked."""
        if execution.staging is not None and (path := execution.staging.replaced()):
            return Change(path)
        if execution.inputs is None:
            return None
        is_first = id(job.task.node) not in self._nodes_checked
        self._nodes_checked.add(id(job.task.node))
        return execution.inputs.change(self._lookup.identities, thoroughly=is_first)

    def _trust(self, job: Job, execution: Execution, unverified: dict[str, Identity], cached: Digests | None) -> None:
        for path, before in unverified.items():
            key = self._lookup.facts_of(job.task.node).keys.key(execution.reads, cached) if cached else None
            self._review(path)
            with self._lock:
                self._trusted.setdefault(path, []).append(_Trust(before, time.monotonic(), job.folder, key))

    def _review(self, path: str, examine: bool = False) -> None:
        """Withdraw the results that trusted a folder, if it has since been found to differ."""
        identities, now = self._lookup.identities, None
        with suppress(OSError):
            now = identities.of(path, roughly=not examine)
        examined_at = time.monotonic() if examine else (identities.examined(path) or (0.0,))[0]
        with self._lock:
            trusts = self._trusted.get(path, [])
            if not trusts or trusts[0].since > examined_at:
                return
            self._trusted[path] = [each for each in trusts if each.since > examined_at]
        for trust in trusts:
            if trust.since <= examined_at and now and now.digest != trust.before.digest:
                if trust.key is not None:
                    self._lookup.cache.remove(trust.key)
                with suppress(OSError), open(f"{self._run_folder}/{UNRELIABLE}", "a", encoding="ascii") as file:
                    print(os.path.basename(trust.folder), file=file)


def _readable(paths: list[str], identities: Identities) -> dict[str, Identity]:
    """A step that has no key, for its channels or for one odd input, must still leave the other inputs alone."""
    found = {}
    for path in paths:
        with suppress(OSError):
            found[path] = identities.of(path)
    return found


def _is_as_submitted(job: Job, digests: Digests) -> bool:
    """Note what a new batch job reads, for the process that attaches to it to compare."""
    note, now = Path(job.backend_folder, "seen"), digest(to_builtins(digests))
    if job.submitted is None:
        note.parent.mkdir(exist_ok=True)
        note.write_text(now, encoding="ascii")
    return note.exists() and note.read_text(encoding="ascii") == now


def _may_write(job: Job) -> bool:
    stage = job.task.node.stage
    return stage not in stages.WITHOUT_EFFECTS and stage != stages.COPY


def _broken_promise(path: str, outcome: Outcome) -> Failed:
    message = f"its input {_shown(path)} was changed, which an `isolated` task must not do"
    with suppress(OSError):
        if os.path.isfile(path) and os.stat(path).st_nlink > 1:
            message += ". Any run that shares the file has the changed one too, but none will reuse it"
    if isinstance(outcome, Failed):
        return replace(outcome, message=f"{outcome.message}; {message}")
    return Failed("step_failed", message)


def _warning(change: Change, is_suspect: bool) -> str:
    path, consequence = _shown(change.path), "so its result is not kept for reuse"
    if change.is_beside:
        return f"{path} was written in another step's folder while this one ran, {consequence}. Make it an output"
    return f"its input {path} changed while it ran, {consequence}" + (". Let it work on a copy" if is_suspect else "")


def _shown(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


def _with_texts(value: Any, staging: Staging) -> Any:
    if isinstance(value, str):
        return staging.unstaged(value)
    if isinstance(value, list):
        return [_with_texts(each, staging) for each in value]
    if isinstance(value, dict):
        return {staging.unstaged(key): _with_texts(each, staging) for key, each in value.items()}
    return value
