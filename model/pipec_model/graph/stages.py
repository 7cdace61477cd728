"""The registered stages and what each takes and gives: the built-in ones, and those of installed packages."""

import re
import sys
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct

from pipec_model.observations import unrepeatable
from pipec_model.values.types import DIR, FILE, TEXT, Field, ListOf, Record, Type, required

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

SHELL = "ShellStage"
PYTHON = "PythonStage"
TEMPLATE = "JinjaStage"
FAIL = "FailStage"
EMPTY = "EmptyStage"
PLACEHOLDERS = "TemplateStage"
GLOB = "GlobStage"
COPY = "CopyStage"
SHEET = "SheetStage"
# Only a test's rewrite of a graph holds this one, which no source, graph or package can name.
MOCK = "(mock)"

# The stages that a source's own actions lower to, with the word for each. A `stage` statement cannot name these.
KEYWORDS = {SHELL: "shell", PYTHON: "python", TEMPLATE: "template", FAIL: "fail", EMPTY: ""}

# The variable that holds the path of a script's unnamed `File` or `Dir` output.
UNNAMED_FILE = "out"
SHEET_ARGUMENT = "sheet"
TEMPLATE_ARGUMENT = "template"
PLACEHOLDER = re.compile(r"\{([^\W\d]\w*)\}")
# Repeating one of these is harmless, whatever its task says.
WITHOUT_EFFECTS = frozenset({TEMPLATE, FAIL, EMPTY, PLACEHOLDERS, GLOB, SHEET})

ENTRY_POINT_GROUP = "pipec.stages"

Function = TypeVar("Function", bound=Callable[..., Any])


class StageSpec(Struct, frozen=True):
    """`open_arguments` lets it take arguments of any other name. With `outputs` None, any fields may come."""

    name: str
    doc: str
    arguments: dict[str, Field]
    open_arguments: bool
    outputs: dict[str, Type] | None
    version: str = "1"
    takes_program: bool = False


class StageUnavailable(Exception):
    """A package offers the stage, but it cannot be used."""


def stage(function: Function) -> Function:
    """Mark a function as a stage, for a package to offer in the entry-point group `pipec.stages`.

    Its annotations are its specification, and the entry point gives its name. It stays an ordinary function.
    """
    vars(function)[_MARK] = True
    return function


def row_type(type: Type) -> Record | None:
    """The record of each row, if a sheet can give this type."""
    whole = required(type)
    record = required(whole.element) if isinstance(whole, ListOf) else None
    return record if isinstance(record, Record) else None


def find_stage(name: str) -> StageSpec | None:
    """The stage of that name. A package's is imported now, and raises `StageUnavailable` if that fails."""
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    offered = load_stage(name)
    return offered[0] if offered else None


def stage_names() -> list[str]:
    """Every registered name, in order. No package is imported."""
    return sorted({*_BUILT_IN, *(entry.name for entry in _entry_points())})


def load_stage(name: str) -> tuple[StageSpec, Callable[..., Any]] | None:
    """The specification and function of an installed package's stage."""
    from pipec_model.graph.annotations import read_annotations

    entries = {entry.value: entry for entry in _entry_points() if entry.name == name}
    if not entries:
        return None
    if len(entries) > 1:
        raise StageUnavailable(f"several packages offer the stage `{name}`: {', '.join(sorted(entries))}")
    (entry,) = entries.values()
    try:
        function = entry.load()
        if not getattr(function, _MARK, False):
            raise TypeError("it is not marked with `@pipec.stage`")
        doc, arguments, open_arguments, outputs = read_annotations(function)
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}: {error}"
        raise StageUnavailable(f"the stage `{name}` cannot be loaded from `{entry.value}` ({cause})") from error
    return StageSpec(name, doc, arguments, open_arguments, outputs, entry.dist.version if entry.dist else ""), function


def _entry_points() -> "tuple[EntryPoint, ...]":
    unrepeatable()
    return _entry_points_on(tuple(sys.path))


@cache
def _entry_points_on(search_path: tuple[str, ...]) -> "tuple[EntryPoint, ...]":
    """Reading every package's metadata is slow, so it is done once for each search path."""
    from importlib.metadata import entry_points

    return tuple(entry_points(group=ENTRY_POINT_GROUP))


def _action(name: str, doc: str, outputs: dict[str, Type] | None) -> StageSpec:
    return StageSpec(name, doc, {}, True, outputs, takes_program=True)


_MARK = "__pipec_stage__"
_BUILT_IN = {
    spec.name: spec
    for spec in (
        _action(SHELL, "Runs a bash script.", None),
        _action(PYTHON, "Runs a Python body or function.", None),
        _action(TEMPLATE, "Renders a Jinja2 template.", {"value": TEXT}),
        _action(FAIL, "Fails with a message.", None),
        StageSpec(EMPTY, "Does nothing but what its `return` and `set` say.", {}, True, None),
        StageSpec(
            PLACEHOLDERS,
            "Fills each `{name}` in a text with the argument of that name.",
            {TEMPLATE_ARGUMENT: Field(TEXT, doc="The text to fill.")},
            True,
            {"value": TEXT},
        ),
        StageSpec(
            GLOB,
            "Lists the files in a folder that match a pattern, sorted.",
            {
                "dir": Field(DIR, doc="The folder to search."),
                "pattern": Field(TEXT, doc="Such as `*.csv`; `**` stands for any depth of folders."),
            },
            False,
            {"value": ListOf(FILE)},
        ),
        StageSpec(
            COPY,
            "Copies a file, and gives the copy.",
            {
                "source": Field(FILE, doc="The file to copy."),
                "to": Field(TEXT, doc="The copy's path, or a folder to put it in."),
            },
            False,
            {"value": FILE},
        ),
        StageSpec(
            SHEET,
            "Reads a CSV or TSV file as the task's result, which is a list of records.",
            {SHEET_ARGUMENT: Field(FILE, doc="The file to read.")},
            False,
            None,
        ),
    )
}
