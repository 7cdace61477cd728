"""What every kind of stage is compiled to."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

from pipec_model.graph.type_names import GraphTypes
from pipec_runtime.files.companions import with_declared
from pipec_runtime.jobs.binding import Binding
from pipec_runtime.jobs.command import Command
from pipec_runtime.jobs.job import Job, StepError, Succeeded, Task
from pipec_runtime.jobs.process_groups import ProcessGroup
from pipec_runtime.jobs.secrets import Secrets
from pipec_runtime.stages.bash import run_command
from pipec_runtime.stages.python.modules import CodeFolder
from pipec_runtime.stages.step_folders import StepFolders

Action = Callable[[Job, ProcessGroup | None], Succeeded]


class CommandAction(ABC):
    """Work that is a `Command`. After a resume, `result` is called in another process than `command` was."""

    @abstractmethod
    def command(self, job: Job) -> Command:
        """Make ready all that the command needs on disk, and give it."""

    @abstractmethod
    def result(self, job: Job, output: bytes) -> Succeeded:
        """The command has exited with 0, and printed `output`. This may be called again after `output_missing`."""

    def __call__(self, job: Job, group: ProcessGroup | None) -> Succeeded:
        return self.result(job, run_command(job, self.command(job), group or ProcessGroup()))


class RunResources:
    """What the actions of one run share in one process."""

    def __init__(self, task: Task) -> None:
        self.actions: dict[str, Action] = {}
        self.types = GraphTypes(task.types)
        # Read before any step can take them out of the environment.
        self.secrets = Secrets(task.secrets) if task.secrets else None
        self.folders = StepFolders()
        self._code: dict[str, CodeFolder] = {}
        self._lock = threading.Lock()

    def code_in(self, path: str) -> CodeFolder:
        with self._lock:
            return self._code.get(path) or self._code.setdefault(path, CodeFolder(path))

    def release(self) -> None:
        self.folders.release()
        while self._code:
            self._code.popitem()[1].release()


def input_paths(job: Job, binding: Binding, arguments: Mapping[str, Any]) -> list[str]:
    """The files and folders that the job's container must show. With no container, none are looked for."""
    if job.software is None or not job.software.is_container:
        return []
    return [path for name, type in binding.argument_types.items() for path in with_declared(arguments.get(name), type)]


def program_text(task: Task) -> str:
    program = task.node.program
    if program is None or program.text is None:
        raise StepError("step_failed", f"`{task.node.stage}` needs a `program` with its `text`")
    return program.text
