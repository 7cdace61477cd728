"""The `shell` action: how arguments become variables, and how output and files become the result."""

import os
from typing import Any

import msgspec

from pipec_model.graph.nodes import EXPRESSION_SUFFIX, VALUE
from pipec_model.graph.stages import UNNAMED_FILE
from pipec_model.values.data import MAX_ELEMENTS, quoted
from pipec_model.values.types import (
    FILE,
    JSON,
    TEXT,
    ListOf,
    Nullable,
    Scalar,
    Type,
    is_file_list,
    is_written_bare,
    required,
)
from pipec_runtime.files.patterns import matching_files
from pipec_runtime.files.values import paths_starting_at
from pipec_runtime.inputs.text import read_number
from pipec_runtime.jobs.binding import Binding
from pipec_runtime.jobs.command import Command
from pipec_runtime.jobs.job import Job, StepError, Succeeded, Task
from pipec_runtime.jobs.process_groups import ProcessGroup
from pipec_runtime.jobs.results import fields_of, is_file, output_missing
from pipec_runtime.stages.action import CommandAction, RunResources, input_paths, program_text
from pipec_runtime.stages.bash import run_command
from pipec_runtime.stages.channel_task import MemberJob
from pipec_runtime.stages.lines import LineFeeder, LineSender, is_plain_line

_EXCERPT_CHARACTERS = 80


class ShellAction(CommandAction):
    def __init__(self, task: Task, binding: Binding, resources: RunResources) -> None:
        self._folders = resources.folders
        node = task.node
        self._script = program_text(task)
        self._binding = binding
        self._unnamed = isinstance(node.result, str)
        self._returns = node.returns is not None
        ports = binding.result_types
        self._file_variables = {
            port: UNNAMED_FILE if self._unnamed else port for port, type in ports.items() if is_file(type)
        }
        self._file_lists = [port for port, type in ports.items() if is_file_list(type)]
        # What standard output is read as, if a port takes it.
        self._printed: Type | None = None
        if node.result is None and ports.keys() <= {VALUE}:
            self._printed = TEXT if ports or any(key.endswith(EXPRESSION_SUFFIX) for key in node.outputs) else None
        elif len(ports) > len(self._file_variables):
            self._printed = ports[VALUE] if self._unnamed else Nullable(JSON)
        self._advice = "Print all else to standard error, with `>&2`"
        if self._printed and required(self._printed) == ListOf(FILE):
            self._advice = 'For many files, give a pattern, as in `-> (parts: List<File> = "part_*")`'
        elif not self._unnamed:
            shape = ", ".join(f'"{port}": …' for port in ports if port not in self._file_variables)
            self._advice = f"Print {{{shape}}}, and all else to standard error, with `>&2`"
        if self._returns or binding.element_sent:
            self._printed = None

    def __call__(self, job: Job, group: ProcessGroup | None) -> Succeeded:
        group = group or ProcessGroup()
        lines = feeder = None
        if isinstance(job, MemberJob):
            lines = LineSender(job.sender, group) if job.sender and self._binding.action_sends else None
            feeder = next((LineFeeder(inflow, group) for inflow in job.inflows.values()), None)
        with self._folders.made(job.folder):
            output = run_command(job, self.command(job), group, forward=lines.write if lines else None, feeder=feeder)
            if lines:
                lines.finish()
        return self.result(job, output)

    def command(self, job: Job) -> Command:
        binding = self._binding
        with paths_starting_at(job.task.place.cwd):
            arguments = binding.arguments(job.reads)
        variables = {
            name: _shell_value(value, binding.argument_types.get(name))
            for name, value in arguments.items()
            if name not in binding.channel_arguments
        }
        paths = self._fresh_paths(job)
        for port, path in paths.items():
            if self._file_variables[port] in variables:
                raise StepError("step_failed", f"`{self._file_variables[port]}` names an argument and a file output")
            variables[self._file_variables[port]] = path
        for folder in {os.path.dirname(path) for path in paths.values()}:
            os.makedirs(folder, exist_ok=True)
        patterns = self._patterns(job)
        captures = binding.reads_output or self._read_as(patterns) is not None
        inputs, outputs = input_paths(job, binding, arguments), list(paths.values())
        return Command(
            self._script,
            job.cwd,
            variables,
            captures=captures,
            inputs=inputs,
            outputs=outputs,
            patterns=list(patterns.values()),
        )

    def result(self, job: Job, output: bytes) -> Succeeded:
        text = _decode(output)
        patterns = self._patterns(job)
        files: dict[str, Any] = self._files_made(self._fresh_paths(job))
        files |= {port: _matches(job.folder, port, pattern) for port, pattern in patterns.items()}
        printed = self._read_as(patterns)
        result = None if printed is None else _read(text, printed, self._advice)
        if files:
            result = files[VALUE] if self._unnamed else {**fields_of(result), **files}
        with paths_starting_at(job.cwd):
            outcome = self._binding.finish(job.reads, result, output=text.removesuffix("\n"), files=files)
        if not job.task.node.isolated and (unmatched := [each for port, each in patterns.items() if not files[port]]):
            advice = "Write the files in `$PIPEC_STEP_DIR`, or make the task `isolated`"
            outcome.warning = f"nothing in the step's folder matches {quoted(unmatched[0])}. {advice}"
        return outcome

    def _patterns(self, job: Job) -> dict[str, str]:
        defaults = {port: self._binding.default(port, job.reads) for port in self._file_lists}
        return {port: default for port, default in defaults.items() if isinstance(default, str)}

    def _read_as(self, patterns: dict[str, str]) -> Type | None:
        is_all_files = patterns and len(patterns) + len(self._file_variables) == len(self._binding.result_types)
        return None if is_all_files else self._printed

    def _fresh_paths(self, job: Job) -> dict[str, str]:
        paths: dict[str, str] = {}
        for port, variable in self._file_variables.items():
            name = self._binding.default(port, job.reads)
            if name is msgspec.UNSET or name is None:
                name = variable
            folder = os.path.normpath(job.folder)
            path = os.path.normpath(os.path.join(folder, name)) if isinstance(name, str) else ""
            if not path.startswith(folder + os.sep):
                raise StepError("step_failed", f"the name {name!r} of `{port}` must be a path inside the step's folder")
            if path in paths.values():
                raise StepError("step_failed", f"two outputs are both named {name!r}")
            paths[port] = path
        return paths

    def _files_made(self, paths: dict[str, str]) -> dict[str, str]:
        made = {port: path for port, path in paths.items() if os.path.exists(path)}
        for port, variable in self._file_variables.items():
            type = self._binding.result_types[port]
            if port not in made and not self._returns and not isinstance(type, Nullable):
                raise output_missing(
                    f'the script must write its `{type}` output to "${variable}", and left nothing at {paths[port]}'
                )
        return made


def _matches(folder: str, port: str, pattern: str) -> list[str]:
    try:
        if os.pardir in pattern.split(os.sep):
            raise ValueError(f"the pattern {pattern!r} must stay inside the step's folder")
        return matching_files(folder, pattern)
    except ValueError as error:
        raise StepError("step_failed", f"the output `{port}`: {error}") from None


def _shell_value(value: Any, type: Type | None) -> str | list[str]:
    """The declared type decides, so that a variable has one form whatever its value. With no type the value does."""
    if _is_array(value, type):
        return [_word(each) for each in value or ()]
    return _json(value) if value is not None and type and required(type) == JSON else _word(value)


def _is_array(value: Any, type: Type | None) -> bool:
    if type is None:
        return isinstance(value, list) and not any(isinstance(each, list | dict) for each in value)
    match required(type):
        case ListOf(element):
            return isinstance(required(element), Scalar) and required(element) != JSON
    return False


def _word(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else _json(value)


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def _decode(output: bytes) -> str:
    try:
        return output.decode()
    except UnicodeDecodeError as error:
        raise StepError(
            "type_mismatch", f"the script's output is not UTF-8 at byte {error.start}; write it to a `File` output"
        ) from None


def is_read_by_lines(type: Type) -> bool:
    """Whether a script gives this as one element on each line."""
    whole = required(type)
    return isinstance(whole, ListOf) and is_plain_line(whole.element)


def _read(text: str, type: Type, advice: str) -> Any:
    if required(type) == TEXT:
        return text.removesuffix("\n")
    text = text.removeprefix("\N{BYTE ORDER MARK}")
    if is_read_by_lines(type):
        lines = text.removesuffix("\n").split("\n", MAX_ELEMENTS) if text else []
        if len(lines) > MAX_ELEMENTS:
            raise StepError("limit_exceeded", f"the script gives more than {MAX_ELEMENTS:,} lines, too many for a list")
        return [line.removesuffix("\r") for line in lines]
    if not text.strip():
        if isinstance(type, Nullable):
            return None
        raise StepError("type_mismatch", f"the script printed nothing, but its result is a `{type}`")
    if is_written_bare(type):
        return text.strip()
    if (number := read_number(text, type)) is not None:
        return number
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        output = f"the script's output, which begins {quoted(text, _EXCERPT_CHARACTERS)},"
        raise StepError("type_mismatch", f"{output} must be one JSON value ({error}). {advice}") from None
