"""What a scope comes to once all its nodes have settled."""

from typing import Any

from msgspec.structs import replace

from pipec_model.graph.nodes import OUTPUT
from pipec_runtime.jobs.job import Failed, StepError
from pipec_runtime.plan.blocks import Inlet
from pipec_runtime.scheduler.engine import Engine
from pipec_runtime.scheduler.joins import computed_value, delivered_value
from pipec_runtime.scheduler.tree import Scope, Step


def first_failure(scope: Scope) -> Step | None:
    """The unhandled failure that is first in written order.

    A scope that was cut short has none for a handler to catch: it must finish first, after a resume.
    """
    if not scope.unhandled or (scope.stopped and scope.catchable):
        return None
    return min(scope.unhandled, key=lambda step: step.plan.written)


def fail_with(engine: Engine, owner: Step, failed: Step) -> None:
    error = failed.row.error
    assert error is not None
    engine.fail(owner, Failed(error.code, error.message, list(failed.row.causes)), error)


def outputs_of(engine: Engine, scope: Scope, partial: bool = False) -> dict[str, Any]:
    """A pipeline's outputs; of a `partial` run, those that exist."""
    outputs = {}
    for inlet in scope.block.end.inlets:
        port = inlet.port
        if partial and inlet.sources:
            sources = [source for source in inlet.sources if engine.run.is_made_here(source, scope)]
            if not sources or (inlet.argument and sources != inlet.sources):
                continue
            inlet = replace(inlet, sources=sources)
        if inlet.argument is not None:
            found, value = computed_value(engine.run, scope, scope.prefix + OUTPUT, inlet)
        elif inlet.sources:
            found, value = delivered_value(scope, inlet)
        elif port.name in scope.block.written_by_name:
            found = port.name in scope.frame
            value = port.check(scope.frame[port.name]) if found else None
        else:
            found = port.has_default
            value = port.when_unconnected(lambda: engine.run.flow(scope.block, scope.prefix + OUTPUT))
        if found or (port.optional and not partial):
            outputs[port.name] = value
        elif not partial:
            raise StepError("output_missing", f"the output `{port.name}` got no value: {_unfed(scope, inlet)}")
    return outputs


def _unfed(scope: Scope, inlet: Inlet) -> str:
    dead = (source for source in inlet.sources if scope.marks[source.index].exit != source.exit)
    feeders = dict.fromkeys(scope.block.nodes[source.index] for source in dead)
    places = [f"`{each.id}`" + (f" ({at.file}:{at.line})" if (at := each.node.source) else "") for each in feeders]
    return f"none came from {' or '.join(places)}" if places else "nothing that feeds it ran"
