"""Reading a run's inputs from text and files, by their declared types. The run itself checks what is read."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from pipec import filesystem
from pipec.filesystem import invalid
from pipec.project import Project
from pipec_model.graph.nodes import Graph
from pipec_model.graph.stages import row_type
from pipec_model.graph.type_names import GraphTypes
from pipec_model.values.conform import Mismatch
from pipec_model.values.data import check_containers
from pipec_model.values.types import TEXT, ListOf, MapOf, Nullable, Record, Type, required
from pipec_runtime.files.confinement import Confinement
from pipec_runtime.inputs.sheets import SHEET_SUFFIXES, Warn
from pipec_runtime.inputs.text import read_text
from pipec_runtime.inputs.values import InputReader, log_warning, name_meant


def prepare_inputs(
    project: Project,
    graph: Graph,
    inputs: Mapping[str, Any],
    warn: Warn = log_warning,
    confinement: Confinement | None = None,
) -> dict[str, Any]:
    """The inputs as their author means them, with their sheets read."""

    def spool() -> Path:
        with project.store() as store:
            return store.work_folder() / "uploads"

    return InputReader(warn, confinement, None if confinement else spool).read_all(inputs, _declared(graph))


def read_inputs(graph: Graph, assignments: Iterable[str], file: Path | None, warn: Warn) -> dict[str, Any]:
    """The inputs in `file`, overridden by those given as `NAME=VALUE`."""
    declared = _declared(graph)
    texts: dict[str, list[str]] = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise invalid(
                f"an input is given as NAME=VALUE, and `{assignment}` has no `=`; a file of them goes with --inputs"
            )
        texts.setdefault(name_meant(name, declared), []).append(text)
    in_file = _read_file(file, declared) if file else {}
    if file and not in_file:
        warn(f"{file} holds no inputs")
    inputs = {key: value for key, value in in_file.items() if name_meant(key, declared) not in texts}
    for name, given in texts.items():
        try:
            inputs[name] = read_texts(given, declared[name]) if name in declared else given
        except Mismatch as mismatch:
            raise invalid(f"input `{name}`: {mismatch}") from None
        if given == ["null"] and declared.get(name) == Nullable(TEXT):
            warn(f'input `{name}` is the word "null"; for no value, leave it out, or give null in an --inputs file')
    return inputs


def read_texts(texts: Sequence[str], type: Type) -> Any:
    """The value that was typed as one text, or for a list of scalars as one for each element."""
    whole, first = required(type), texts[0]
    if len(texts) == 1 and first == "null" and whole not in (type, TEXT) and not os.path.exists(first):
        return None
    if isinstance(whole, ListOf) and not (len(texts) == 1 and first.lstrip().startswith("[")):
        if not isinstance(required(whole.element), ListOf | MapOf | Record):
            return [read_text(text, whole.element) for text in texts]
        if len(texts) == 1 and row_type(whole):
            return first
    if len(texts) > 1:
        raise Mismatch(f"it is given {len(texts)} times, but only a list of scalars may be, and it is `{type}`")
    return read_text(first, type)


def _declared(graph: Graph) -> dict[str, Type]:
    types = GraphTypes(graph.types)
    # For the connections that `--only` cuts off.
    ports = {f"{node.id}.{name}": port for node in graph.nodes for name, port in node.inputs.items()}
    return {name: types.resolve(port.type) for name, port in (ports | graph.inputs).items()}


def _read_file(path: Path, declared: Mapping[str, Type]) -> dict[str, Any]:
    try:
        inputs = _parse(filesystem.read_text(path), path.suffix.lower(), declared)
    except RecursionError:
        raise invalid(f"cannot read {path}: it is nested too deeply") from None
    except MemoryError:
        raise invalid(f"cannot read {path}: its values do not fit in memory; pass large data as a `File`") from None
    except ValueError as error:
        raise invalid(f"cannot read {path}: {error}") from None
    if not isinstance(inputs, dict):
        raise invalid(f"{path} must map the names of inputs to their values")
    return inputs


def _parse(text: str, suffix: str, declared: Mapping[str, Type]) -> Any:
    check_containers(text)
    if suffix == ".toml":
        # This turns dates and times into text, which is how a `Time` is written too.
        return msgspec.to_builtins(msgspec.toml.decode(text))
    if suffix in (".yaml", ".yml"):
        from pipec.api.yaml_inputs import read_yaml

        return read_yaml(text, declared)
    if not text.strip():
        raise ValueError("it is empty; for no inputs, write `{}`")
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        advice = "it ends too early" if error.pos == len(text) else "JSON has no comments or trailing commas"
        if suffix in SHEET_SUFFIXES:
            advice = "give a sheet as one input, with `-i NAME=FILE`"
        elif suffix != ".json":
            advice = "a file is read as JSON unless its name ends in .toml, .yaml or .yml"
        raise ValueError(
            f"it is not valid JSON: {error.msg} (line {error.lineno}, column {error.colno}); {advice}"
        ) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(entries := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key `{key}` is given more than once in one object")
    return entries
