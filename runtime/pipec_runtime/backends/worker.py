"""What runs inside a worker process. `worker_pool` holds the other end."""

import os
import pickle
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from pipec_runtime.backends.sockets import accept_wire
from pipec_runtime.channels.remote import RemoteEnds
from pipec_runtime.jobs.job import Job, Task
from pipec_runtime.jobs.process_groups import EXTRA_DESCRIPTOR
from pipec_runtime.jobs.usage import WorkerMeter
from pipec_runtime.stages.perform import perform
from pipec_runtime.stages.python.on_a_node import JOB_FILE, OUTCOME_FILE
from pipec_runtime.stages.python.streams import StepStreams


def perform_in(folder: str) -> None:
    """Perform the one job that a batch job's folder holds, and leave its outcome there."""
    StepStreams.log_pipe = os.dup(1)
    outcome = perform(pickle.loads(Path(folder, JOB_FILE).read_bytes()))
    Path(folder, OUTCOME_FILE).write_bytes(pickle.dumps(outcome))


def serve() -> None:
    """Say that this process is ready, then answer each job with its outcome until dismissed."""
    # The socket's closing is how this process's death is noticed, so no child may hold it open.
    connection: Connection[Any, Any] = Connection(os.dup(EXTRA_DESCRIPTOR))
    os.close(EXTRA_DESCRIPTOR)
    os.register_at_fork(after_in_child=connection.close)
    log_pipe = StepStreams.log_pipe = os.dup(1)
    tasks: dict[str, Task] = {}
    connection.send(None)
    while request := connection.recv():
        # The last step may have closed these, or pointed them elsewhere.
        os.dup2(log_pipe, 1)
        os.dup2(log_pipe, 2)
        key, new_task, step, number, attempt, reads, needs, wires = request
        ends = RemoteEnds({name: accept_wire(connection) for name in wires}) if wires else None
        job = Job(step, number, attempt, tasks.setdefault(key, new_task), reads, ends=ends, needs=needs)
        meter = WorkerMeter()
        outcome = perform(job)
        usage = job.usage or meter.usage()
        connection.send((ends.conclude(outcome) if ends else outcome, usage))
