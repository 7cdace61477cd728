"""What every kind of stage is compiled to."""

from collections.abc import Callable

from pipec_runtime.job import Job, StepError, Succeeded, Task
from pipec_runtime.stages.groups import ProcessGroup

Action = Callable[[Job, ProcessGroup | None], Succeeded]


def program_text(task: Task) -> str:
    program = task.node.program
    if program is None or program.text is None:
        raise StepError("step_failed", f"`{task.node.stage}` needs a `program` with its `text`")
    return program.text
