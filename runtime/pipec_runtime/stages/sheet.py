"""`SheetStage`, which reads a CSV or TSV file as its task's result."""

import os
from contextlib import closing
from pathlib import Path

from pipec_model.graph.nodes import VALUE
from pipec_model.graph.stages import SHEET_ARGUMENT, row_type
from pipec_model.values.conform import Mismatch
from pipec_model.values.types import FILE
from pipec_runtime.files.confinement import Confinement
from pipec_runtime.files.work import UPLOADS, is_within, work_folder_of
from pipec_runtime.inputs.sheets import Warn, read_sheet
from pipec_runtime.inputs.values import PIPED
from pipec_runtime.jobs.binding import Binding
from pipec_runtime.jobs.job import Job, Reads, StepError, Succeeded, Task
from pipec_runtime.jobs.logs import Log
from pipec_runtime.jobs.results import Fields, checker
from pipec_runtime.stages.action import Action, RunResources

_check_path = checker(FILE, f"the argument `{SHEET_ARGUMENT}`")


def sheet_action(task: Task, binding: Binding, _: RunResources) -> Action:
    def work(job: Job, _: object) -> Succeeded:
        warnings: list[str] = []
        outcome = read_rows(task, binding, job.reads, warnings.append)
        if warnings:
            with closing(Log(job)) as log:
                log.write("".join(f"warning: {line}\n" for line in warnings).encode())
            outcome.warning = "; ".join(warnings)
        return outcome

    return work


def read_rows(task: Task, binding: Binding, reads: Reads, warn: Warn) -> Succeeded:
    """It only reads, so a dry run may call it too. Raises `StepError`."""
    ((port, type),) = binding.result_types.items()
    record = row_type(type)
    assert record is not None, "the checker requires a list of records"
    path = _check_path(binding.arguments(reads)[SHEET_ARGUMENT])
    try:
        rows = read_sheet(path, record, warn, _confinement(task, path))
    except Mismatch as mismatch:
        raise StepError("step_failed", str(mismatch)) from None
    return binding.finish(reads, Fields({VALUE: rows, port: rows}))


def _confinement(task: Task, sheet: str) -> Confinement | None:
    """A sheet that a server's client may have written or chosen can name only what that client could."""
    place = task.place
    if SHEET_ARGUMENT in task.node.arguments.const or is_within(sheet, place.files):
        return None
    uploads = os.path.join(work_folder_of(place.files), UPLOADS, "")
    if place.within or (sheet.startswith(uploads) and not sheet.startswith(uploads + PIPED)):
        return Confinement(place.within or [place.folder], Path(place.home))
    return None
