"""Checking what a run is started with."""

from collections.abc import Mapping
from typing import Any

from pipec_grammar.diagnostic import listed, nearest_name
from pipec_model.errors import PipecError
from pipec_runtime.jobs.job import StepError
from pipec_runtime.jobs.ports import FlowFacts, TypedPort


def checked_inputs(
    pipeline: str, ports: Mapping[str, TypedPort], given: Mapping[str, Any], flow: FlowFacts
) -> dict[str, Any]:
    for name in given:
        if name not in ports:
            nearest = nearest_name(str(name), ports)
            advice = f"did you mean `{nearest}`?" if nearest else f"it takes {listed(ports) or 'none'}"
            raise PipecError("input_invalid", f"`{pipeline}` has no input `{name}`; {advice}")
    missing = [port for port in ports.values() if not (port.name in given or port.has_default or port.optional)]
    if missing:
        wanted = listed(f"{port.name}: {port.type}" for port in missing)
        raise PipecError("input_invalid", f"`{pipeline}` needs {wanted}; pass `-i {missing[0].name}=VALUE`")
    try:
        return {
            name: port.check(given[name]) if name in given else port.when_unconnected(flow)
            for name, port in ports.items()
        }
    except StepError as error:
        raise PipecError("input_invalid", error.failure.message) from None
