"""The `python` action as a batch job: the run's own interpreter performs the job on the node, as a worker would."""

import os
import pickle
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from pipec_runtime.jobs.command import Command
from pipec_runtime.jobs.job import Failed, Job, StepError, Succeeded
from pipec_runtime.jobs.process_groups import python_words
from pipec_runtime.stages.action import CommandAction

JOB_FILE, OUTCOME_FILE = "job.pickle", "outcome.pickle"


class PythonOnANode(CommandAction):
    def command(self, job: Job) -> Command:
        os.makedirs(job.backend_folder, exist_ok=True)
        Path(job.backend_folder, JOB_FILE).write_bytes(pickle.dumps(replace(job, report=None)))
        words = python_words("pipec_runtime.backends.worker", f"perform_in({job.backend_folder!a})")
        return Command('exec "${words[@]}"', job.task.place.cwd, {"words": words}, outputs=[self._outcome_file(job)])

    def result(self, job: Job, output: bytes) -> Succeeded:
        outcome = Failed("worker_lost", "its Python process exited with no result")
        with suppress(FileNotFoundError):
            outcome = pickle.loads(Path(self._outcome_file(job)).read_bytes())
        if isinstance(outcome, Succeeded):
            return outcome
        raise StepError.of(outcome)

    def _outcome_file(self, job: Job) -> str:
        return f"{job.backend_folder}/{OUTCOME_FILE}"
