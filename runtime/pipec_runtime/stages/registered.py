"""The `stage` action: the built-in stages, and the calling of any stage by its specification."""

import glob
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from pipec_model.graph import stages
from pipec_runtime.binding import Binding
from pipec_runtime.job import Job, StepError, Succeeded, Task
from pipec_runtime.results import Fields, OutputPorts, checker, fields_of
from pipec_runtime.stages.action import Action, Workshop
from pipec_runtime.stages.python import argument_copiers, call

_PLACEHOLDER = re.compile(r"\{([^\W\d]\w*)\}")


def registered_action(task: Task, binding: Binding, workshop: Workshop) -> Action:
    spec, function = _find(task.node.stage)
    declared = {name: field.type for name, field in spec.arguments.items()}
    checks = {name: checker(type, f"the argument `{name}`") for name, type in declared.items()}
    copiers = argument_copiers(task, binding.argument_types | declared)
    ports = None if spec.outputs is None else OutputPorts(spec.outputs)

    def work(job: Job) -> Succeeded:
        arguments = {
            name: copiers[name](checks[name](value) if name in checks else value)
            for name, value in binding.arguments(job.reads).items()
        }
        result = call(function, arguments)
        fields = fields_of(result)
        outputs = Fields(ports.take(fields)) if ports else Fields(dict(fields), open=fields is result)
        return binding.finish(job.reads, outputs)

    return lambda job, _: workshop.surroundings.run(job, work)


def _find(name: str) -> tuple[stages.StageSpec, Callable[..., Any]]:
    try:
        spec = stages.find_stage(name)
        found = (spec, _BUILT_IN[name]) if spec and name in _BUILT_IN else stages.load_stage(name)
    except stages.StageUnavailable as error:
        raise StepError("step_failed", error.message) from None
    if found is None:
        raise StepError("step_failed", f"no installed package offers the stage `{name}`")
    return found


def _fill(**arguments: Any) -> str:
    template: str = arguments.pop("template")

    def text(placeholder: re.Match[str]) -> str:
        if placeholder[1] not in arguments:
            given = ", ".join(f"`{name}`" for name in arguments) or "none"
            raise StepError("step_failed", f"no argument fills `{placeholder[0]}`; the arguments are: {given}")
        value = arguments[placeholder[1]]
        return str(value) if isinstance(value, str | Path) else msgspec.json.encode(value, enc_hook=str).decode()

    return _PLACEHOLDER.sub(text, template)


def _glob(dir: Path, pattern: str) -> list[str]:
    if os.path.isabs(pattern):
        raise StepError("step_failed", f"the pattern {pattern!r} must be relative to `dir`")
    matches = {os.path.normpath(dir / name) for name in glob.iglob(pattern, root_dir=dir, recursive=True)}
    return sorted(filter(os.path.isfile, matches))


def _copy(source: Path, to: str) -> Path:
    target = Path(to, source.name) if to.endswith(os.sep) or Path(to).is_dir() else Path(to)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".pipec-") as beside:
        os.replace(shutil.copy(source, beside), target)
    return target


_BUILT_IN: dict[str, Callable[..., Any]] = {stages.PLACEHOLDERS: _fill, stages.GLOB: _glob, stages.COPY: _copy}
