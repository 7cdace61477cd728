"""What a file's pipelines and the registered stages take and give."""

from pathlib import Path
from typing import Any

from msgspec import UNSET, Struct, UnsetType

from pipec.api.compile import checked_workspace, compile_file
from pipec.filesystem import is_graph_file
from pipec_compiler import ir
from pipec_model.graph import nodes
from pipec_model.graph.stages import StageUnavailable, find_stage, stage_names


class Output(Struct):
    name: str
    type: str
    doc: str


class Input(Output):
    """It has a `default` value, or a `default_expression` that is worked out for each run, or neither."""

    required: bool
    default: Any = UNSET
    default_expression: str | UnsetType = UNSET


class Pipeline(Struct):
    name: str
    doc: str
    inputs: list[Input]
    outputs: list[Output]


class Stage(Struct):
    """`open_inputs` lets it take others too, and with `outputs` None any may come. `problem` says why it is broken."""

    name: str
    doc: str = ""
    inputs: list[Input] = []
    open_inputs: bool = False
    outputs: list[Output] | None = None
    problem: str | None = None


def list_pipelines(path: Path) -> list[Pipeline]:
    """Those that a source itself declares, or the one that a graph stands for."""
    if is_graph_file(path):
        return [_pipeline(graph := compile_file(path).graph, graph.inputs)]
    workspace, _ = checked_workspace(path)
    return [_pipeline(each, each.parameters) for each in workspace.module(path).pipelines.values()]


def list_stages() -> list[Stage]:
    """This imports every package that offers one."""
    return [_stage(name) for name in stage_names()]


def _pipeline(pipeline: ir.Pipeline | nodes.Graph, ports: dict[str, ir.Port] | dict[str, nodes.Port]) -> Pipeline:
    inputs = [
        _input(name, str(port.type), port.doc, port.default, port.default_expression) for name, port in ports.items()
    ]
    outputs = [Output(name, str(port.type), port.doc) for name, port in pipeline.outputs.items()]
    return Pipeline(pipeline.name, pipeline.doc, inputs, outputs)


def _stage(name: str) -> Stage:
    try:
        spec = find_stage(name)
    except StageUnavailable as error:
        return Stage(name, problem=str(error))
    assert spec is not None
    inputs = [_input(key, str(field.type), field.doc, field.default) for key, field in spec.arguments.items()]
    outputs = None if spec.outputs is None else [Output(key, str(type), "") for key, type in spec.outputs.items()]
    return Stage(name, spec.doc, inputs, spec.open_arguments, outputs)


def _input(name: str, type: str, doc: str, default: Any, expression: str | None = None) -> Input:
    required = default is UNSET and expression is None and not type.endswith("?")
    return Input(name, type, doc, required, default, expression or UNSET)
