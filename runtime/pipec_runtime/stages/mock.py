"""The action that a test puts in a task's place. Its program is a `StandIn`, as JSON."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import UNSET, Struct
from msgspec.structs import replace

from pipec_model.graph.nodes import VALUE, StageNode
from pipec_model.graph.testing import Fails, Mock, Returns
from pipec_model.graph.type_names import GraphTypes
from pipec_model.values.cel.evaluate import compile_expression
from pipec_model.values.types import BOOL, DIR, Type, required
from pipec_runtime.jobs.binding import Binding, evaluate
from pipec_runtime.jobs.job import FatalStepError, Job, StepError, Succeeded, Task
from pipec_runtime.jobs.process_groups import ProcessGroup
from pipec_runtime.jobs.results import Fields, OutputPorts, checker, fields_of, is_file
from pipec_runtime.stages.action import Action, program_text
from pipec_runtime.stages.channel_task import MemberJob
from pipec_runtime.stages.shell import is_read_by_lines

# The codes of what is wrong with the test itself, rather than with the pipeline.
UNMOCKED = "unmocked"
MOCK_INVALID = "mock_invalid"
_condition = checker(BOOL, "its `when`")


class StandIn(Struct):
    """If no mock's `when` holds, a try does what `otherwise` does. As text, that says what the test lacks."""

    mocks: list[Mock]
    otherwise: StageNode | str
    for_script: bool = False


def mock_action(task: Task, binding: Binding, compile_action: Callable[[Task], Action]) -> Action:
    stand_in = msgspec.json.decode(program_text(task), type=StandIn)
    actions = [
        _returning(each, stand_in.for_script, task, binding) if isinstance(each, Returns) else _failing(each)
        for each in (mock.action for mock in stand_in.mocks)
    ]

    def act(job: Job, group: ProcessGroup | None) -> Succeeded:
        for mock, action in zip(stand_in.mocks, actions, strict=True):
            if mock.when is None or _value(mock.when, job, _condition):
                return action(job, group)
        if isinstance(stand_in.otherwise, str):
            raise FatalStepError(UNMOCKED, stand_in.otherwise)
        real = replace(task, key=f"{task.key}/unmocked", node=stand_in.otherwise)
        return compile_action(real)(replace(job, task=real), group)

    return act


def _value(expression: str, job: Job, check: Callable[[Any], Any]) -> Any:
    try:
        return check(evaluate(compile_expression(expression), {"attempt": job.attempt, **job.reads.variables()}))
    except StepError as error:
        raise FatalStepError(MOCK_INVALID, f"the mock is at fault: {error}") from None


def _failing(mock: Fails) -> Action:
    def fail(*_: object) -> Succeeded:
        text = mock.message
        exit_codes = [int(text)] if text.isdecimal() and len(text) <= 3 else []
        raise StepError(mock.code, text, text, text.partition(":")[0], *exit_codes)

    return fail


def _returning(mock: Returns, for_script: bool, task: Task, binding: Binding) -> Action:
    check = checker(GraphTypes(mock.records).resolve(mock.type), "its value")
    ports = binding.result_types
    has_named_outputs = isinstance(task.node.result, dict)

    def check_with_ports(given: Any) -> Any:
        value = check(given)
        if mock.form == "outputs" and has_named_outputs and not binding.element_sent:
            fields = fields_of(value)
            OutputPorts({name: type for name, type in ports.items() if name in fields}).take(fields)
        return value

    def give(job: Job, _: object) -> Succeeded:
        value = _value(mock.value, job, check_with_ports)
        if isinstance(job, MemberJob) and job.sender and not task.node.send:
            job.sender.send_all(value)
            output = "\n".join(_printed(item, None) for item in value) if for_script else value
            return binding.finish(job.reads, None, output=output)
        if for_script and mock.form == "outputs":
            return binding.finish(job.reads, value, output=_printed(value, ports.get(VALUE)))
        files = _empty_files(job, binding) if for_script and has_named_outputs else None
        return binding.finish(job.reads, Fields(value) if mock.form == "fields" else value, files=files)

    return give


def _printed(value: Any, type: Type | None) -> str:
    """What a script would have printed to give this value."""
    if type and is_read_by_lines(type) and isinstance(value, list):
        return "\n".join(value)
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _empty_files(job: Job, binding: Binding) -> dict[str, str]:
    """The mock of a script with a `return` gives only its text, so the files that it would make are left empty."""
    files = {}
    for port, type in binding.result_types.items():
        if is_file(type):
            name = binding.default(port, job.reads)
            path = Path(job.folder, port, port if name in (UNSET, None) else Path(name).name)
            path.parent.mkdir(parents=True)
            path.mkdir() if required(type) == DIR else path.touch()
            files[port] = str(path)
    return files
