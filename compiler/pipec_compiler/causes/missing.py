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
from pipec_grammar.diagnostic import Diagnostic, Fix
from pipec_grammar.edits.declarations import declaring, importing
from pipec_grammar.parser.parse import ParseError, decode, parse_file
from pipec_model.values.codes import UNKNOWN_NAME
from pipec_model.values.types import UNKNOWN_TYPE

# A project's folder may also hold its data, so the search for sources stops early.
_MOST_ENTRIES, _MOST_FOLDERS, _MOST_SOURCES, _MOST_NAMES = 2000, 20, 100, 10


def with_declaring_fixes(
    module: ir.Module, diagnostics: list[Diagnostic], load: Callable[[Path], bytes]
) -> list[Diagnostic]:
    nearby = _NearbySources(module, load)
    missing = [
        x for x in diagnostics if x.unknown and x.span.text == x.unknown.name and x.span.text not in module.names
    ]
    mended = {each: _with_fixes(each, module, nearby) for each in missing[:_MOST_NAMES]}
    return [mended.get(each, each) for each in diagnostics]


def _with_fixes(found: Diagnostic, module: ir.Module, nearby: "_NearbySources") -> Diagnostic:
    name, tree = found.span.text, module.tree
    if found.span.source is not tree.source:
        return found
    fixes = list(found.fixes)
    if path := nearby.declaring(name, _importable(found)):
        fixes.insert(0, Fix(f"Import `{name}` from `{path}`", tuple(importing(tree, name, path))))
        found = replace(found, help=f'`{path}` declares it: add `import {name} from "{path}"`')
    if found.code is UNKNOWN_NODE and (text := task_stub(name, found.span, module)):
        if not fixes:
            found = replace(found, help=f"declare it, as in `{text.partition(' {')[0]} {{ … }}`, or import it")
        fixes.append(Fix(f"Declare the task `{name}`", tuple(declaring(tree, text, found.span))))
    return replace(found, fix=fixes[0], other_fixes=tuple(fixes[1:])) if fixes else found


def _importable(found: Diagnostic) -> tuple[type, ...]:
    """The kinds of declaration that could stand where the name does."""
    before = found.span.source.line(found.span.line)[: found.span.source.position(found.span.start)[1] - 1].split()
    if found.code is UNKNOWN_TYPE:
        return syntax.Record, syntax.ChoiceType, syntax.FileType
    if found.code is UNKNOWN_NODE or before[-1:] in (["call"], ["run"]):
        return syntax.Task, syntax.Switch, syntax.Loop, syntax.Pipeline
    return (syntax.Let,) if found.code is UNKNOWN_NAME and not "".join(before).endswith(".") else ()


class _NearbySources:
    """What the file imports, and the sources in its folder and in the folders directly under that."""

    def __init__(self, module: ir.Module, load: Callable[[Path], bytes]) -> None:
        self._module, self._load = module, load

    def declaring(self, name: str, kinds: tuple[type, ...]) -> str | None:
        """The path for an import of that name."""
        for file in self._files if kinds else ():
            with suppress(OSError, ParseError):
                source = decode(str(file), self._load(file))
                if not re.search(rf"\b{re.escape(name)}\b", source.text):
                    continue
                written = parse_file(source).declarations
                imported = [identity(file.parent / x.path.value) for x in written if isinstance(x, syntax.Import)]
                names = (each.name.text for each in written if isinstance(each, kinds) and hasattr(each, "name"))
                if name in names and identity(self._module.file) not in imported:
                    return Path(os.path.relpath(file, self._module.file.parent)).as_posix()
        return None

    @cached_property
    def _files(self) -> list[Path]:
        entries = _entries(self._module.file.parent)
        folders = list(islice((each for each in entries if os.path.isdir(each)), _MOST_FOLDERS))
        entries += [each for folder in folders for each in _entries(folder)]
        files = [each.file for each in self._module.with_imports()]
        files += [each for each in entries if each.suffix == ".pipe" and os.path.isfile(each)]
        return [each for each in dict.fromkeys(files) if each != self._module.file][:_MOST_SOURCES]


def _entries(folder: Path) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        return sorted(Path(each) for each in islice(entries, _MOST_ENTRIES) if not each.name.startswith("."))
    return []
