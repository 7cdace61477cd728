"""What every kind of stage is compiled to."""

import threading
from collections.abc import Callable

from pipec_model.graph.type_names import GraphTypes
from pipec_runtime.jobs.job import Job, StepError, Succeeded, Task
from pipec_runtime.jobs.secrets import Secrets
from pipec_runtime.stages.process_groups import ProcessGroup
from pipec_runtime.stages.python.modules import CodeFolder
from pipec_runtime.stages.step_folders import StepFolders

Action = Callable[[Job, ProcessGroup | None], Succeeded]


class Workshop:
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


def program_text(task: Task) -> str:
    program = task.node.program
    if program is None or program.text is None:
        raise StepError("step_failed", f"`{task.node.stage}` needs a `program` with its `text`")
    return program.text
