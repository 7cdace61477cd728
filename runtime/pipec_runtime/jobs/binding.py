"""Binds a task node to its values: from what it reads to its arguments, and from its result to its outputs."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

from msgspec import UNSET
from msgspec.structs import replace

from pipec_model.graph import nodes, stages
from pipec_model.graph.nodes import EXPRESSION_SUFFIX, VALUE, Arguments, TaskNode
from pipec_model.graph.type_names import GraphTypes
from pipec_model.values.cel.evaluate import ExpressionError, compile_expression
from pipec_model.values.templates import compile_template
from pipec_model.values.types import JSON, Channel, ListOf, Type
from pipec_runtime.jobs.job import Reads, StepError, Succeeded
from pipec_runtime.jobs.results import Fields, OutputPorts, checker, fields_of, is_file, whole_of

_SHARED_ROOTS = ("state.", "flow.", "vars.")


class Binding:
    """Compiled once for a node. Its methods raise `StepError`.

    `reads` names what the node needs besides its inputs. `argument_types` and `result_types` hold the types that are
    known, and `reads_output` says whether `return`, `set` or `send` looks at the action's result. `names` are all that
    its expressions and templates read.

    `channel_inputs` gives each channel input's element type, and `channel_arguments` the input behind each argument
    that is one. If `action_sends`, what Python or a script gives is items for `channel_output`.
    """

    def __init__(self, node: TaskNode, types: GraphTypes, state_types: Mapping[str, str]) -> None:
        self._node = node
        self._bind_arguments(getattr(node, "arguments", None) or Arguments(), types)
        self._bind_result(types)
        self._bind_channels(types)
        self._returns = None if node.returns is None else compile_expression(node.returns)
        self._sets = {
            name: (compile_expression(text), checker(types.resolve(state_types[name]), f"`state.{name}`"))
            for name, text in node.sets.items()
        }
        self._computed_outputs = {key: compile_expression(text) for key, text in _computed(node.outputs).items()}
        after_action = filter(None, (node.returns, *node.sets.values(), *(send.value for send in node.send)))
        self.reads_output = any("output" in compile_expression(text).reads for text in after_action)
        self.names = frozenset(_names_read(node))
        self.reads = frozenset(
            [name for name in self.names if name.startswith(_SHARED_ROOTS)]
            + [f"vars.{variable}" for variable in self._from_frame.values()]
        )

    def arguments(self, reads: Reads, stand_in: Callable[[Reads, frozenset[str]], Any] | None = None) -> dict[str, Any]:
        """What the action receives, as plain data that other steps share.

        `stand_in` gets the names that a computed argument reads, and may give what a dry run takes in its place.
        """
        arguments = self._constants.copy()
        for name, port in self._from_inputs.items():
            arguments[name] = reads.inputs[port]
        for name, variable in self._from_frame.items():
            if variable not in reads.vars:
                raise StepError("step_failed", f"the argument `{name}` reads `{variable}`, which has no value")
            arguments[name] = reads.vars[variable]
        if self._computed_arguments:
            variables = reads.variables()
            for name, (expression, check) in self._computed_arguments.items():
                instead = stand_in(reads, expression.reads) if stand_in else None
                arguments[name] = instead or check(evaluate(expression, variables))
        return arguments

    def finish(
        self, reads: Reads, result: Any, *, output: Any = UNSET, files: dict[str, Any] | None = None
    ) -> Succeeded:
        """Check the action's result and shape it into outputs.

        `output` is what expressions see, if not `result` itself. `files` fills the fields that the result lacks. A
        channel's field holds the items of `send`, still unchecked.
        """
        if self.reads_output and output is UNSET:
            output = _plain_result(result)
        if not reads.sets_shared_state:
            return self._finish(reads, result, output, files)
        fields = (files or {}) if self._returns else self._fields(reads, result, self._variables(reads, output), files)
        return Succeeded(fields, output=output if self.reads_output else None)

    def finish_later(self, reads: Reads, unfinished: Succeeded) -> Succeeded:
        """Work out the `set` and `return` that `finish` left, with what the step reads now."""
        if self._returns:
            return self._finish(reads, None, unfinished.output, unfinished.fields)
        return Succeeded(unfinished.fields, self._values_to_set(self._variables(reads, unfinished.output)))

    @cached_property
    def names_before_result(self) -> frozenset[str]:
        """Those of its `names` that are read by more than `set` and `return`."""
        return frozenset(_names_read(replace(self._node, returns=None, sets={})))

    def _finish(self, reads: Reads, result: Any, output: Any, files: dict[str, Any] | None) -> Succeeded:
        variables = self._variables(reads, output)
        if self._returns:
            result = evaluate(self._returns, variables)
        sets = self._values_to_set(variables)
        return Succeeded(self._fields(reads, result, variables, files), sets)

    def _variables(self, reads: Reads, output: Any) -> dict[str, Any]:
        variables = reads.variables() if self._returns or self._sets or self._sends or self._computed_outputs else {}
        if self.reads_output:
            variables["output"] = output
        return variables

    def _values_to_set(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        return {name: check(evaluate(expression, variables)) for name, (expression, check) in self._sets.items()}

    def _fields(
        self, reads: Reads, result: Any, variables: dict[str, Any], files: dict[str, Any] | None
    ) -> dict[str, Any]:
        fields: dict[str, Any]
        if self.element_sent:
            fields = {self.channel_output: list(self._items_sent(variables))}
        elif self._check_whole:
            fields = {VALUE: self._check_whole(whole_of(result, self.result_types[VALUE]))}
        else:
            given = fields_of(result)
            if files or self._defaults:
                given = ChainMap(given, files or {}, self._default_values(reads, given))  # type: ignore[arg-type]
            fields = self._ports.take(given)
        if self._computed_outputs:
            variables["output"] = _plain(dict(fields_of(result))) if self._node.result is None else fields
            fields = fields | {key: _plain(evaluate(each, variables)) for key, each in self._computed_outputs.items()}
        return fields

    def default(self, port: str, reads: Reads) -> Any:
        """The default of a named output, or `UNSET`. For a file it is the file's name."""
        declared = self._node.result[port] if isinstance(self._node.result, dict) else None
        if declared is None:
            return UNSET
        if declared.default_expression is None:
            return declared.default
        return evaluate(compile_expression(declared.default_expression), reads.variables())

    def _default_values(self, reads: Reads, given: Mapping[str, Any]) -> dict[str, Any]:
        return {port: self.default(port, reads) for port in self._defaults if port not in given}

    def _items_sent(self, variables: Mapping[str, Any]) -> Iterator[Any]:
        for expression, each in self._sends:
            value = evaluate(expression, variables)
            yield from _list_to_send(value) if each else [value]

    def _bind_channels(self, types: GraphTypes) -> None:
        inputs = {name: types.resolve(port.type) for name, port in self._node.inputs.items()}
        self.channel_inputs = _elements(inputs)
        self.channel_arguments = {name: port for name, port in self._from_inputs.items() if port in self.channel_inputs}
        outputs = _elements(self.result_types)
        self.channel_output = next(iter(outputs), "")
        self.element_sent: Type | None = outputs.get(self.channel_output)
        self.has_channels = bool(self.channel_inputs or self.element_sent)
        self._sends = [(compile_expression(send.value), send.each) for send in self._node.send]
        self.action_sends = bool(self.element_sent) and not any("output" in each.reads for each, _ in self._sends)

    def _bind_arguments(self, arguments: Arguments, types: GraphTypes) -> None:
        inputs, variables = self._node.inputs, nodes.variable_arguments(arguments)
        self._constants = _direct(arguments.const)
        self._from_inputs = {name: source for name, source in _direct(variables).items() if source in inputs}
        self._from_frame = {name: source for name, source in _direct(variables).items() if source not in inputs}
        written = {name: inputs[port].type for name, port in self._from_inputs.items()} | arguments.types
        self.argument_types = {name: types.resolve(text) for name, text in written.items()}
        self._computed_arguments = {}
        for key, text in _computed(arguments.const | variables).items():
            name = key.removesuffix(EXPRESSION_SUFFIX)
            check = checker(self.argument_types.get(name, JSON), f"the argument `{name}`")
            self._computed_arguments[name] = compile_expression(text), check

    def _bind_result(self, types: GraphTypes) -> None:
        result, is_computed = self._node.result, self._node.returns is not None
        self._check_whole: Callable[[Any], Any] | None = None
        self._defaults: list[str] = []
        self.result_types: dict[str, Type]
        if result is None:
            wanted = [name for name in _direct(self._node.outputs) if name not in (nodes.OK, nodes.ERROR)]
            self.result_types = dict.fromkeys(wanted, JSON)
        elif isinstance(result, str):
            self.result_types = {VALUE: types.resolve(result)}
            self._check_whole = checker(self.result_types[VALUE], "the result", unchanging=is_computed)
        else:
            self.result_types = {name: types.resolve(port.type) for name, port in result.items()}
            self._defaults = [
                name for name, port in result.items() if port.has_default and not is_file(self.result_types[name])
            ]
        self._ports = OutputPorts(self.result_types, unchanging=is_computed)


# By the identity of the node, which its binding keeps alive.
_bindings: WeakValueDictionary[int, Binding] = WeakValueDictionary()


def binding_of(node: TaskNode, types: GraphTypes, state_types: Mapping[str, str]) -> Binding:
    """A step that works in its run's own process shares the binding that the plan has compiled."""
    return _bindings.get(id(node)) or _bindings.setdefault(id(node), Binding(node, types, state_types))


def evaluate(compiled: Callable[[Mapping[str, Any]], Any], variables: Mapping[str, Any]) -> Any:
    """The value of a compiled expression or template. An error in it fails the step."""
    try:
        return compiled(variables)
    except ExpressionError as error:
        raise StepError("step_failed", error.message) from None


_plain = checker(JSON, "the result")
_list_to_send = checker(ListOf(JSON), "the value of `send each`")


def _elements(ports: Mapping[str, Type]) -> dict[str, Type]:
    return {name: type.element for name, type in ports.items() if isinstance(type, Channel)}


def _plain_result(result: Any) -> Any:
    if isinstance(result, Fields):
        result = result.values[VALUE] if result.unnamed else result.values
    return _plain(result)


def _direct(entries: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if not key.endswith(EXPRESSION_SUFFIX)}


def _computed(entries: Mapping[str, Any]) -> dict[str, str]:
    return {key: text for key, text in entries.items() if key.endswith(EXPRESSION_SUFFIX)}


def _names_read(node: TaskNode) -> Iterator[str]:
    expressions = [node.returns, *node.sets.values(), *_computed(node.outputs).values()]
    expressions += [send.value for send in node.send]
    if isinstance(node.result, dict):
        expressions += [port.default_expression for port in node.result.values()]
    if isinstance(node, nodes.StageNode | nodes.CallNode):
        expressions += _computed(node.arguments.const | nodes.variable_arguments(node.arguments)).values()
    match node:
        case nodes.StageNode(stage=stages.TEMPLATE | stages.FAIL, program=nodes.Program(text=str(text), html=html)):
            yield from compile_template(text, html).reads
        case nodes.AskNode():
            yield from compile_template(node.question).reads
            expressions.append(node.choices)
        case nodes.WaitNode():
            expressions.append(node.key)
        case nodes.SignalNode():
            expressions += [node.key, node.data]
        case nodes.SleepNode():
            expressions.append(node.seconds_expression)
    for expression in filter(None, expressions):
        yield from compile_expression(expression).reads
