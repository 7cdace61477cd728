"""The process of a run that was woken or handed over: `python -m pipec_runtime.runs.detached HANDOVER`."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from msgspec import json

from pipec_model.errors import PipecError
from pipec_runtime.driver.attempt import Host
from pipec_runtime.records.user import RUN_VARIABLE
from pipec_runtime.runs.background import Handover
from pipec_runtime.runs.resume import carry_on, take_over
from pipec_runtime.store import Store


def main(handover: Handover) -> None:
    os.environ[RUN_VARIABLE] = handover.run_id
    # After a refusal the run stays as it is, and `pipec resume` explains what is in the way.
    with Store(Path(handover.home)) as store, suppress(PipecError):
        if handover.lock is None:
            carry_on(store, handover.run_id, Host())
        else:
            take_over(store, handover.run_id, handover.lock, handover.steps, handover.stops)


if __name__ == "__main__":
    main(json.decode(sys.argv[1], type=Handover))
