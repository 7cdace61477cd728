"""The report of a run: its failures, its critical path, its picture by status, and its steps along a timeline."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from heapq import nlargest
from time import time

from msgspec import Struct

from pipec.api import report as report_limits
from pipec.api.pictures import Drawable
from pipec.api.report import Report
from pipec.render.failures import failure_lines
from pipec.render.pictures.build import node_key, picture_of
from pipec.render.pictures.pages import page
from pipec.render.pictures.picture import Picture
from pipec.render.pictures.svg import as_svg, attribute
from pipec.render.runs import status_counts
from pipec.render.step_tree import step_remarks
from pipec.render.text import Paint, counted, duration, size_text, value_text
from pipec.render.usage import status_word
from pipec_model.errors import PipecError
from pipec_model.graph.nodes import CallNode, Graph
from pipec_runtime.history.critical_path import Span
from pipec_runtime.records.run import RunDetails, StepDetails, StepStatus
from pipec_runtime.records.step_ids import with_enclosing, without_passes

LONGEST_VALUE = 400
MOST_CRITICAL_STEPS = 12

# A node that has several steps takes the first of these that any has.
MARKS: dict[StepStatus, str] = {
    "failed": "✗",
    "running": "▶",
    "waiting": "◷",
    "interrupted": "■",
    "cancelled": "■",
    "completed": "✓",
    "pending": "○",
    "skipped": "↷",
}


class _Line(Struct):
    """A step in the table. `bar` is its start and length, in hundredths of the timeline."""

    step: StepDetails
    node: str
    depth: int
    bar: tuple[float, float] | None


def as_report(report: Report) -> str:
    run, picture, nodes = report.run, picture_of(Drawable(report.graph)), nodes_of_steps(report.graph, report.counts)
    _mark(picture, report, nodes)
    try:
        svg, refusal = as_svg(picture), ""
    except PipecError as error:
        svg, refusal = "", error.message
    totals: Counter[StepStatus] = Counter()
    for counts in report.counts.values():
        totals.update(counts)
    start, end = _period(run)
    lines = [
        _Line(step, attribute(nodes.get(without_passes(step.id), "")), step.id.count("/"), _bar(step, start, end))
        for step in _in_tree_order(run.steps)
    ]
    longest = sorted(nlargest(MOST_CRITICAL_STEPS, report.critical_path, key=_length), key=lambda span: span.ended_at)
    return page(
        "report.html.j2",
        "report.js",
        picture,
        svg=svg,
        refusal=refusal,
        run=run,
        summary=status_counts(totals, report.handled),
        failures=["\n".join(failure_lines(failure, Paint(False))).rstrip() for failure in report.failures],
        started=datetime.fromisoformat(run.started_at).strftime("%Y-%m-%d %H:%M:%S %Z"),
        totals=totals,
        usage=report.usage,
        size=size_text,
        counted=counted,
        status_word=status_word,
        lines=lines,
        critical={span.step for span in report.critical_path},
        path=[(span.step, _length(span), _placed(span.started_at, span.ended_at, start, end)) for span in longest],
        path_summary=_path_summary(report.critical_path, len(longest), end - start),
        left_out=totals.total() - len(lines),
        limits=report_limits,
        length=duration(end - start),
        marks=MARKS,
        remarks=step_remarks,
        duration=duration,
        value_text=lambda value: value_text(value, LONGEST_VALUE),
    )


def nodes_of_steps(graph: Graph, steps: Iterable[str]) -> dict[str, str]:
    """The picture's node for each step id without passes."""
    callees = {
        node_key(name, node.id): node.pipeline
        for name, flow in [(None, graph), *graph.pipelines.items()]
        for node in flow.nodes
        if isinstance(node, CallNode)
    }
    found = {}
    for step in steps:
        callee = None
        for name in step.split("/"):
            found[step] = node_key(callee, name)
            callee = callees.get(found[step], callee)
    return found


def _mark(picture: Picture, report: Report, nodes: dict[str, str]) -> None:
    by_node: defaultdict[str, Counter[StepStatus]] = defaultdict(Counter)
    for step, counts in report.counts.items():
        by_node[nodes[step]].update(counts)
    for box in picture.boxes:
        if counts := by_node[box.node]:
            statuses = [status for status in MARKS if counts[status]]
            words = statuses if counts.total() == 1 else [f"{counts[status]:,} {status}" for status in statuses]
            box.status, box.outcome = statuses[0], f"{MARKS[statuses[0]]} {', '.join(words)}"


def _in_tree_order(steps: list[StepDetails]) -> list[StepDetails]:
    """The steps of a pass or call come together, below their loop or caller."""
    first_seen: dict[str, int] = {}
    paths = {
        step.id: [first_seen.setdefault(name, len(first_seen)) for name in reversed([*with_enclosing(step.id)])]
        for step in steps
    }
    return sorted(steps, key=lambda step: paths[step.id])


def _path_summary(path: list[Span], shown: int, whole: float) -> str:
    seconds = sum(map(_length, path))
    summary = f"{counted(len(path), 'step')}, {duration(seconds)}, {min(seconds / whole, 1):.0%} of the run"
    return summary if shown == len(path) else f"{summary}; the {shown} longest are listed"


def _length(span: Span) -> float:
    return span.ended_at - span.started_at


def _period(run: RunDetails) -> tuple[float, float]:
    start = _seconds(run.started_at)
    times = [run.ended_at, *(each for step in run.steps for each in (step.started_at, step.ended_at))]
    latest = time() if run.status == "running" else max((_seconds(each) for each in times if each), default=start)
    return start, max(latest, start + 0.001)


def _bar(step: StepDetails, start: float, end: float) -> tuple[float, float] | None:
    if step.started_at is None or step.status == "skipped":
        return None
    return _placed(_seconds(step.started_at), _seconds(step.ended_at) if step.ended_at else end, start, end)


def _placed(began: float, ended: float, start: float, end: float) -> tuple[float, float]:
    began = max(start, began)
    return round(100 * (began - start) / (end - start), 2), round(100 * max(0, ended - began) / (end - start), 2)


def _seconds(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()
