"""The process of a run that was woken or handed over: `python -m pipec_runtime.runs.detached ERRAND`."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from msgspec import json
from msgspec.structs import replace

from pipec_model.errors import PipecError
from pipec_runtime.driver.attempt import Attempt, Host, carry_out
from pipec_runtime.driver.journal import Journal
from pipec_runtime.plan import Plan
from pipec_runtime.records.run import Error
from pipec_runtime.records.user import RUN_VARIABLE
from pipec_runtime.runs.background import Errand
from pipec_runtime.runs.resume import carry_on
from pipec_runtime.scheduler.messages import Ending
from pipec_runtime.store import Store, ownership, runs
from pipec_runtime.store.steps import Steps


def take_over(store: Store, errand: Errand, descriptor: int) -> None:
    run = runs.find_run(store, errand.run_id)
    values, graph = runs.values_of(store, run), runs.stored_graph(store, run)
    past = {row.id: row for row in Steps(store, run.number).rows()}
    attempt = Attempt(Plan(graph), values.origin, replace(values.options, steps=errand.steps), past, errand.stops)
    with ownership.inherit(descriptor) as lock:
        try:
            carry_out(store, attempt, Host(), lambda: (run, lock))
        except PipecError as refusal:
            # Nobody sees this process's output, so the run itself has to say why it did not start.
            if refusal.code != "store_unavailable":
                ending = Ending("failed", error=Error("step_failed", refusal.message, "", 0))
                Journal(store, run, graph, Path(values.origin.folder)).end(ending, time.time(), run.seconds_worked)


def main(errand: Errand) -> None:
    os.environ[RUN_VARIABLE] = errand.run_id
    # After a refusal the run stays as it is, and `pipec resume` explains what is in the way.
    with Store(Path(errand.home)) as store, suppress(PipecError):
        if errand.lock is None:
            carry_on(store, errand.run_id, Host())
        else:
            take_over(store, errand, errand.lock)


if __name__ == "__main__":
    main(json.decode(sys.argv[1], type=Errand))
