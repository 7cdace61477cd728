"""Fixes for a name that the file does not declare: import it from a file nearby, or declare a task."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.causes.task_stub import task_stub
from pipec_compiler.check.paths import identity
from pipec_compiler.topology.references import UNKNOWN_NODE
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Code, Diagnostic, Fix, Unknown
from pipec_grammar.edits.declarations import declaring, importing
from pipec_grammar.parser.parse import ParseError, decode, parse_file
from pipec_grammar.source import Span
from pipec_model.observations import unrepeatable
from pipec_model.values.codes import UNKNOWN_NAME
from pipec_model.values.types import UNKNOWN_TYPE

# A project's folder may also hold its data, so the search for sources stops early.
_MOST_ENTRIES, _MOST_FOLDERS, _MOST_SOURCES, _MOST_NAMES = 2000, 20, 100, 10
_LARGEST_SOURCE = 200_000


def with_declaring_fixes(module: ir.Module, diagnostics: list[Diagnostic], nearby: "NearbySources") -> list[Diagnostic]:
    return [_with_fixes(each, each.unknown, module, nearby) if each.unknown else each for each in diagnostics]


def _with_fixes(found: Diagnostic, unknown: Unknown, module: ir.Module, nearby: "NearbySources") -> Diagnostic:
    name, tree, fixes = unknown.name, module.tree, list(found.fixes)
    if path := nearby.declaring(found):
        fixes.insert(0, Fix(f"Import `{name}` from `{path}`", tuple(importing(tree, name, path))))
        found = replace(found, help=f'`{path}` declares it: add `import {name} from "{path}"`')
    if found.code is UNKNOWN_NODE and name not in module.names and (text := task_stub(name, unknown.span, module)):
        if not fixes:
            found = replace(found, help=f"declare it, as in `{text.partition(' {')[0]} {{ … }}`, or import it")
        fixes.append(Fix(f"Declare the task `{name}`", tuple(declaring(tree, text, unknown.span))))
    return replace(found, fix=fixes[0], other_fixes=tuple(fixes[1:])) if fixes else found


def _importable(code: Code, use: Span) -> tuple[type, ...]:
    """The kinds of declaration that could stand where the name does."""
    before = use.source.text[max(use.start - 80, 0) : use.start].rstrip()
    if code is UNKNOWN_TYPE:
        return syntax.Record, syntax.ChoiceType, syntax.FileType
    if code is UNKNOWN_NODE or before.split()[-1:] in (["call"], ["run"]):
        return syntax.Task, syntax.Switch, syntax.Loop, syntax.Pipeline
    return (syntax.Let,) if code is UNKNOWN_NAME and not before.endswith(".") else ()


class NearbySources:
    """What the file imports, and the sources in its folder and in the folders directly under that."""

    def __init__(self, module: ir.Module, load: Callable[[Path], bytes]) -> None:
        self._module, self._load = module, load
        self._paths: dict[tuple[str, tuple[type, ...]], str | None] = {}

    def declaring(self, found: Diagnostic) -> str | None:
        """The path from which the name that a message misses can be imported."""
        unknown, module = found.unknown, self._module
        if not unknown or unknown.name in module.names or unknown.span.source is not module.tree.source:
            return None
        if unknown.name == "Main":
            # Most files have one, and it is not the one that is meant.
            return None
        wanted = unknown.name, _importable(found.code, unknown.span)
        if wanted not in self._paths and wanted[1] and len(self._paths) < _MOST_NAMES:
            self._paths[wanted] = self._search(*wanted)
        return self._paths.get(wanted) if unknown.span.text == unknown.name else None

    def _search(self, name: str, kinds: tuple[type, ...]) -> str | None:
        for file in self._files:
            with suppress(OSError, ParseError):
                source = decode(str(file), self._load(file))
                if len(source.text) > _LARGEST_SOURCE or not re.search(rf"\b{re.escape(name)}\b", source.text):
                    continue
                written = parse_file(source).declarations
                imported = [identity(file.parent / x.path.value) for x in written if isinstance(x, syntax.Import)]
                names = (each.name.text for each in written if isinstance(each, kinds) and hasattr(each, "name"))
                if name in names and identity(self._module.file) not in imported:
                    return Path(os.path.relpath(file, self._module.file.parent)).as_posix()
        return None

    @cached_property
    def _files(self) -> list[Path]:
        unrepeatable()
        entries = _entries(self._module.file.parent)
        folders = list(islice((each for each in entries if os.path.isdir(each)), _MOST_FOLDERS))
        entries += [each for folder in folders for each in _entries(folder)]
        files = [each.file for each in self._module.with_imports()]
        files += [each for each in entries if each.suffix == ".pipe" and _is_small_file(each)]
        return [each for each in dict.fromkeys(files) if each != self._module.file][:_MOST_SOURCES]


def _is_small_file(path: Path) -> bool:
    with suppress(OSError):
        return path.is_file() and path.stat().st_size <= _LARGEST_SOURCE
    return False


def _entries(folder: Path) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        return sorted(Path(each) for each in islice(entries, _MOST_ENTRIES) if not each.name.startswith("."))
    return []
