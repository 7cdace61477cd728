"""The `python` action, and the calling of any Python function as a step."""

import ast
import os
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Mapping
from contextlib import closing
from functools import reduce
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from pipec_model.graph.nodes import EXPRESSION_SUFFIX, variable_arguments
from pipec_model.graph.python_code import function_source
from pipec_model.values.conform import to_python
from pipec_model.values.data import describe
from pipec_model.values.types import JSON, Type
from pipec_runtime.channels.items import Items
from pipec_runtime.jobs.binding import Binding
from pipec_runtime.jobs.job import Job, StepError, Succeeded, Task
from pipec_runtime.jobs.results import Gathered
from pipec_runtime.stages.action import Action, RunResources, program_text
from pipec_runtime.stages.channel_task import MemberJob
from pipec_runtime.stages.python.modules import CodeFolder
from pipec_runtime.stages.python.process_state import surroundings


def python_action(task: Task, binding: Binding, resources: RunResources) -> Action:
    folder = resources.code_in(code_folder(task))
    reference = task.node.program.function if task.node.program else None
    function = None if reference else _in_place(task, folder)
    copiers = argument_copiers(task, binding.argument_types)

    def work(job: Job) -> Succeeded:
        nonlocal function
        arguments = {name: copiers[name](value) for name, value in binding.arguments(job.reads).items()}
        # Importing runs the user's code, which may print or fail like the rest of the step.
        function = function or _imported(str(reference), folder)
        if isinstance(job, MemberJob):
            return binding.finish(job.reads, _call_member(function, arguments, job, binding))
        return binding.finish(job.reads, call(function, arguments))

    return lambda job, _: surroundings.run(job, work)


def code_folder(task: Task) -> str:
    return os.path.normpath(os.path.join(task.place.folder, os.path.dirname(task.node.module)))


def written_at(task: Task) -> tuple[str, int]:
    """The file and line where a body that is written in place begins."""
    source = task.node.source
    if source and source.action_line:
        return os.path.normpath(os.path.join(task.place.folder, source.file)), source.action_line
    return f"<{task.node.id}>", 1


def argument_copiers(task: Task, types: Mapping[str, Type]) -> dict[str, Callable[[Any], Any]]:
    """For each argument, what makes the function's own copy of it."""
    return {name: to_python(types.get(name, JSON)) for name in _argument_names(task)}


def call(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """What the function returns. A coroutine is run, and a generator gives a list."""
    result = function(**arguments)
    if isinstance(result, GeneratorType):
        with closing(result):
            return Gathered("the generator").add_all(result)
    if isinstance(result, _ASYNCHRONOUS):
        import asyncio

        return asyncio.run(result if isinstance(result, CoroutineType) else _collect(result))
    return result


_ASYNCHRONOUS = (CoroutineType, AsyncGeneratorType)


async def _collect(items: AsyncIterator[Any]) -> list[Any]:
    gathered = Gathered("the generator")
    async for item in items:
        gathered.add_all([item])
    return gathered.items


def _call_member(function: Callable[..., Any], arguments: dict[str, Any], job: MemberJob, binding: Binding) -> Any:
    """A sender's result is the list of its items, which is kept only if `set` reads it."""
    iterators = {port: Items(inflow) for port, inflow in job.inflows.items()}
    arguments |= {name: iterators[port] for name, port in binding.channel_arguments.items()}
    sender = job.sender
    if sender is None or not binding.action_sends:
        result = call(function, arguments)
        return Gathered("the channel").add_all(result) if isinstance(result, Items) else result
    kept = Gathered("the channel")
    send = (lambda item: kept.add_all([sender.send(item)])) if binding.reads_output else sender.send
    result = function(**arguments)
    if isinstance(result, CoroutineType | AsyncIterable) and not isinstance(result, Iterable):
        import asyncio

        asyncio.run(_send_awaited(result, send))
    else:
        _send_each(result, send)
    return kept.items


async def _send_awaited(result: Any, send: Callable[[Any], object]) -> None:
    if isinstance(result, CoroutineType):
        result = await result
    if isinstance(result, AsyncIterable):
        async for item in result:
            send(item)
    else:
        _send_each(result, send)


def _send_each(items: Any, send: Callable[[Any], object]) -> None:
    if items is None:
        return
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise StepError("type_mismatch", f"it must yield its items or return a list of them, not {describe(items)}")
    try:
        for item in items:
            send(item)
    finally:
        # Its `finally` blocks belong to the step, and must not wait for the garbage collector.
        if isinstance(items, GeneratorType):
            items.close()


def _argument_names(task: Task) -> list[str]:
    keys = task.node.arguments.const | variable_arguments(task.node.arguments)
    return list(dict.fromkeys(key.removesuffix(EXPRESSION_SUFFIX) for key in keys))


def _in_place(task: Task, folder: CodeFolder) -> Callable[..., Any]:
    tree = function_source(program_text(task), _argument_names(task))
    file, line = written_at(task)
    ast.increment_lineno(tree, line - 1)
    names: dict[str, Any] = {"__name__": folder.package, "__builtins__": folder.builtins}
    exec(compile(tree, file, "exec", dont_inherit=True), names)
    function: Callable[..., Any] = names["step"]
    return function


def _imported(reference: str, folder: CodeFolder) -> Callable[..., Any]:
    module, _, name = reference.partition(":")
    loaded: Any = folder.load(module)
    function: Callable[..., Any] = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), loaded)
    if not callable(function):
        raise StepError("step_failed", f"the module `{module}` has no function `{name}`")
    return function
