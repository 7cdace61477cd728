"""The mentions in a pipeline's statements."""

from collections.abc import Iterator

from pipec_compiler import ir
from pipec_compiler.check.nodes import loops_around
from pipec_compiler.ide import symbols
from pipec_compiler.ide.expression_references import in_expression, in_result
from pipec_compiler.ide.pipeline_scope import PipelineScope, Position
from pipec_compiler.ide.scopes import Scopes
from pipec_compiler.ide.symbols import Mention, Symbol
from pipec_grammar import syntax
from pipec_grammar.expression import Expression, Name
from pipec_model.graph.nodes import KEY
from pipec_model.values.cel.paths import paths_read


def in_pipeline(pipeline: ir.Pipeline, scopes: Scopes) -> Iterator[Mention]:
    finder = _Finder(scopes.of_pipeline(pipeline), scopes)
    # The IR has the blocks, but it has rewritten some ends and named the arguments, so those are taken from the tree.
    uses = {each.span.start: each for each in symbols.uses(pipeline.written.body)}
    for statement, _, block in ir.walk(pipeline.body):
        if isinstance(statement, ir.Use | ir.Arrow):
            if use := uses.pop(statement.span.start, None):
                yield from finder.in_use(use, block)
        elif isinstance(statement, ir.Return) and statement.value:
            yield from finder.in_value(statement.value, Position(block))
            yield from in_result(statement.value, symbols.named_outputs(pipeline))
        elif isinstance(statement, ir.Node):
            yield from finder.in_node(statement, block)


class _Finder:
    def __init__(self, scope: PipelineScope, scopes: Scopes) -> None:
        self._scope, self._scopes = scope, scopes

    def in_value(self, value: Expression, position: Position) -> Iterator[Mention]:
        names = self._scope.names(position, (root for root, *_ in paths_read(value)))
        return in_expression(value, self._scopes.everywhere | names, self._scopes)

    def in_node(self, made: ir.Node, block: ir.Block | None) -> Iterator[Mention]:
        name = made.name.text
        if isinstance(made, ir.For):
            yield Mention(made.variable.span, self._scope.variable(made))
        if made.is_named:
            yield from _mention(made.name, self._scope.placed(name))
        for binding in made.bindings:
            keyed = made if isinstance(made, ir.For) and binding.input and binding.input.text == KEY else None
            yield from self.in_value(binding.value, Position(block, name, keyed))

    def in_use(self, use: syntax.Use, block: ir.Block | None) -> Iterator[Mention]:
        source, node = use.source, (use.alias or use.source.node).text
        loops = loops_around(block, self._scope.pipeline) if use.target and use.arguments is None else ()
        if use.alias:
            yield from _mention(source.node, self._scopes.declared(source.node.text))
            yield from _mention(use.alias, self._scope.placed(node))
        elif source.port is None and (loop := next((x for x in loops if x.variable.text == node), None)):
            yield Mention(source.span, self._scope.variable(loop))
        else:
            yield from self._in_end(source, entering=False)
        for argument in use.arguments or ():
            if argument.name:
                yield from _mention(argument.name, self._scope.port(node, argument.name.text, entering=True))
            yield from self.in_value(argument.value, Position(block, node))
        if use.target:
            yield from self._in_end(use.target, entering=True)

    def _in_end(self, end: syntax.End, *, entering: bool) -> Iterator[Mention]:
        name = end.node.text
        yield from _mention(end.node, self._scope.placed(name) or self._scopes.declared(name))
        if end.port:
            yield from _mention(end.port, self._scope.port(name, end.port.text, entering=entering))


def _mention(name: Name, symbol: Symbol | None) -> Iterator[Mention]:
    if symbol:
        yield Mention(name.span, symbol)
