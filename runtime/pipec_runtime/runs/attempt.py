"""Gives an attempt of a run to a driver, in this process or in one of its own."""

from collections.abc import Callable
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import IO

from pipec_model.graph.nodes import TaskNode, all_nodes
from pipec_runtime.backends.choice import check_settings, open_backend
from pipec_runtime.driver.attempt import Attempt, Host, drive
from pipec_runtime.environments.recipes import ENVIRONMENTS
from pipec_runtime.history import queries
from pipec_runtime.options import Options
from pipec_runtime.records.run import Run
from pipec_runtime.runs import cleanup
from pipec_runtime.runs.background import WokenRuns, hand_over
from pipec_runtime.store import Store
from pipec_runtime.store.runs import StoredRun


def carry_out(store: Store, attempt: Attempt, host: Host, record: Callable[[], tuple[StoredRun, IO[bytes]]]) -> Run:
    """Take the run to its end, or until it waits, and release its lock.

    `record` stores the attempt, and gives the run with its lock. It is called only once nothing can refuse it.
    """
    options = attempt.options
    if options.sync == "full":
        store.survive_power_loss()
    # A run can be stopped when its cluster is gone, unless it has clean-up to do there.
    backend_options = Options() if _only_ends(attempt) else options
    folder = Path(attempt.origin.folder)
    env_dir = cache(lambda: env_dir_of(store, options))
    if backend_options is options:
        check_settings(attempt.plan, folder, options, env_dir)
    if host.elsewhere:
        run, lock = record()
        with lock:
            hand_over(store, run.id, lock, options.steps, attempt.stops)
            return queries.outcome_of(store, run.id)
    backend = open_backend(attempt.plan, folder, backend_options, env_dir, attempt.past)
    with closing(backend), WokenRuns(store) as woken:
        run, lock = record()
        with lock:
            drive(store, run, attempt, host, backend, woken.carry_on)
            cleanup.clear_old_runs(store, run, options.runs_keep)
            return queries.outcome_of(store, run.id)


def env_dir_of(store: Store, options: Options) -> str:
    return options.env_dir or str(store.work_folder() / ENVIRONMENTS)


def _only_ends(attempt: Attempt) -> bool:
    is_stopped = any(stop.step is None for stop in attempt.stops)
    return is_stopped and not any(isinstance(node, TaskNode) and node.always for node in all_nodes(attempt.plan.graph))
