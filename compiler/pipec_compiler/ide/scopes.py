"""The symbols that an expression or a template can read, and the members of each."""

from functools import cached_property

from pipec_compiler import ir
from pipec_compiler.check.results import as_record, outputs_type
from pipec_compiler.check.triggers import event_of
from pipec_compiler.ide import symbols
from pipec_compiler.ide.pipeline_scope import PipelineScope
from pipec_compiler.ide.symbols import Names, Symbol, typed
from pipec_grammar import syntax
from pipec_grammar.expression import Expression, Name
from pipec_model.graph.needs import ATTEMPT
from pipec_model.graph.testing import STEP
from pipec_model.values.cel.check import check_expression
from pipec_model.values.cel.paths import paths_read, with_paths_replaced, with_start
from pipec_model.values.reads import FieldPath
from pipec_model.values.types import (
    ERROR,
    FLOW,
    INT,
    LOOP,
    TEXT,
    UNKNOWN,
    MapOf,
    Nullable,
    Record,
    Shape,
    Type,
    required,
)


class Scopes:
    """The scopes of one module."""

    def __init__(self, module: ir.Module) -> None:
        self.module = module
        self._members: dict[Record, Names] = {}
        self.state = _by_name(*map(symbols.state_variable, module.state.values()))
        self._declared: Names = {}
        self._pipelines: dict[ir.Pipeline, PipelineScope] = {}
        self.constants = {
            name: symbols.declared(named) for name, named in module.names.items() if isinstance(named, ir.Constant)
        }
        self.everywhere = self.constants | _by_name(
            typed("variable", "state", self._record("state", self.state), "The file's state variables."),
            typed("variable", "flow", FLOW, "Facts about this run."),
        )

    def declared(self, name: str) -> Symbol | None:
        """What the file declares or imports under a name."""
        if name not in self._declared and (named := self.module.names.get(name)):
            self._declared[name] = symbols.declared(named)
        return self._declared.get(name)

    def of_pipeline(self, pipeline: ir.Pipeline) -> PipelineScope:
        if pipeline not in self._pipelines:
            self._pipelines[pipeline] = PipelineScope(pipeline)
        return self._pipelines[pipeline]

    def of_try(self, task: ir.WithPorts) -> Names:
        """What `needs`, a length of time or a mock can read."""
        attempt = typed("variable", ATTEMPT, INT, "The number of this try, from 1.")
        return self.constants | _by_name(attempt) | symbols.parameters(task)

    def of_mock(self, task: ir.WithPorts) -> Names:
        return {"flow": self.everywhere["flow"]} | self.of_try(task)

    def of_node(self, node: ir.WithPorts) -> Names:
        names = self.everywhere | symbols.parameters(node)
        if isinstance(node, ir.Loop) and node.kind == "while":
            names["loop"] = typed("variable", "loop", LOOP, "`loop.index` counts the finished passes.")
        if isinstance(node, ir.Task) and (result := self._result(node)):
            names["output"] = typed("variable", "output", result, "The action's result.")
        return names

    def of_trigger(self, kind: str, subject: str) -> Names:
        event = typed("variable", "event", event_of(kind, subject, self.module), "What fired the trigger.")
        return self.constants | _by_name(event)

    def of_test(self, subject: ir.Named | None) -> Names:
        output = self._outputs(subject) if isinstance(subject, ir.WithPorts) else UNKNOWN
        home = self.module.declaring(subject) if isinstance(subject, ir.WithPorts) else self.module
        state = _by_name(*map(symbols.state_variable, home.state.values()))
        return self.constants | _by_name(
            typed("variable", "state", self._record("state", state), "The state variables of the pipeline's file."),
            typed("variable", "status", TEXT, "How the run ended."),
            typed("variable", "output", output, "The run's outputs, as a `call` would see them."),
            typed("variable", "error", Nullable(ERROR), "Why the run failed, if it did."),
            typed("variable", "steps", MapOf(STEP), "Each step, by its id."),
        )

    def members(self, owner: Type | None) -> Names:
        record = required(owner) if owner else None
        if isinstance(record, Shape):
            return {name: typed("field", name, type) for name, type in record.fields}
        if not isinstance(record, Record):
            return {}
        if record not in self._members:
            spans = self._field_spans.get(record, {})
            self._members[record] = {
                name: typed("field", name, field.type, field.doc, spans[name].span if name in spans else None)
                for name, field in record.fields.items()
            }
        return self._members[record]

    @cached_property
    def _field_spans(self) -> dict[Record, dict[str, Name]]:
        return {
            named.type: {field.name.text: field.name for field in written.fields}
            for module in self.module.with_imports()
            for written in module.tree.declarations
            if isinstance(written, syntax.Record)
            and isinstance(named := module.names.get(written.name.text), ir.RecordDeclaration)
            and isinstance(named.type, Record)
        }

    def _result(self, task: ir.Task) -> Type | None:
        return self._outputs(task.action.callee) if isinstance(task.action, ir.Call) else task.action_type

    def _outputs(self, owner: ir.WithPorts) -> Type:
        return outputs_type(owner) if owner.unnamed else self._record("outputs", symbols.named_outputs(owner))

    def _record(self, name: str, members: Names) -> Record:
        record = Record(name, as_record(types_of(members)).fields)
        self._members[record] = members
        return record


def ports_of(node: str, names: Names) -> Names:
    return {name.partition(".")[2]: symbol for name, symbol in names.items() if name.startswith(f"{node}.")}


def with_variable(variable: Symbol, names: Names) -> Names:
    """It hides a node of its name, with the ports."""
    return {variable.name: variable} | {x: each for x, each in names.items() if x.partition(".")[0] != variable.name}


def types_of(names: Names) -> dict[str, Type]:
    return {name: symbol.type or UNKNOWN for name, symbol in names.items()}


def type_of(expression: Expression, names: Names) -> Type:
    """As in the checker, `Node.port` is one name."""

    def joined(path: FieldPath, parts: list[Expression]) -> Expression:
        port = ".".join(path[:2])
        return with_start(parts, 2, Name(parts[1].span, port)) if path[1:] and port in names else parts[-1]

    tree = with_paths_replaced(expression, joined)
    read = {root: names[root] for root, *_ in paths_read(tree) if root in names}
    return check_expression(tree, types_of(read), None, lambda _: None).type


def _by_name(*listed: Symbol) -> Names:
    return {symbol.name: symbol for symbol in listed}
