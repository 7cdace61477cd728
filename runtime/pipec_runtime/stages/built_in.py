"""The functions of the built-in stages, whose specifications are in the model."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from pipec_model.graph import stages
from pipec_model.values.types import FILE, Type
from pipec_runtime.files.companions import declared
from pipec_runtime.files.copies import draft_beside, replace_with_copy
from pipec_runtime.files.patterns import matching_files
from pipec_runtime.jobs.job import StepError


def _fill(**arguments: Any) -> str:
    template: str = arguments.pop(stages.TEMPLATE_ARGUMENT)

    def text(placeholder: re.Match[str]) -> str:
        if placeholder[1] not in arguments:
            given = ", ".join(f"`{name}`" for name in arguments) or "none"
            raise StepError("step_failed", f"no argument fills `{placeholder[0]}`; the arguments are: {given}")
        value = arguments[placeholder[1]]
        return str(value) if isinstance(value, str | Path) else msgspec.json.encode(value, enc_hook=str).decode()

    return stages.PLACEHOLDER.sub(text, template)


def _glob(dir: Path, pattern: str) -> list[str]:
    if os.path.isabs(pattern):
        raise StepError("step_failed", f"the pattern {pattern!r} must be relative to `dir`")
    try:
        return matching_files(str(dir), pattern)
    except ValueError as error:
        raise StepError("step_failed", str(error)) from None


def _copy(source: Path, to: str, type: Type = FILE) -> Path:
    """`type` is the source's own, which may declare companions."""
    target = Path(to, source.name) if to.endswith(os.sep) or Path(to).is_dir() else Path(to)
    target.parent.mkdir(parents=True, exist_ok=True)
    # The file comes last, so whoever finds it finds its companions.
    olds, news = ([*declared(str(path), type), str(path)] for path in (source, target))
    for old, new in zip(olds, news, strict=True):
        replace_with_copy(old, new, draft_beside(new), os.stat(old))
    return target


BUILT_IN: dict[str, Callable[..., Any]] = {stages.PLACEHOLDERS: _fill, stages.GLOB: _glob, stages.COPY: _copy}
