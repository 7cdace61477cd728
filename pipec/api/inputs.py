"""Reading a run's inputs from text and files, by their declared types. The run itself checks what is read."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from pipec.project import invalid, refusing
from pipec_grammar.source import Source
from pipec_model.graph.nodes import Graph
from pipec_model.graph.typing import GraphTypes
from pipec_model.values.conform import Mismatch, read_typed
from pipec_model.values.types import ListOf, Scalar, Type, required

MAX_INPUTS_BYTES = 256 * 2**20


def read_inputs(graph: Graph, assignments: Iterable[str], file: Path | None) -> dict[str, Any]:
    """The inputs in `file`, overridden by those given as `NAME=VALUE`."""
    types = GraphTypes(graph.types)
    # For the connections that `--only` cuts off.
    ports = {f"{node.id}.{name}": port for node in graph.nodes for name, port in node.inputs.items()}
    declared = {name: types.resolve(port.type) for name, port in (ports | graph.inputs).items()}
    texts: dict[str, list[str]] = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise invalid(f"an input is given as NAME=VALUE, and `{assignment}` has no `=`")
        texts.setdefault(name, []).append(text)
    inputs = _read_file(file, declared) if file else {}
    for name, given in texts.items():
        try:
            inputs[name] = read_texts(given, declared[name]) if name in declared else given
        except Mismatch as mismatch:
            raise invalid(f"input `{name}`: {mismatch}") from None
    return inputs


def read_texts(texts: Sequence[str], type: Type) -> Any:
    """The value that was typed as one text, or for a list of scalars as one for each element."""
    whole = required(type)
    is_json = len(texts) == 1 and (texts[0].lstrip().startswith("[") or (texts[0] == "null" and whole != type))
    if isinstance(whole, ListOf) and isinstance(required(whole.element), Scalar) and not is_json:
        return [read_typed(text, whole.element) for text in texts]
    if len(texts) > 1:
        raise Mismatch(f"it is given {len(texts)} times, but only a list of scalars may be, and it is `{type}`")
    return read_typed(texts[0], type)


def _read_file(path: Path, declared: Mapping[str, Type]) -> dict[str, Any]:
    with refusing(f"read {path}"):
        if path.stat().st_size > MAX_INPUTS_BYTES:
            raise invalid(f"{path} is larger than {MAX_INPUTS_BYTES >> 20} MiB; pass large data as a `File`")
        try:
            inputs = _parse(path.read_text(encoding="utf-8-sig"), path.suffix.lower(), declared)
        except RecursionError:
            raise invalid(f"cannot read {path}: it is nested too deeply") from None
        except ValueError as error:
            raise invalid(f"cannot read {path}: {error}") from None
    if not isinstance(inputs, dict):
        raise invalid(f"{path} must map the names of inputs to their values")
    return inputs


def _parse(text: str, suffix: str, declared: Mapping[str, Type]) -> Any:
    if suffix == ".toml":
        # This turns dates and times, which pipec has no type for, into text.
        return msgspec.to_builtins(msgspec.toml.decode(text))
    if suffix in (".yaml", ".yml"):
        from pipec.api.yaml_inputs import read_yaml

        return read_yaml(text, declared)
    return _parse_json(text)


def _parse_json(text: str) -> Any:
    from pipec_model.graph.document import not_json

    if not text.strip():
        raise ValueError("it is empty; for no inputs, write `{}`")
    try:
        return msgspec.json.decode(text)
    except msgspec.ValidationError:
        # A number that is out of range is named by its key.
        raise
    except msgspec.DecodeError as error:
        found = not_json(str(error), Source("", text))
        line, column = found.span.source.position(found.span.start)
        raise ValueError(f"{found.message} (line {line}, column {column})") from None
