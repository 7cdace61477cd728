"""The `python` action of a task with `env`: a command that has the environment's own interpreter run `guest`."""

import ast
import json
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from pipec_model.graph.python_code import function_source
from pipec_model.values.conform import to_python
from pipec_model.values.types import Record, parts
from pipec_runtime.channels.items import Inflow, Sender
from pipec_runtime.files.values import paths_starting_at
from pipec_runtime.jobs.binding import Binding
from pipec_runtime.jobs.command import Command
from pipec_runtime.jobs.job import Job, StepError, Succeeded, Task
from pipec_runtime.jobs.process_groups import ProcessGroup
from pipec_runtime.stages.action import CommandAction, input_paths, program_text
from pipec_runtime.stages.bash import run_command
from pipec_runtime.stages.channel_task import MemberJob
from pipec_runtime.stages.lines import LineFeeder, LineSender
from pipec_runtime.stages.python import guest
from pipec_runtime.stages.python.action import argument_copiers, code_folder, written_at
from pipec_runtime.stages.python.tracebacks import failure_from

_RUN_GUEST = """
python=$(type -P "$python" || type -P "${python%3}") || { echo "its environment has no Python" >&2; exit 127; }
exec "$python" -B -u -c "$guest" 3<<<"$request"
"""


class PythonInEnvironment(CommandAction):
    def __init__(self, task: Task, binding: Binding) -> None:
        self._binding = binding
        self._copiers = argument_copiers(task, binding.argument_types)
        records = [part for type in binding.result_types.values() for part in parts(type) if isinstance(part, Record)]
        self._request: dict[str, Any] = {
            "folder": code_folder(task),
            "function": task.node.program.function if task.node.program else None,
            "attributes": sorted({*binding.result_types, *(name for record in records for name in record.fields)}),
            "channel": list(binding.channel_arguments),
            "sends": binding.action_sends,
        }
        if not self._request["function"]:
            body, (file, line) = program_text(task), written_at(task)
            is_async = isinstance(function_source(body, ()).body[0], ast.AsyncFunctionDef)
            header = f"{'async ' * is_async}def step({', '.join(self._copiers)}): pass"
            self._request |= {"body": body, "header": header, "file": file, "line": line}

    def __call__(self, job: Job, group: ProcessGroup | None) -> Succeeded:
        if not isinstance(job, MemberJob):
            return super().__call__(job, group)
        group, binding = group or ProcessGroup(), self._binding
        feeder = next((_Feeder(job.inflows[port], group) for port in binding.channel_arguments.values()), None)
        if job.sender is None or not binding.action_sends:
            return self.result(job, run_command(job, self.command(job), group, feeder=feeder))
        messages = _Messages(job.sender, group, keeps=binding.reads_output)
        command = self.command(job)
        command.captures = False
        run_command(job, command, group, forward=messages.write, feeder=feeder)
        messages.finish()
        _returned(messages.last)
        return binding.finish(job.reads, messages.kept)

    def command(self, job: Job) -> Command:
        assert job.software is not None
        with paths_starting_at(job.task.place.cwd):
            given = self._binding.arguments(job.reads)
        arguments = {name: self._copiers[name](value) for name, value in given.items()}
        context = {"dir": Path(job.folder), "step": job.step, "attempt": job.attempt}
        context |= {"cpus": job.needs.cpus, "memory": job.needs.memory}
        request = guest.encode(self._request | {"arguments": arguments, "context": context})
        os.makedirs(job.folder, exist_ok=True)
        python = "python3" if job.software.is_container else f"{job.software.path}/bin/python3"
        variables: dict[str, Any] = {"python": python, "guest": _guest_source(), "request": json.dumps(request)}
        inputs = [*input_paths(job, self._binding, given), *job.software.modules]
        return Command(_RUN_GUEST, job.cwd, variables, captures=True, inputs=inputs)

    def result(self, job: Job, output: bytes) -> Succeeded:
        with paths_starting_at(job.cwd):
            return self._binding.finish(job.reads, _returned(guest.decode(output) if output else None))


class _Feeder(LineFeeder):
    def __init__(self, inflow: Inflow, group: ProcessGroup) -> None:
        super().__init__(inflow, group)
        self._to_python = to_python(inflow.element)

    def _line(self, item: Any) -> bytes:
        return json.dumps(guest.encode(self._to_python(self._inflow.checked(item)))).encode() + b"\n"


class _Messages(LineSender):
    """Sends the guest's items, and holds the message that ends them."""

    def __init__(self, sender: Sender, group: ProcessGroup, keeps: bool) -> None:
        super().__init__(sender, group)
        self.kept: list[Any] = []
        self.last: list[Any] | None = None
        self._keeps = keeps

    def _items(self, lines: list[bytes]) -> Iterator[Any]:
        for kind, value in map(guest.decode, lines):
            if kind != "item":
                self.last = [kind, value]
                return
            if self._keeps:
                self.kept.append(value)
            yield value


def _returned(message: list[Any] | None) -> Any:
    if message is None:
        raise StepError("worker_lost", "its Python process exited with no result")
    kind, value = message
    if kind == "error":
        raise StepError.of(
            failure_from(value["classes"], value["detail"], value["traceback"], value.get("retry_after"))
        )
    return value


@cache
def _guest_source() -> str:
    return Path(guest.__file__).read_text(encoding="utf-8")
