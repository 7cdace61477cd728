"""Making `temp` files again for the steps that wait for them.

Once no job works, the scheduler replays the run as a resume would, with the rows of the files' makers reopened, and
those of the loops and calls around them. Where it can, it replays only one pass or call (`scope_replay`).

A maker runs as any step does, with its needs and retries, but in its old folder. If it gives the same result, its row
gets its old stamps back, and all that was recorded downstream still holds. If not, its new stamps outdate that, so no
result mixes the old files with the new.
"""

from pipec_runtime.jobs.job import Succeeded
from pipec_runtime.records.row import Remake, Row
from pipec_runtime.records.step_ids import owners_of
from pipec_runtime.scheduler.temp_files import TempFiles
from pipec_runtime.scheduler.tree import Scope


def reopen_makers(wanted: set[int], temp: TempFiles, past: dict[str, Row]) -> list[Row]:
    """Of these folders, and of the absent ones that they in turn read. Gives the rows that it changed.

    A maker that is not among the rows is left out. The step that needs it is parked again.
    """
    reopened, pending = [], list(wanted & temp.absent)
    while pending:
        row = past.get(temp.makers[number := pending.pop()])
        if row is None or row.status != "completed":
            continue
        pending += temp.named_in([*(row.arguments or {}).values(), *(row.read or {}).values()]) & temp.absent
        row.remake = Remake(row.began, row.ended, number, row.result, (row.digests or {}).get("made"))
        if row.reused:
            row.attempts, row.reused = row.attempts - 1, False
        around = [past[name] for name in owners_of(row.id) if name in past and past[name].status == "completed"]
        for owner in around:
            owner.remake = Remake(owner.began, owner.ended)
        for each in (row, *around):
            each.reopen()
            reopened.append(each)
    return reopened


def note_scope(scope: Scope) -> None:
    """A loop or call is the same as before only if nothing in it is newer than it was."""
    if scope.owner is not None and (remake := scope.owner.row.remake) and scope.latest > remake.ended:
        scope.owner.row.remake = None


def is_as_before(row: Row, outcome: Succeeded) -> bool:
    if row.remake is None or row.remake.folder is None:
        return row.remake is not None
    made = (row.digests or {}).get("made")
    return made is not None and (made, outcome.fields) == (row.remake.made, row.remake.result)
