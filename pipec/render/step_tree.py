"""One run's steps as a tree: a call's steps below it, and a loop's below a heading for each pass."""

from collections.abc import Iterator, Mapping

from pipec.render.runs import (
    SKIP_REASONS,
    STATUS_STYLES,
    awaited_text,
    error_text,
    fact_lines,
    passes_text,
    summary_line,
)
from pipec.render.text import Paint, counted, duration, harmless, path_text, shortened, table, value_text
from pipec.render.usage import job_text, status_word, usage_text
from pipec_model.graph.nodes import ITEMS, KEY, ForNode, Graph, ListLoopNode
from pipec_runtime.history.summary import OtherPasses, Outline
from pipec_runtime.records.run import StepDetails
from pipec_runtime.records.step_ids import enclosing, node_of, split_pass


def run_lines(outline: Outline, graph: Graph, paint: Paint) -> Iterator[str]:
    """A run's own facts, then its steps."""
    run = outline.run
    yield summary_line(run, run.seconds, outline.counts, paint, handled=outline.handled)
    facts = {"file": path_text(run.file or ""), "started": harmless(f"{run.started_at} by {run.started_by}")}
    facts["stopped"] = harmless(f"by {run.stopped_by}") if run.stopped_by else ""
    facts["attempts"] = str(run.attempts) if run.attempts > 1 else ""
    facts["kept"] = "yes" if run.kept else ""
    facts["env"] = harmless("; ".join(f"{each.kind} {shortened(each.source, 60)}" for each in run.environments))
    yield from fact_lines(facts, {"input": run.inputs, "state": run.state, "output": run.outputs}, paint)
    if run.steps:
        yield ""
        yield from table(_tree_rows(outline, graph, paint))


def step_lines(outline: Outline, graph: Graph, paint: Paint) -> Iterator[str]:
    """All that is known of the outermost step, below a table of them all."""
    yield from table(_tree_rows(outline, graph, paint))
    steps = outline.run.steps
    step = min(steps, key=lambda each: len(each.id))
    if all(each.id.startswith(step.id) for each in steps):
        facts = {"started": step.started_at or "", "log": path_text(step.log or "")}
        facts["folder"] = path_text(step.folder or "")
        yield from fact_lines(facts, {"argument": step.arguments, "read": step.read, "result": step.result}, paint)


def _tree_rows(outline: Outline, graph: Graph, paint: Paint) -> Iterator[list[str]]:
    known = {step.id: step for step in outline.run.steps}
    inside: dict[str, dict[str, None]] = {}
    for name in known:
        while name and name not in inside.setdefault(outer := enclosing(name), {}):
            inside[outer][name] = None
            name = outer
    pending: list[tuple[str | OtherPasses, str]] = [(name, "") for name in reversed(inside.get("", {}))]
    while pending:
        entry, indent = pending.pop()
        if isinstance(entry, OtherPasses):
            yield from _summed_rows(entry, indent, paint)
            continue
        label = indent + harmless(entry.rpartition("/")[2])
        if step := known.get(entry):
            status = paint(status_word(step.status, step.job), STATUS_STYLES[step.status])
            yield [label, status, duration(step.seconds), _joined(step_remarks(step), usage_text(step))]
        else:
            yield [paint(label, "dim"), "", "", _item_text(entry, known, graph)]
        if entry in outline.others:
            pending.append((outline.others[entry], indent + "  "))
        pending += [(child, indent + "  ") for child in reversed(inside.get(entry, {}))]


def _item_text(its_pass: str, known: Mapping[str, StepDetails], graph: Graph) -> str:
    """The element of its loop's list that a pass worked on, unless its key names it."""
    loop = known.get(enclosing(its_pass)) if its_pass.endswith("]") else None
    node = loop and node_of(graph, loop.id)
    if loop is None or not isinstance(node, ListLoopNode | ForNode):
        return ""
    if isinstance(node, ForNode) and KEY in node.inputs:
        return ""
    name, port = (node.variable, ITEMS) if isinstance(node, ForNode) else ("item", next(iter(node.inputs)))
    items = (loop.arguments or {}).get(port)
    return f"{name} = {value_text(items[int(split_pass(its_pass)[1])], 80)}" if isinstance(items, list) else ""


def _summed_rows(others: OtherPasses, indent: str, paint: Paint) -> Iterator[list[str]]:
    """For each step of the body, a line for each fate that it met."""
    yield [paint(indent + counted(len(others.labels), "other pass", "other passes"), "dim"), "", "", ""]
    for member, outcomes in others.outcomes.items():
        label = f"{indent}  {harmless(member)}"
        for outcome, count in outcomes.most_common():
            remarks = _joined(
                outcome.reason and SKIP_REASONS[outcome.reason],
                outcome.port and f"took {outcome.port}",
                outcome.retried and "retried",
                outcome.handled and "handled",
                outcome.note,
            )
            yield [label, paint(outcome.status, STATUS_STYLES[outcome.status]), f"{count:,}x", remarks]
            label = ""


def step_remarks(step: StepDetails) -> str:
    read = ", ".join(f"{name} = {value_text(value, 40)}" for name, value in (step.read or {}).items() if step.port)
    return _joined(
        step.reason and SKIP_REASONS[step.reason],
        step.port and f"took {step.port}" + (f" ({shortened(read, 160)})" if read else ""),
        passes_text(step.passes),
        step.attempts > 1 and f"{step.attempts} tries",
        step.reused and "reused",
        job_text(step.status, step.job),
        ("handled: " if step.handled else "") + error_text(step.error),
        step.note,
        awaited_text(step.waits_for) if step.waits_for else None,
        step.replied_by and step.error is None and f"answered by {step.replied_by}",
        step.stopped_by and f"stopped by {step.stopped_by}",
    )


def _joined(*remarks: str | bool | None) -> str:
    return harmless(", ".join(remark for remark in remarks if remark and isinstance(remark, str)))
