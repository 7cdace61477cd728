"""Recorded runs: a summary, a list, and the words for what became of steps."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pipec.render.text import (
    Paint,
    Style,
    counted,
    duration,
    harmless,
    harmless_lines,
    path_text,
    shortened,
    table,
    value_text,
)
from pipec_runtime.records.hints import answer_command, signal_command
from pipec_runtime.records.run import Awaited, Error, Run, RunDetails, RunStatus, RunSummary, SkipReason, StepStatus
from pipec_runtime.runs.reply import Question

STATUS_STYLES: dict[str, Style] = {
    "completed": "green",
    "failed": "red",
    "cancelled": "yellow",
    "interrupted": "yellow",
    "skipped": "dim",
    "running": "cyan",
    "waiting": "yellow",
    "pending": "dim",
}
SKIP_REASONS: dict[SkipReason, str] = {
    "branch_not_taken": "its branch was not taken",
    "upstream_failed": "a step before it failed",
    "loop_body_not_entered": "its loop made no pass",
    "run_stopped": "the run had stopped",
    "not_selected": "it was not selected",
}
MOST_NOTES_SHOWN = 10


def summary_line(
    run: Run | RunDetails,
    seconds: float | None,
    counts: Mapping[StepStatus, int],
    paint: Paint,
    *,
    handled: int,
    reused: int = 0,
) -> str:
    took = "" if seconds is None else f" {'in' if run.status == 'completed' else 'after'} {duration(seconds)}"
    steps = status_counts(counts, handled, reused)
    status = paint(run.status, STATUS_STYLES[run.status])
    return f"{paint(run.pipeline, 'bold')} {status}{took}: {steps} {paint(f'(run {run.run_id})', 'dim')}"


def note_lines(notes: Mapping[tuple[str, str], int], paint: Paint) -> Iterator[str]:
    for (step, note), count in list(notes.items())[:MOST_NOTES_SHOWN]:
        yield (
            f"{paint('note', 'yellow')}: " + harmless(f"`{step}` {note}") + (f" ({count:,} times)" if count > 1 else "")
        )
    if len(notes) > MOST_NOTES_SHOWN:
        yield f"and {counted(len(notes) - MOST_NOTES_SHOWN, 'more note')}"


def warning_lines(warnings: Mapping[tuple[str, str], int], paint: Paint) -> Iterator[str]:
    for (step, warning), count in list(warnings.items())[:MOST_NOTES_SHOWN]:
        times = f" ({count:,} times)" if count > 1 else ""
        yield f"{paint('warning', 'yellow')}: {harmless(f'`{step}`: {warning}')}{times}"
    if len(warnings) > MOST_NOTES_SHOWN:
        yield f"and {counted(len(warnings) - MOST_NOTES_SHOWN, 'more warning')}"


def status_counts(counts: Mapping[StepStatus, int], handled: int = 0, reused: int = 0) -> str:
    """Such as "3 steps completed, 1 failed (1 handled)"."""
    parts: list[str] = []
    by_name = dict[str, int](counts.items())
    remarks = {"failed": (handled, "handled"), "completed": (reused, "reused")}
    for status in STATUS_STYLES:
        if count := by_name.get(status):
            among, outcome = remarks.get(status, (0, ""))
            note = f" ({among:,} {outcome})" if among else ""
            parts.append(f"{f'{count:,}' if parts else counted(count, 'step')} {status}{note}")
    return ", ".join(parts) or "no steps"


def passes_text(passes: int | None, total: int | None = None) -> str:
    if passes is None:
        return ""
    return counted(passes, "pass", "passes") if total in (None, passes) else f"{passes:,} of {total:,} passes"


def error_text(error: Error | None) -> str:
    return harmless(shortened(error.message.partition("\n")[0], 200)) if error else ""


def run_status(status: RunStatus, kept: bool, paint: Paint) -> str:
    return paint(status, STATUS_STYLES[status]) + (", kept" if kept else "")


def awaited_text(awaited: Awaited) -> str:
    """Nothing for a back-off, which the step's note tells of."""
    until = f"until {awaited.deadline}" if awaited.deadline and awaited.kind != "retry" else ""
    if awaited.text is None:
        return until
    return shortened(_wanted(awaited.kind, awaited.text, awaited.key), 200) + (until and f" ({until})")


def ask_lines(question: Question, paint: Paint) -> Iterator[str]:
    yield f"{paint(question.step, 'bold')} {paint(f'({question.pipeline}, run {question.run_id})', 'dim')}"
    yield from (f"  {line}" for line in harmless_lines(_wanted(question.kind, question.text, question.key)))
    facts = {
        "type": harmless(question.type),
        "choices": ", ".join(map(value_text, question.choices or ())),
        "since": question.since,
        "until": question.deadline or "",
        "reply": harmless(reply_command(question)),
    }
    yield from fact_lines(facts, {}, paint)


def reply_command(question: Question, value: str = "VALUE") -> str:
    if question.kind == "ask":
        return answer_command(question.run_id, question.step, value)
    return signal_command(question.text, question.key, *(() if question.type == "Json" else ("--data", "JSON")))


def run_list_lines(runs: Iterable[RunSummary], paint: Paint) -> list[str]:
    rows = [
        [
            run.run_id,
            harmless(run.pipeline),
            run_status(run.status, run.kept, paint),
            duration(run.seconds),
            path_text(run.file or ""),
        ]
        for run in runs
    ]
    return table([[paint(title, "bold") for title in ("RUN", "PIPELINE", "STATUS", "TIME", "FILE")], *rows])


def fact_lines(facts: Mapping[str, str], values: Mapping[str, Mapping[str, Any] | None], paint: Paint) -> list[str]:
    """A line for each harmless fact that is not empty, and for each named value."""
    rows = [(label, text) for label, text in facts.items() if text]
    for label, named in values.items():
        rows += [(label, f"{harmless(name)} = {value_text(value)}") for name, value in (named or {}).items()]
    return table([paint(f"  {label}", "dim"), text] for label, text in rows)


def _wanted(kind: str, text: str, key: str | None) -> str:
    if kind == "ask":
        return f"asks: {text}"
    return f"waits for the signal `{text}`" + ("" if key is None else f" with the key `{key}`")
