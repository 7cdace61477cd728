"""What a person is told of a run, however large: rows stream past, and only those to be shown are kept."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec import Struct

from pipec_runtime.history import queries
from pipec_runtime.records.row import Row
from pipec_runtime.records.run import Error, RunDetails, SkipReason, StepDetails, StepStatus
from pipec_runtime.records.step_ids import split_pass, with_enclosing, without_passes
from pipec_runtime.store import Store, runs
from pipec_runtime.store.steps import Steps

FIRST_PASSES = 10
FIRST_INNER_PASSES = 3
MOST_TROUBLED_STEPS = 20


class StepOutcome(Struct, frozen=True, gc=False):
    """What became of a step, apart from its values and times."""

    status: StepStatus
    reason: SkipReason | None
    port: str | None
    retried: bool
    handled: bool
    note: str | None


class OtherPasses(Struct):
    """The passes of one loop that are only summed up, with the fates of each step of its body."""

    labels: set[str] = set()
    outcomes: dict[str, Counter[StepOutcome]] = {}


class Outline(Struct):
    """`run` has only the steps to show, and `others` the rest, by loop. The counts cover both."""

    run: RunDetails
    others: dict[str, OtherPasses]
    counts: Counter[StepStatus]
    handled: int


class Failures(Struct):
    """The first errors that nothing handled, each with its step if it has one, and the number of handled failures."""

    unhandled: list[tuple[Error, StepDetails | None]]
    handled: int


def outline_of(store: Store, name: str, within: str | None = None) -> Outline:
    """Of each loop, keeps the first passes and some that failed or are under way."""
    run = runs.find_run(store, name)
    chosen = {
        outer for step in (within or "", *_troubled(Steps(store, run.number), within)) for outer in with_enclosing(step)
    }
    kept = []
    others: dict[str, OtherPasses] = {}
    counts: Counter[StepStatus] = Counter()
    handled = 0
    for row in with_handling(queries.rows_of(store, run, within)):
        counts[row.status] += 1
        handled += row.handled
        if (left_out := _pass_left_out(row, chosen, others)) is None:
            kept.append(row)
            continue
        loop, label = split_pass(left_out)
        summed = others.get(loop) or others.setdefault(loop, OtherPasses())
        summed.labels.add(label)
        member = without_passes(row.id[len(left_out) + 1 :])
        outcomes = summed.outcomes.get(member) or summed.outcomes.setdefault(member, Counter())
        outcomes[StepOutcome(row.status, row.reason, row.port, row.attempts > 1, row.handled, row.note)] += 1
    return Outline(queries.run_details(store, run, kept), others, counts, handled)


def failures_of(store: Store, name: str, most: int) -> Failures:
    """The error that the run reports comes first."""
    run = runs.find_run(store, name)
    steps, reported = Steps(store, run.number), runs.values_of(store, run).error
    errors = {reported.step: reported} if reported else {}
    handled = 0
    for row in with_handling(steps.rows("failed")):
        handled += row.handled
        if reported and row.error and not row.handled and len(errors) < most:
            errors.setdefault(row.error.step, row.error)
    rows = [row for step in errors for row in islice(steps.rows(within=step), 1)]
    details = {step.id: step for step in queries.step_details(store, run, rows)}
    return Failures([(error, details.get(step)) for step, error in errors.items()], handled)


class Notes(Struct):
    """How often each step, named without its passes, completed with each note. A stage's note is a warning."""

    remarks: Counter[tuple[str, str]]
    warnings: Counter[tuple[str, str]]


def notes_of(store: Store, name: str) -> Notes:
    notes, steps = Notes(Counter(), Counter()), Steps(store, runs.find_run(store, name).number)
    # Few rows have one, and this spares decoding the others.
    for row in steps.matching("AND status = 'completed' AND instr(row, ?)", b'"note":'):
        if row.note:
            (notes.warnings if row.last_try else notes.remarks)[without_passes(row.id), row.note] += 1
    return notes


def with_handling(rows: Iterable[Row]) -> Iterator[Row]:
    """Marks as handled the failures inside a loop or call whose own failure was. A row follows those around it."""
    handled = set()
    for row in rows:
        if row.status != "failed":
            row.handled = False
        elif row.handled:
            handled.add(row.id)
        else:
            row.handled = not handled.isdisjoint(with_enclosing(row.id))
        yield row


def _troubled(steps: Steps, within: str | None) -> list[str]:
    """Some steps of each status that calls for a look, so that many handled failures cannot hide one that was not."""
    found: dict[tuple[StepStatus, bool], list[str]] = {}
    for row in with_handling(steps.rows("failed", "cancelled", "running", "waiting", within=within)):
        alike = found.setdefault((row.status, row.handled), [])
        if len(alike) < MOST_TROUBLED_STEPS and "[" in row.id:
            alike.append(row.id)
    return [step for alike in found.values() for step in alike]


def _pass_left_out(row: Row, chosen: set[str], others: dict[str, OtherPasses]) -> str | None:
    """The outermost pass around a step that is not shown. A pass's first row decides, and adds it to those `chosen`."""
    end, first = 0, FIRST_PASSES
    while end := row.id.find("]", end) + 1:
        if (its_pass := row.id[:end]) not in chosen:
            loop, label = split_pass(its_pass)
            if loop in others and label in others[loop].labels:
                return its_pass
            if (int(label) if row.item is None else row.item) >= first:
                return its_pass
            chosen.add(its_pass)
        first = FIRST_INNER_PASSES
    return None
