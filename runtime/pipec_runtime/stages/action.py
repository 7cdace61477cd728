"""What every kind of stage is compiled to."""

from collections.abc import Callable

from pipec_runtime.stages.folders import StepFolders
from pipec_runtime.stages.groups import ProcessGroup
from pipec_runtime.stages.modules import Modules
from pipec_runtime.stages.surroundings import Surroundings
from pipec_runtime.work.job import Job, StepError, Succeeded, Task

Action = Callable[[Job, ProcessGroup | None], Succeeded]


class Workshop:
    """What the actions of one run share in one process."""

    def __init__(self) -> None:
        self.folders = StepFolders()
        self.surroundings = Surroundings()
        self.modules = Modules(self.surroundings)

    def release(self) -> None:
        self.folders.release()
        self.surroundings.release()
        self.modules.release()


def program_text(task: Task) -> str:
    program = task.node.program
    if program is None or program.text is None:
        raise StepError("step_failed", f"`{task.node.stage}` needs a `program` with its `text`")
    return program.text
