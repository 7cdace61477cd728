"""How two keys differ, in a user's words."""

from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any

from pipec_model.graph import stages
from pipec_model.graph.nodes import StageNode
from pipec_runtime.cache.key import FilesRead, Key

_MOST_NAMED = 3
_LABELS = {
    "input": "the input `{}`",
    "argument": "the argument `{}`",
    "constant": "the constant `{}`",
    "module": "the module {}",
    "env": "its {} environment",
    "stage": "the version of the stage `{}`",
}
_PROGRAMS = {stages.SHELL: "script", stages.PYTHON: "Python code", stages.TEMPLATE: "template"}


def what_changed(old_node: StageNode, old: Key, node: StageNode, new: Key, files: FilesRead) -> str:
    changes = []
    if old.declaration != new.declaration:
        place = f" ({node.source.file}:{node.source.line})" if node.source else ""
        placement = node.placement or old_node.placement
        prefix = f"the prefix of `@{placement}`, " if placement and node.stage == stages.SHELL else ""
        changes.append(f"its declaration{place}, {prefix}or a type in it, changed")
    if old.program != new.program:
        changes.append(_program_change(old_node, node))
    values = list(_differing(old.values, new.values))
    changes += (f"{_in_words(label)} changed" for label in (*_differing(old.code, new.code), *values))
    for label in _differing(old.files, new.files):
        if label not in values:
            changes += _file_changes(_in_words(label), old.files.get(label, []), files.get(label, []))
    more = f"; and {len(changes) - _MOST_NAMED:,} more" if len(changes) > _MOST_NAMED else ""
    return "; ".join(changes[:_MOST_NAMED]) + more


def _in_words(label: str) -> str:
    kind, _, name = label.partition(".")
    return _LABELS[kind].format(name) if kind in _LABELS else f"`{label}`"


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    return (label for label in {**new, **old} if old.get(label) != new.get(label))


def _file_changes(label: str, old: list[tuple[str, str]], new: list[tuple[str, str, str]]) -> Iterator[str]:
    if len(old) != len(new):
        yield f"{label} changed"
        return
    for (old_name, old_digest), (_, name, digest) in zip(old, new, strict=True):
        if old_name != name:
            yield f"{label} is now {name}, not {old_name}"
        elif old_digest != digest:
            yield f"the content of {name or 'the folder'} ({label}) changed"


def _program_change(old: StageNode, new: StageNode) -> str:
    old_lines, lines = (((node.program and node.program.text) or "").split("\n") for node in (old, new))
    same = next((number for number, pair in enumerate(zip_longest(old_lines, lines)) if pair[0] != pair[1]), 0)
    offset, what, source = min(same, len(lines) - 1), _PROGRAMS.get(new.stage, "action"), new.source
    if source is None or source.action_line is None:
        return f"line {offset + 1} of its {what} changed"
    file, first = (source.action_file, 1) if source.action_file else (source.file, source.action_line)
    return f"its {what} changed at {file}:{first + offset}"
