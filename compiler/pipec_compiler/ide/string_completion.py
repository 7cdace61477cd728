"""Completion inside the strings that name something: a file, a Python function, a step, a time zone or a failure."""

import os
from pathlib import Path
from typing import get_args

from pipec_compiler import ir
from pipec_compiler.check import paths
from pipec_compiler.check.step_ids import has_key, innermost_loops
from pipec_compiler.ide.completion_items import Offer
from pipec_compiler.ide.cursor import Cursor
from pipec_compiler.ide.drafts import DraftWorkspace
from pipec_compiler.ide.test_references import follow
from pipec_compiler.ir.members import members_of
from pipec_model.errors import StepErrorCode
from pipec_model.schedules import zone_names


def in_name(workspace: DraftWorkspace, module: ir.Module, cursor: Cursor, typed: str) -> list[Offer] | None:
    """`typed` is the string up to the cursor. None if this string names nothing."""
    match cursor.keyword, cursor.statement or cursor.words:
        case "import", [*_, "from"]:
            return _files(module.file, typed, (".pipe", ".json"))
        case "task", ["python", "from"]:
            return _python(workspace, module.file.parent, typed)
        case "task", [*_, "from"] | ["env", "conda"]:
            return _files(module.file, typed, ("",))
        case "task", ["retry", *_]:
            return [Offer(code, "keyword", replaces=len(typed)) for code in get_args(StepErrorCode)]
        case "on", [*_, "zone"]:
            return [Offer(zone, "keyword", replaces=len(typed)) for zone in sorted(zone_names())]
        case "test", [*_, "steps", "["] | [*_, "error", ".", "step", "==" | "!="]:
            return steps(module.names.get(cursor.subject), typed)
    return None


def steps(subject: ir.Named | None, typed: str) -> list[Offer]:
    """The next part of a step's id. A loop also comes with a pass, which leads to its body."""
    start, _, begun = typed.rpartition("/")
    path = list(follow(f"{start}/_", subject))
    if not path:
        return []
    owner = path[-1][0]
    loop = path[-2][1]["name"] if path[1:] and path[-2][0] is owner else None
    nodes: dict[str, object] = {**(owner.nodes if isinstance(owner, ir.Pipeline) else {}), **members_of(owner)}
    around, offers = innermost_loops(owner), []
    for name in (name for name in nodes if around.get(name) == loop):
        offers.append(Offer(name, "node", replaces=len(begun)))
        if isinstance(nodes[name], ir.For | ir.Loop):
            offers.append(Offer(f"{name}[{'KEY' if has_key(nodes[name]) else 0}]/", "node", replaces=len(begun)))
    return offers


def _files(source: Path, typed: str, endings: tuple[str, ...]) -> list[Offer]:
    start, slash, begun = typed.rpartition("/")
    folder = paths.beside(source, start + slash)
    return [
        Offer(name, "file", replaces=len(begun))
        for name in _entries(folder)
        if name.endswith(("/", *endings)) and folder / name != source
    ]


def _python(workspace: DraftWorkspace, folder: Path, typed: str) -> list[Offer]:
    """The modules beside the source, or after the colon the functions of any module."""
    name, colon, begun = typed.partition(":")
    *packages, last = name.split(".")
    if not all(part.isidentifier() for part in (*packages, *([last] if colon else []))):
        return []
    if not colon:
        files = (each for each in _entries(folder.joinpath(*packages)) if each.endswith((".py", "/")))
        found = (each.removesuffix(".py").removesuffix("/") for each in files)
        return [Offer(each, "file", replaces=len(last)) for each in found if each.isidentifier() and each[0] != "_"]
    module = workspace.python.find(name, folder)
    return [Offer(each, "function", replaces=len(begun)) for each in (module.defined if module else ())]


def _entries(folder: Path) -> list[str]:
    """A folder's name ends with a slash."""
    try:
        with os.scandir(folder) as entries:
            names = sorted(each.name + "/" * each.is_dir() for each in entries)
    except (OSError, ValueError):
        return []
    return [name for name in names if name.isprintable() and not name.startswith((".", "__pycache__"))]
