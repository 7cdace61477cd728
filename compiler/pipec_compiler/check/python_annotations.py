"""Whether the annotations of a `python from` function agree with its task's types.

They are read from the module's text. A name whose meaning that text does not show, such as a class of another module,
agrees with every type.
"""

import ast
from collections.abc import Iterable, Iterator

from msgspec import Struct

from pipec_compiler import ir
from pipec_compiler.check.python_modules import Function, PythonModule, parsing_python
from pipec_grammar.diagnostic import Code, Diagnostic
from pipec_grammar.source import Span
from pipec_model.graph.nodes import VALUE
from pipec_model.values.types import (
    BOOL,
    DURATION,
    FLOAT,
    INT,
    TEXT,
    TIME,
    Channel,
    ListOf,
    MapOf,
    Nullable,
    Record,
    Type,
    is_path,
    is_text,
    required,
)

ANNOTATION_MISMATCH = Code("S0016", "python.annotation_mismatch", "warning")

_KINDS = {
    "builtins": {"int": "int", "float": "float", "bool": "bool", "str": "str", "list": "list", "dict": "dict"},
    "pathlib": dict.fromkeys(("Path", "PurePath", "PosixPath"), "Path"),
    "os": {"PathLike": "Path"},
    "datetime": {"datetime": "datetime", "timedelta": "timedelta"},
    **dict.fromkeys(
        ("typing", "collections.abc"),
        {"List": "list", "Sequence": "Sequence", "Dict": "dict", "Mapping": "dict", "TypedDict": "dict"}
        | dict.fromkeys(("Iterable", "AsyncIterable"), "Iterable")
        | dict.fromkeys(("Iterator", "Generator", "AsyncIterator", "AsyncGenerator"), "Iterator"),
    ),
}
_MANY = ("list", "Sequence", "Iterable", "Iterator")
# What Python gets for each type, and the other annotations that describe such a value.
_ARRIVES: dict[Type, tuple[str, ...]] = {
    INT: ("int", "float"),
    FLOAT: ("float",),
    BOOL: ("bool", "int", "float"),
    TEXT: ("str", "Sequence", "Iterable"),
    TIME: ("datetime",),
    DURATION: ("timedelta",),
}
# What a result of each type can be made from.
_LEAVES: dict[Type, tuple[str, ...]] = {
    INT: ("int",),
    FLOAT: ("float", "int"),
    BOOL: ("bool",),
    TEXT: ("str", "Path", "datetime", "timedelta", "Sequence", "Iterable"),
    TIME: ("datetime", "str"),
    DURATION: ("timedelta", "str"),
}


class _Option(Struct):
    """One member of a union. Its `kind` is empty if nothing is known. `element` is a list's, or a dict's values'."""

    kind: str
    element: ast.expr | None = None


def check_annotations(
    function: Function, module: PythonModule, arguments: Iterable[ir.Argument], task: ir.Task, reference: Span
) -> Iterator[Diagnostic]:
    reader, signature = _Reader(module), function.args
    defaults = dict(zip(reversed(signature.args), reversed(signature.defaults), strict=False))
    defaults |= {each: x for each, x in zip(signature.kwonlyargs, signature.kw_defaults, strict=True) if x}
    parameters = {each.arg: each for each in (*signature.args, *signature.kwonlyargs)}
    place = f"on line {function.lineno} of {module.path.name}"
    for argument in arguments:
        if (parameter := parameters.get(argument.name)) is None or parameter.annotation is None:
            continue
        default = defaults.get(parameter)
        type = required(argument.type) if isinstance(default, ast.Constant) and default.value is None else argument.type
        if not reader.takes(parameter.annotation, type):
            written = ast.unparse(parameter.annotation)
            message = f"`{function.name}` takes `{argument.name}` as `{written}`, but is given `{argument.type}`"
            help = f"Python gets that as `{_in_python(type)}`: change the type here, or the annotation {place}"
            yield ANNOTATION_MISMATCH.at(argument.span, message, help=help)
    is_reshaped = any(each.keyword.text in ("return", "send") for each in task.written.statements)
    if function.returns and not is_reshaped and (port := reader.unmet(function.returns, task)):
        wanted = f"is `{port.type}`" if task.unnamed else f"needs `{port.name}: {port.type}`"
        message = f"`{function.name}` returns `{ast.unparse(function.returns)}`, but the task's result {wanted}"
        help = f"change the task's result, reshape it with `return`, or change the annotation {place}"
        yield ANNOTATION_MISMATCH.at(port.span if task.frame is None else reference, message, help=help)


class _Reader:
    def __init__(self, module: PythonModule) -> None:
        self._module = module

    def takes(self, annotation: ast.expr | None, type: Type) -> bool:
        """Whether it describes every value that a parameter of this type brings."""
        options = self._options(annotation)
        kinds = {each.kind for each in options}
        if "" in kinds:
            return True
        match type:
            case Nullable(inner):
                return "None" in kinds and self.takes(annotation, inner)
            case Channel(_, element):
                return any(x.kind in ("Iterator", "Iterable") and self.takes(x.element, element) for x in options)
            case ListOf(element):
                return any(x.kind in _MANY[:3] and self.takes(x.element, element) for x in options)
            case MapOf(element):
                return "Iterable" in kinds or any(x.kind == "dict" and self.takes(x.element, element) for x in options)
            case Record():
                return not kinds.isdisjoint(("dict", "Iterable"))
        accepted = ("Path",) if is_path(type) else _ARRIVES.get(TEXT if is_text(type) else type)
        return accepted is None or not kinds.isdisjoint(accepted)

    def gives(self, annotation: ast.expr | None, type: Type) -> bool:
        """Whether some value that it describes could be of this type."""
        return any(self._gives(option, type) for option in self._options(annotation))

    def unmet(self, annotation: ast.expr, task: ir.Task) -> ir.Port | None:
        """An output that no result with this annotation can fill."""
        if not task.unnamed and any(each.kind in ("", "dict", "class") for each in self._options(annotation)):
            return None
        for name, port in task.outputs.items():
            is_optional = port.has_default or isinstance(port.type, Nullable)
            takes_whole = task.unnamed or name == VALUE or isinstance(port.type, Channel)
            if not (self.gives(annotation, port.type) if takes_whole else is_optional):
                return port
        return None

    def _gives(self, option: _Option, type: Type) -> bool:
        match type:
            case _ if not option.kind:
                return True
            case Nullable(inner):
                return option.kind == "None" or self._gives(option, inner)
            case Channel() if option.kind == "None":
                return True
            case ListOf(element) | Channel(_, element):
                return option.kind in _MANY and self.gives(option.element, element)
            case MapOf(element):
                return option.kind == "class" or (option.kind == "dict" and self.gives(option.element, element))
            case Record():
                return option.kind in ("dict", "class")
        accepted = _LEAVES.get(TEXT if is_text(type) else type)
        return accepted is None or option.kind in accepted

    def _options(self, annotation: ast.expr | None) -> list[_Option]:
        match annotation:
            case ast.Constant(None):
                return [_Option("None")]
            case ast.Constant(str(text)):
                return self._options(_parsed(text))
            case ast.BinOp(_, ast.BitOr()):
                # A long union nests to the left.
                found: list[_Option] = []
                while isinstance(annotation, ast.BinOp):
                    found, annotation = found + self._options(annotation.right), annotation.left
                return found + self._options(annotation)
            case ast.Subscript(origin, inside):
                parts = inside.elts if isinstance(inside, ast.Tuple) and inside.elts else [inside]
                match self._full_name(origin):
                    case "typing.Optional":
                        return [_Option("None"), *self._options(parts[0])]
                    case "typing.Union":
                        return [option for part in parts for option in self._options(part)]
                    case "typing.Annotated":
                        return self._options(parts[0])
                    case "typing.Literal" if values := [x.value for x in parts if isinstance(x, ast.Constant)]:
                        kinds = ["None" if value is None else type(value).__name__ for value in values]
                        return [_Option(kind) for kind in kinds + [""] * (len(parts) - len(values))]
                kind = self._kind(origin)
                return [_Option(kind, parts[-1] if kind == "dict" else parts[0])]
        return [_Option(self._kind(annotation))]

    def _kind(self, name: ast.expr | None) -> str:
        if isinstance(name, ast.Name) and (declared := self._module.classes.get(name.id)):
            marks = [x.func if isinstance(x, ast.Call) else x for x in (*declared.decorator_list, *declared.bases)]
            names = {self._full_name(each) for each in marks}
            is_class = not names.isdisjoint(("dataclasses.dataclass", "pydantic.BaseModel", "msgspec.Struct"))
            return "dict" if "typing.TypedDict" in names else "class" if is_class else ""
        home, _, last = self._full_name(name).rpartition(".")
        return _KINDS.get(home, {}).get(last, "")

    def _full_name(self, name: ast.expr | None) -> str:
        attributes = []
        while isinstance(name, ast.Attribute):
            attributes.append(name.attr)
            name = name.value
        if not isinstance(name, ast.Name):
            return ""
        root = self._module.imports.get(name.id, "?") if name.id in self._module.names else f"builtins.{name.id}"
        return ".".join([root, *reversed(attributes)])


def _parsed(text: str) -> ast.expr | None:
    try:
        with parsing_python():
            return ast.parse(text, mode="eval").body
    except SyntaxError:
        return None


def _in_python(type: Type) -> str:
    match type:
        case Nullable(inner):
            return f"{_in_python(inner)} | None"
        case ListOf(element):
            return f"list[{_in_python(element)}]"
        case Channel(_, element):
            return f"Iterator[{_in_python(element)}]"
        case MapOf(element):
            return f"dict[str, {_in_python(element)}]"
        case Record():
            return "dict"
    return "Path" if is_path(type) else _ARRIVES.get(TEXT if is_text(type) else type, ("Any",))[0]
