"""The process of a run that was woken or handed over: `python -m pipec_runtime.runs.detached HANDOVER`."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from msgspec import json
from msgspec.structs import replace

from pipec_model.errors import PipecError
from pipec_runtime.driver.attempt import Attempt, Host
from pipec_runtime.driver.journal import Journal
from pipec_runtime.plan import Plan
from pipec_runtime.records.run import Error
from pipec_runtime.records.user import RUN_VARIABLE
from pipec_runtime.runs.attempt import carry_out
from pipec_runtime.runs.background import Handover
from pipec_runtime.runs.resume import carry_on
from pipec_runtime.scheduler.messages import Ending
from pipec_runtime.store import Store, ownership, runs
from pipec_runtime.store.steps import Steps


def take_over(store: Store, handover: Handover, descriptor: int) -> None:
    run = runs.find_run(store, handover.run_id)
    values, graph = runs.values_of(store, run), runs.stored_graph(store, run)
    past = {row.id: row for row in Steps(store, run.number).rows()}
    attempt = Attempt(Plan(graph), values.origin, replace(values.options, steps=handover.steps), past, handover.stops)
    with ownership.inherit(descriptor) as lock:
        try:
            carry_out(store, attempt, Host(), lambda: (run, lock))
        except PipecError as refusal:
            # Nobody sees this process's output, so the run itself has to say why it did not start.
            if refusal.code != "store_unavailable":
                ending = Ending("failed", error=Error("step_failed", refusal.message, "", 0))
                Journal(store, run, graph, Path(values.origin.folder)).end(ending, time.time(), run.seconds_worked)


def main(handover: Handover) -> None:
    os.environ[RUN_VARIABLE] = handover.run_id
    # After a refusal the run stays as it is, and `pipec resume` explains what is in the way.
    with Store(Path(handover.home)) as store, suppress(PipecError):
        if handover.lock is None:
            carry_on(store, handover.run_id, Host())
        else:
            take_over(store, handover, handover.lock)


if __name__ == "__main__":
    main(json.decode(sys.argv[1], type=Handover))
