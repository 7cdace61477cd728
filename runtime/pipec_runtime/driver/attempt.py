"""One attempt of a stored run, by the process that owns it."""

import os
from collections.abc import Callable
from contextlib import ExitStack, chdir, closing
from pathlib import Path

from msgspec import Struct, field

from pipec_model.errors import PipecError
from pipec_runtime.cache.earlier_run import Earlier
from pipec_runtime.cache.execution import Executions
from pipec_runtime.cache.lookup import Lookup
from pipec_runtime.cache.starter import Starter
from pipec_runtime.driver.clock import Clock
from pipec_runtime.driver.counts import SharedCounts
from pipec_runtime.driver.journal import Journal
from pipec_runtime.driver.loop import Driver, Observer
from pipec_runtime.driver.signals import stopped_by_signals
from pipec_runtime.files.clearing import clear, clear_drafts
from pipec_runtime.files.work import CACHE, WorkFolders, work_folder_of
from pipec_runtime.jobs.job import Backend, Place
from pipec_runtime.jobs.machine import this_machine
from pipec_runtime.options import Options
from pipec_runtime.plan import Plan
from pipec_runtime.records.row import Row
from pipec_runtime.records.run import local_time
from pipec_runtime.scheduler.messages import Stop
from pipec_runtime.scheduler.run_state import RunStart, latest_stamp
from pipec_runtime.scheduler.scheduler import Scheduler
from pipec_runtime.scheduler.temp_files import has_temp
from pipec_runtime.stages.perform import release
from pipec_runtime.store import Store
from pipec_runtime.store.runs import Origin, StoredRun, find_run


class Host(Struct, kw_only=True):
    """Who carries an attempt out: this process or, `elsewhere`, one of the run's own that nobody awaits."""

    elsewhere: bool = False
    observer: Observer = field(default_factory=Observer)
    clock: Clock = field(default_factory=Clock)


class Attempt(Struct):
    """The `stops` take effect after the `past` is replayed, and before anything starts."""

    plan: Plan
    origin: Origin
    options: Options
    past: dict[str, Row] = {}
    stops: list[Stop] = []


def start_of(store: Store, run_id: str, started_at: float, origin: Origin, within: tuple[str, ...] = ()) -> RunStart:
    return RunStart(
        run_id=run_id,
        started_at=local_time(started_at),
        place=Place(origin.folder, origin.cwd, str(store.run_folder(run_id)), str(store.home), within),
        inputs=origin.inputs,
        state=origin.state,
        selected=origin.selected,
        given=origin.given,
        borrowed=origin.borrowed,
    )


def drive(
    store: Store, run: StoredRun, attempt: Attempt, host: Host, backend: Backend, wake: Callable[[str], None]
) -> None:
    """Take a recorded run to its end, or until it waits. `wake` carries on another run that its signal has woken."""
    plan, origin = attempt.plan, attempt.origin
    start = start_of(store, run.id, run.started_at, origin, attempt.options.within)
    with store.explaining_faults():
        _remove_unrecorded_folders(start.place.files, attempt.past, store.work_folders())
    lookup = Lookup(store, plan, origin, attempt.options, _reused_run(store, origin), run.id)
    scheduler = Scheduler(plan, start, attempt.options, this_machine(), attempt.past, run.seconds_worked, attempt.stops)
    scheduler.allow_jobs(backend.capacity)
    journal = Journal(store, run, plan.graph, Path(origin.folder))
    executions = Executions(lookup, start.place.files, is_resumed=bool(attempt.past or origin.given))
    if has_temp(plan):
        with store.explaining_faults():
            executions.temp_folders.recover(attempt.past.values(), scheduler.absent_folders)
    with ExitStack() as held:
        held.callback(release, start.place)
        held.enter_context(chdir(origin.cwd))
        starter = held.enter_context(closing(Starter(lookup, backend, executions)))
        counts = SharedCounts(store, run, attempt.options.resources)
        driver = Driver(scheduler, journal, starter, counts, host.clock, host.observer, wake)
        held.enter_context(stopped_by_signals(driver.stop))
        host.observer.began(run.id)
        try:
            driver.drive()
        except PipecError as fault:
            if fault.code != "store_unavailable" or not store.path.exists():
                raise
            advice = f"The run is interrupted; `pipec resume {run.id}` carries it on"
            raise PipecError(fault.code, f"{fault.message}. {advice}") from None


def _remove_unrecorded_folders(files: str, past: dict[str, Row], work: WorkFolders) -> None:
    """Reused files are shared before their step is committed, and after a crash its number goes to another."""
    recorded = latest_stamp(past)
    os.makedirs(files, exist_ok=True)
    clear_drafts(files, work)
    # An entry that leaves the cache of an earlier `work_dir` cannot be moved to the run's folder first.
    for folder in set(work.owned) - {work_folder_of(files)}:
        clear_drafts(f"{folder}/{CACHE}", work)
    for name in os.listdir(files):
        if (number := name.partition(".")[0]).isdecimal() and int(number) > recorded:
            clear(f"{files}/{name}", work)


def _reused_run(store: Store, origin: Origin) -> Earlier | None:
    """Once that run is cleared, the steps that are left do their own work."""
    try:
        return Earlier(store, find_run(store, origin.reuse)) if origin.reuse else None
    except PipecError as refusal:
        if refusal.code != "run_not_found":
            raise
        return None
