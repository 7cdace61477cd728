"""One attempt of a stored run, by the process that owns it."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, chdir, closing, contextmanager
from pathlib import Path

from pipec_model.errors import PipecError
from pipec_runtime.background import Background
from pipec_runtime.clock import Clock
from pipec_runtime.driver import Driver, Observer
from pipec_runtime.job import Executor, Place
from pipec_runtime.journal import Journal
from pipec_runtime.options import Options
from pipec_runtime.perform import release
from pipec_runtime.plan import Plan
from pipec_runtime.record import local_time
from pipec_runtime.reuse.earlier import Earlier
from pipec_runtime.reuse.finder import Finder
from pipec_runtime.reuse.starter import Starter
from pipec_runtime.row import Row
from pipec_runtime.scheduler.memory import Setting
from pipec_runtime.scheduler.messages import Stop
from pipec_runtime.scheduler.scheduler import Scheduler
from pipec_runtime.store import Store
from pipec_runtime.store.runs import Origin, StoredRun, find_run


def carry_out(
    store: Store,
    run: StoredRun,
    plan: Plan,
    origin: Origin,
    options: Options,
    past: dict[str, Row],
    executor: Executor,
    *,
    observer: Observer,
    background: Background,
    clock: Clock,
    stop: Stop | None = None,
) -> None:
    """Drive the run until it ends or waits. With `stop`, that comes after the replay and before anything starts."""
    setting = setting_of(store, run.id, run.started_at, origin)
    finder = Finder(store.home, plan, origin, _reused_run(store, origin))
    scheduler = Scheduler(plan, setting, options, past, run.seconds_worked, stop)
    journal = Journal(store, run, plan.graph, Path(origin.folder))
    with ExitStack() as held:
        held.callback(release, setting.place)
        held.enter_context(chdir(origin.cwd))
        starter = held.enter_context(closing(Starter(finder, executor)))
        driver = Driver(scheduler, journal, starter, clock, observer, background.carry_on)
        held.enter_context(_stopped_by_signals(driver))
        observer.began(run.id)
        try:
            driver.drive()
        except PipecError as fault:
            if fault.code != "store_unavailable" or not store.path.exists():
                raise
            advice = f"The run is interrupted; `pipec resume {run.id}` carries it on"
            raise PipecError(fault.code, f"{fault.message}. {advice}") from None


def setting_of(store: Store, run_id: str, started_at: float, origin: Origin) -> Setting:
    return Setting(
        run_id=run_id,
        started_at=local_time(started_at),
        place=Place(origin.folder, origin.cwd, str(store.run_folder(run_id))),
        inputs=origin.inputs,
        state=origin.state,
        selected=origin.selected,
        given=origin.given,
    )


def _reused_run(store: Store, origin: Origin) -> Earlier | None:
    """Once that run is cleared, the steps that are left do their own work."""
    try:
        return Earlier(store, find_run(store, origin.reuse)) if origin.reuse else None
    except PipecError as refusal:
        if refusal.code != "run_not_found":
            raise
        return None


@contextmanager
def _stopped_by_signals(driver: Driver) -> Iterator[None]:
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number, name in ((signal.SIGINT, "Ctrl-C"), (signal.SIGTERM, "SIGTERM")):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    before = signal.signal(number, lambda *_, by=name: driver.stop(by))
                    restore.callback(signal.signal, number, before)
        yield
