"""A step's key, in named parts: what the step means, the code behind it, and all that it reads.

A run records only what the disk showed (`Digests`). The rest of a key is worked out from the graph and the step's row
when a later run asks for it, so a step that reads no file pays almost nothing.
"""

import hashlib
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from msgspec import Struct, json
from msgspec.structs import replace

from pipec_model.graph import stages
from pipec_model.graph.fingerprint import digest, meaning
from pipec_model.graph.nodes import ERROR, EXPRESSION_SUFFIX, OK, StageNode, variable_arguments
from pipec_model.values.conform import holds_paths, with_paths
from pipec_model.values.types import Channel, Record, Scalar, Type, parts
from pipec_runtime.files.companions import with_declared
from pipec_runtime.jobs.job import Reads
from pipec_runtime.plan import Plan

# These decide when a step runs and where its values go, but never what they are.
_NO_PART_OF_A_KEY = (
    *("id", "module", "consume", "expose", "next", "parallel", "alternatives", "placement"),
    *("retry", "timeout", "timeout.$", "idempotent", "always", "slots", "needs", "env", "cache", "temp"),
)

# The files among each value, as their path, name and digest.
FilesRead = dict[str, list[tuple[str, str, str]]]


class Digests(Struct, omit_defaults=True):
    """`Row.digests`. `made` holds the digest of each file in the step's result, and of its companions.

    Only a graph with `temp` steps needs their `sizes`, which outlive the files.
    """

    code: dict[str, str] = {}
    files: FilesRead = {}
    made: dict[str, str] = {}
    sizes: dict[str, int] = {}


class Key(Struct):
    """Each part is a digest. Those in a dict are under a label, `KIND.NAME`, which `changes` puts into words.

    A change to how a key is made orphans every cached result.
    """

    declaration: str
    program: str
    code: dict[str, str]
    values: dict[str, str]
    files: dict[str, list[tuple[str, str]]]

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.encode(self, order="sorted")).hexdigest()


class NodeKeys:
    """What the keys of one stage node have in common."""

    def __init__(self, plan: Plan, node: StageNode, prefix: tuple[str, ...] = ()) -> None:
        self.node = node
        self._prefix = prefix
        self._plan = plan
        resolve, state_types = plan.types.resolve, plan.state_types(node.module)
        self._binding = binding = plan.binding(node)
        self._read_types = {f"input.{name}": resolve(port.type) for name, port in node.inputs.items()}
        self._read_types |= {
            f"state.{name}": resolve(type)
            for name, type in state_types.items()
            if not binding.reads.isdisjoint((f"state.{name}", "state.*"))
        }
        self._constants = {f"constant.{name}": digest(value) for name, value in plan.constants_read(node).items()}
        self._last_digests: dict[str, tuple[Any, str]] = {}
        self._path_types = _with_paths(self._read_types)
        self._path_arguments = _with_paths(self._other_arguments())
        self._set_types = {name: resolve(state_types[name]) for name in node.sets}
        self.field_paths, self.set_paths = _with_paths(binding.result_types), _with_paths(self._set_types)
        self.touches_files = bool(self._path_types or self._path_arguments or self.field_paths or self.set_paths)

    def paths_read(self, reads: Reads, cwd: str) -> dict[str, list[str]]:
        """By label, with their declared companions. Raises `StepError` or `Mismatch` as the step would."""
        values = _named(reads)
        paths = {label: with_declared(values[label], type) for label, type in self._path_types.items()}
        arguments = self._binding.arguments(reads) if self._path_arguments else {}
        for name, type in self._path_arguments.items():
            written = with_declared(arguments.get(name), type)
            paths[f"argument.{name}"] = [os.path.normpath(os.path.join(cwd, path)) for path in written]
        return paths

    def files_given(self, reads: Reads) -> list[str]:
        """Each `File` among the step's inputs and state, with its declared companions."""
        values = _named(reads)
        paths = (path for label, type in self._path_types.items() for path in with_declared(values[label], type))
        return [path for path in dict.fromkeys(paths) if not os.path.isdir(path)]

    def with_files_given(self, reads: Reads, change: Callable[[str], str]) -> Reads:
        def changed(root: str, values: dict[str, Any]) -> dict[str, Any]:
            types = {name: self._path_types.get(f"{root}.{name}") for name in values}
            return values | {name: with_paths(values[name], type, change) for name, type in types.items() if type}

        return replace(reads, inputs=changed("input", reads.inputs), state=changed("state", reads.state))

    def key(self, reads: Reads, digests: Digests, *, as_written: bool = False) -> Key:
        """`as_written` keeps the order of ports and fields in it, as 0.1.0 did."""
        return Key(
            *(self.written_meaning if as_written else self.meaning),
            digests.code,
            {label: self._digest(label, value) for label, value in _named(reads).items()} | self._constants,
            {label: [(name, content) for _, name, content in files] for label, files in digests.files.items()},
        )

    def _digest(self, label: str, value: Any) -> str:
        """Less its paths. A value that the passes of a loop share is digested once."""
        last = self._last_digests.get(label)
        if last is None or last[0] is not value:
            type = self._path_types.get(label)
            last = value, digest(value if type is None else with_paths(value, type, lambda _: ""))
            self._last_digests[label] = last
        return last[1]

    @cached_property
    def meaning(self) -> tuple[str, str]:
        """Of the declaration, and of its program.

        All else that shapes the work, such as a placement's prefix, belongs in the first.
        """
        return self._meaning(as_written=False)

    @cached_property
    def written_meaning(self) -> tuple[str, str]:
        return self._meaning(as_written=True)

    def _meaning(self, as_written: bool) -> tuple[str, str]:
        node, ordered = self.node, list if as_written else sorted
        declared = meaning(node, as_written, without=(*_NO_PART_OF_A_KEY, "inputs", "outputs"))
        program = declared.pop("program", None)
        declared["inputs"] = ordered((name, port.type) for name, port in node.inputs.items())
        declared["outputs"] = {
            field: text if field.endswith(EXPRESSION_SUFFIX) else None
            for field, text in sorted(node.outputs.items())
            if field.endswith(EXPRESSION_SUFFIX) or (node.result is None and field not in (OK, ERROR))
        }
        declared["state"] = dict(ordered((name, str(type)) for name, type in self._set_types.items()))
        records = self._plan.graph.types
        declared["types"] = {
            name: meaning(records[name], as_written) for name in sorted(self._records()) if name in records
        }
        if self._prefix:
            declared["prefix"] = self._prefix
        return digest(sorted(declared.items())), digest(program)

    def _records(self) -> set[str]:
        tables = (self._read_types, self._binding.argument_types, self._binding.result_types, self._set_types)
        types = {type for table in tables for type in table.values()}
        return {part.name for type in types for part in parts(type) if isinstance(part, Record | Scalar)}

    def _other_arguments(self) -> dict[str, Type]:
        """The types of the arguments, but for inputs whose files count already."""
        types = dict(self._binding.argument_types)
        with suppress(stages.StageUnavailable):
            if spec := stages.find_stage(self.node.stage):
                types |= {name: field.type for name, field in spec.arguments.items()}
        sources = variable_arguments(self.node.arguments)
        return {name: type for name, type in types.items() if f"input.{sources.get(name)}" not in self._path_types}


def _with_paths(types: Mapping[str, Type]) -> dict[str, Type]:
    """A channel's items are not among a step's values."""
    return {name: type for name, type in types.items() if holds_paths(type) and not isinstance(type, Channel)}


def _named(reads: Reads) -> dict[str, Any]:
    return {f"input.{name}": value for name, value in reads.inputs.items()} | reads.shared()
