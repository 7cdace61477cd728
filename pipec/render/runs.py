"""Recorded runs: a summary, a list, and one run's steps."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from pipec.render.text import Paint, Style, counted, duration, harmless, path_text, table, value_text
from pipec_runtime.record import Run, RunDetails, RunSummary, StepDetails, StepStatus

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


def summary_line(run: Run | RunDetails, seconds: float | None, handled: int, paint: Paint) -> str:
    took = "" if seconds is None else f" {'in' if run.status == 'completed' else 'after'} {duration(seconds)}"
    counts = status_counts(Counter(step.status for step in run.steps), handled)
    status = paint(run.status, STATUS_STYLES[run.status])
    return f"{paint(run.pipeline, 'bold')} {status}{took}: {counts} {paint(f'(run {run.run_id})', 'dim')}"


def status_counts(counts: Mapping[StepStatus, int], handled: int = 0) -> str:
    """Such as "3 steps completed, 1 failed (1 handled)"."""
    parts: list[str] = []
    by_name = dict[str, int](counts.items())
    for status in STATUS_STYLES:
        if count := by_name.get(status):
            note = f" ({handled:,} handled)" if status == "failed" and handled else ""
            parts.append(f"{f'{count:,}' if parts else counted(count, 'step')} {status}{note}")
    return ", ".join(parts) or "no steps"


def passes_text(passes: int | None, total: int | None = None) -> str:
    if passes is None:
        return ""
    return counted(passes, "pass", "passes") if total in (None, passes) else f"{passes:,} of {total:,} passes"


def run_list_lines(runs: Iterable[RunSummary], paint: Paint) -> list[str]:
    rows = [
        [
            run.run_id,
            harmless(run.pipeline),
            paint(run.status, STATUS_STYLES[run.status]),
            duration(run.seconds),
            path_text(run.file or ""),
        ]
        for run in runs
    ]
    return table([[paint(title, "bold") for title in ("RUN", "PIPELINE", "STATUS", "TIME", "FILE")], *rows])


def run_lines(run: RunDetails, handled: int, paint: Paint) -> Iterator[str]:
    """A run's own facts, then its steps."""
    yield summary_line(run, run.seconds, handled, paint)
    facts = {"file": path_text(run.file or ""), "started": harmless(f"{run.started_at} by {run.started_by}")}
    yield from fact_lines(facts, {"input": run.inputs, "output": run.outputs}, paint)
    if run.steps:
        yield ""
        yield from table(_step_rows(run.steps, paint))


def step_lines(steps: Sequence[StepDetails], paint: Paint) -> Iterator[str]:
    """All that is known of the outermost of `steps`, below a table of them all."""
    yield from table(_step_rows(steps, paint))
    step = min(steps, key=lambda each: len(each.id))
    if all(each.id.startswith(step.id) for each in steps):
        facts = {"started": step.started_at or "", "log": path_text(step.log or "")}
        facts["folder"] = path_text(step.folder or "")
        yield from fact_lines(facts, {"argument": step.arguments, "read": step.read, "result": step.result}, paint)


def fact_lines(facts: Mapping[str, str], values: Mapping[str, Mapping[str, Any] | None], paint: Paint) -> list[str]:
    """A line for each harmless fact that is not empty, and for each named value."""
    rows = [(label, text) for label, text in facts.items() if text]
    for label, named in values.items():
        rows += [(label, f"{harmless(name)} = {value_text(value)}") for name, value in (named or {}).items()]
    return table([paint(f"  {label}", "dim"), text] for label, text in rows)


def _step_rows(steps: Sequence[StepDetails], paint: Paint) -> Iterator[list[str]]:
    """Steps as a tree: a call's steps below it, and a loop's below a heading for each pass."""
    known = {step.id: step for step in steps}
    inside: dict[str, dict[str, None]] = {}
    for step in steps:
        name = step.id
        while name and name not in inside.setdefault(outer := _enclosing(name), {}):
            inside[outer][name] = None
            name = outer
    pending = [(name, 0) for name in reversed(inside.get("", {}))]
    while pending:
        name, depth = pending.pop()
        label = "  " * depth + harmless(name.rpartition("/")[2])
        if found := known.get(name):
            status = paint(found.status, STATUS_STYLES[found.status])
            yield [label, status, duration(found.seconds), harmless(_remarks(found))]
        else:
            yield [paint(label, "dim"), "", "", ""]
        children = list(inside.get(name, ()))
        children.sort(key=_pass_number)
        pending += [(child, depth + 1) for child in reversed(children)]


def _enclosing(name: str) -> str:
    """`Each[2]` for `Each[2]/Charge`, then `Each`, then nothing."""
    return name.rpartition("[" if name.endswith("]") else "/")[0]


def _pass_number(name: str) -> int:
    return int(name[name.rindex("[") + 1 : -1]) if name.endswith("]") else -1


def _remarks(step: StepDetails) -> str:
    remarks = [
        step.reason,
        step.port and f"took {step.port}",
        passes_text(step.passes),
        step.attempts > 1 and f"{step.attempts} tries",
        step.reused and "reused",
        step.handled and "handled",
        step.error and step.error.message.partition("\n")[0][:200],
        step.note,
    ]
    return ", ".join(remark for remark in remarks if remark)
