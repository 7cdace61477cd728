"""The program that a `Trial` starts. It reads a request, and writes reports to the descriptor in its argument."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import dedent

from msgspec import json
from msgspec.structs import replace

from pipec.api.compile import compile_file
from pipec.api.failures import failures_of
from pipec.api.inputs import prepare_inputs, read_inputs
from pipec.api.run import start
from pipec.api.test_blocks import find_tests, run_test
from pipec.editor.trial import End, Request, Step
from pipec.project import Project
from pipec.render.failures import failure_lines
from pipec.render.testing import outcome_lines
from pipec.render.text import Paint
from pipec_model.errors import PipecError
from pipec_model.graph.nodes import VALUE, Graph, LoopNode
from pipec_runtime.driver.attempt import Host
from pipec_runtime.driver.loop import Observer
from pipec_runtime.records.run import Progress
from pipec_runtime.records.step_ids import without_passes

_LONGEST_TEXT = 20_000


def main() -> None:
    os.set_inheritable(descriptor := int(sys.argv[1]), False)
    with open(descriptor, "wb") as reports:

        def tell(report: Step | End) -> None:
            reports.write(json.encode(report) + b"\n")
            reports.flush()

        try:
            end = _carry_out(json.decode(sys.stdin.buffer.read(), type=Request), tell)
        except PipecError as refusal:
            causes = [each.message for each in refusal.diagnostics if each.severity == "error"]
            end = End("failed", "It cannot start", "\n".join(causes or [refusal.message]))
        except KeyboardInterrupt:
            end = End("cancelled", "Stopped")
        tell(replace(end, details=end.details[:_LONGEST_TEXT] + "…" * (len(end.details) > _LONGEST_TEXT)))


def _carry_out(request: Request, tell: Callable[[Step], None]) -> End:
    def observer(graph: Graph) -> Observer:
        loops = {node.id for node in graph.nodes if isinstance(node, LoopNode)}

        def watch(step: Progress) -> None:
            *outer, node = without_passes(step.id).split("/")
            if loops.issuperset(outer):
                tell(Step(node, step.id, step.status, step.error.message[:_LONGEST_TEXT] if step.error else None))

        return Observer(watch=watch)

    file, plain = Path(request.file), Paint(False)
    if request.test is not None:
        _, test = find_tests([file])[request.test]
        outcome = run_test(file, test, observer(test.graph))
        if outcome.status == "cancelled":
            return End("cancelled", "Stopped")
        _, *reasons = outcome_lines(outcome, plain)
        status, verdict = ("completed", "Passed") if outcome.passed else ("failed", "Failed")
        return End(status, f"{verdict}: {test.title}", dedent("\n".join(reasons)))
    compiled, notes = compile_file(file, request.pipeline), list[str]()
    with TemporaryDirectory(prefix="pipec-try-", ignore_cleanup_errors=True) as home:
        project, graph = replace(Project.at(), home=Path(home)), compiled.graph
        given = read_inputs(graph, [f"{name}={text}" for name, text in request.inputs.items()], None, notes.append)
        inputs = prepare_inputs(project, graph, given, notes.append)
        run = start(project, compiled, inputs, project.options(sync="normal"), Host(observer=observer(graph)))
        if run.status == "failed":
            notes += failure_lines(failures_of(project, run.run_id, 1)[0][0], plain)
        elif run.status == "waiting":
            notes.append("A try cannot be answered or signalled. Use `pipec run`, or a test with a `mock`.")
        elif run.outputs:
            result = run.outputs[VALUE] if graph.unnamed else run.outputs
            notes.append(result if isinstance(result, str) else json.format(json.encode(result)).decode())
    headline = (
        "Stopped" if run.status == "cancelled" else f"{graph.name} {'is ' * (run.status == 'waiting')}{run.status}"
    )
    return End(run.status, headline, "\n".join(notes))


if __name__ == "__main__":
    main()
