"""The process of a run that another has woken: `python -m pipec_runtime.woken HOME RUN`."""

import sys
from contextlib import suppress
from pathlib import Path

from pipec_model.errors import PipecError
from pipec_runtime.resuming import carry_on
from pipec_runtime.store import Store

if __name__ == "__main__":
    # After a refusal the reply stays in the store, and `pipec resume` explains what is in the way.
    with Store(Path(sys.argv[1])) as store, suppress(PipecError):
        carry_on(store, sys.argv[2])
