"""What the names in an argument, a `let`, a block's header or a `return` stand for.

Each name of a node, a parameter or a loop's variable is a `Read`. In the tree that is then typed, it is one name even
if it has a port, so `Split.half` can have a type that `Split` knows nothing of.
"""

from collections.abc import Mapping
from itertools import product

from msgspec import Struct
from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.check.context import Context
from pipec_compiler.check.names import DUPLICATE_NAME, kind_of
from pipec_compiler.check.nodes import loops_around
from pipec_compiler.check.ports import AMBIGUOUS_PORT
from pipec_compiler.ir.wiring import Node, Wiring
from pipec_compiler.topology.edge_types import TYPE_MISMATCH
from pipec_compiler.topology.references import MOST_SUGGESTIONS, UNKNOWN_NODE, check_source_port
from pipec_grammar.diagnostic import Diagnostic, Fix, Label, listed
from pipec_grammar.expression import Binary, Expression, Index, MapLiteral, Name, Select
from pipec_grammar.source import Span
from pipec_model.graph.nodes import DONE, INDEX, INPUT, ITEM, OK
from pipec_model.values.cel import messages
from pipec_model.values.cel.paths import parts_of, with_paths_replaced, with_start
from pipec_model.values.codes import UNKNOWN_NAME
from pipec_model.values.reads import FieldPath

# `(a + b) ?? (c + d)` needs one of each of four pairs. Past this many, only "any of them all" is kept.
_MOST_NEEDS = 64


class Resolved(Struct):
    """An expression's `tree`, with its `reads` by the `id` of their names there. `others` are its other names."""

    tree: Expression
    reads: dict[int, ir.Read] = {}
    others: set[str] = set()
    unknown: set[str] = set()

    @property
    def whole(self) -> ir.Read | None:
        """The read that is the whole expression."""
        return self.reads.get(id(self.tree))

    def needs(self, tree: Expression) -> list[frozenset[str]]:
        """Sets of paths. The expression is dead if all of any one set are."""
        if read := self.reads.get(id(tree)):
            return [frozenset([read.path])]
        parts = [self.needs(part) for part in parts_of(tree)]
        if not (isinstance(tree, Binary) and tree.operator == "??"):
            return list(dict.fromkeys(need for part in parts for need in part))
        if len(parts[0]) * len(parts[1]) > _MOST_NEEDS:
            return [frozenset[str]().union(*parts[0], *parts[1])]
        return list(dict.fromkeys(left | right for left, right in product(*parts)))


class Place(Struct):
    """Where an expression stands. A key sees its loop's `variable` and index. A graph's edges give `aliases`."""

    statement: Span
    block: ir.Block | None
    variable: str | None = None
    aliases: Mapping[str, ir.Read] = {}


class Resolver:
    def __init__(self, pipeline: ir.Pipeline, wiring: Wiring, context: Context) -> None:
        self._pipeline, self._nodes, self._context = pipeline, wiring.nodes, context
        self._constants = context.constants[pipeline.module]
        self._variables = {each.variable.text: each for each in pipeline.nodes.values() if isinstance(each, ir.For)}
        self._missing: set[str] = set()

    def resolve(self, binding: ir.Binding, place: Place) -> Resolved:
        resolved = Resolved(value := binding.value)
        if isinstance(value, Name) and not place.aliases:
            # Most arguments are just a name, which needs no walk.
            if whole := self._read((value.text,), [value], place, resolved):
                resolved.reads[id(value)] = whole
            binding.reads = [whole] if whole else []
            return resolved

        def visit(path: FieldPath, parts: list[Expression]) -> Expression:
            read = self._read(path, parts, place, resolved)
            if read is None:
                return parts[-1]
            length = read.path.count(".") + 1
            read.field = path[length] if len(path) > length else None
            name = Name(read.span, read.path)
            resolved.reads[id(name)] = read
            return with_start(parts, length, name)

        resolved.tree = with_paths_replaced(binding.value, visit)
        binding.reads = list(resolved.reads.values())
        pending = [(resolved.tree, 0)] if binding.reads else []
        for tree, indexed in pending:
            if read := resolved.reads.get(id(tree)):
                read.indexed = indexed
            elif isinstance(tree, Index):
                pending += [(tree.operand, indexed + 1), (tree.index, 0)]
            else:
                pending += [(part, 0) for part in parts_of(tree)]
        return resolved

    def _read(self, path: FieldPath, parts: list[Expression], place: Place, resolved: Resolved) -> ir.Read | None:
        root, span = path[0], parts[0].span
        for length in range(len(path), 0, -1) if place.aliases else ():
            if given := place.aliases.get(".".join(path[:length])):
                return replace(given, span=parts[length - 1].span)
        loops = list(loops_around(place.block, self._pipeline)) if place.block else []
        found: ir.Read | Diagnostic | None = None
        if root in (place.variable, "state", "flow") or (place.variable and path[:2] == ("loop", INDEX)):
            resolved.others.add(root)
            return None
        if loops and (loop := next((each for each in loops if each.variable.text == root), None)):
            found = ir.Read(span, root, loop.name.text, ITEM)
        elif root == "loop":
            message, help = "`loop` is known only as `loop.index`, in a `for`", "read it there, through a `let`"
            found = UNKNOWN_NAME.at(parts[min(1, len(parts) - 1)].span, message, help=help)
            if loops and path[1:2] == (INDEX,):
                found = ir.Read(parts[1].span, f"loop.{INDEX}", loops[0].name.text, INDEX)
        elif self._is_readable(root):
            found = self._clash(root, span) or self._of_node(self._nodes[root], path, parts)
        elif root in self._pipeline.parameters:
            found = ir.Read(span, root, INPUT, root) if self._pipeline.sound else None
        elif root in self._constants:
            resolved.others.add(root)
            return None
        elif _is_a_key(parts[0], resolved.tree):
            # It most likely lacks its quotes, which the type check says once for the whole map.
            return None
        elif root not in self._missing and root not in self._pipeline.doubtful:
            found = self._unknown(root, span, place, loops)
            self._missing.add(root)
        if isinstance(found, ir.Read):
            return found
        if found:
            self._context.report(found)
        resolved.unknown.add(root)
        return None

    def _is_readable(self, name: str) -> bool:
        """A loop that is named for its variable is not: that name always means the item."""
        made = self._pipeline.nodes.get(name) if name in self._variables else None
        is_variable = isinstance(made, ir.For) and made.variable.text == name
        is_parameter = name == INPUT and name in self._pipeline.parameters
        return name in self._nodes and not (is_variable or is_parameter)

    def _clash(self, name: str, span: Span) -> Diagnostic | None:
        other = self._pipeline.parameters.get(name) or self._constants.get(name)
        if other is None or self._nodes[name].kind in ("unknown", "input"):
            return None
        kind = "parameter" if name in self._pipeline.parameters else "constant"
        related = [Label(self._nodes[name].span, "the node"), Label(other.span, f"the {kind}")]
        message = f"`{name}` is both a node and a {kind}, so this could mean either"
        return DUPLICATE_NAME.at(
            span, message, help="rename one of them; `as` gives a use its own name", related=related
        )

    def _of_node(self, node: Node, path: FieldPath, parts: list[Expression]) -> ir.Read | Diagnostic | None:
        name, span = node.name, parts[0].span
        outputs = [DONE] if node.is_loop and node.kind != "for" else list(node.outputs)
        has_one = len(outputs) == 1 and node.kind not in ("switch", "input")
        if node.kind == "unknown":
            return None
        if len(path) > 1 and (node.has_source_port(path[1]) or not has_one):
            port = parts[1].field if isinstance(parts[1], Select) else parts[1]
            if not check_source_port(name, node, path[1], port.span, self._context.report):
                return None
            return ir.Read(parts[1].span, f"{name}.{path[1]}", name, path[1])
        if has_one:
            return ir.Read(span, name, name, outputs[0])
        if node.kind == "task" and outputs:
            return ir.Read(span, name, name, OK, is_record=True)
        if node.kind in ("switch", "input"):
            help = f"write {listed((f'{name}.{port}' for port in outputs), 'or') or 'the name of a node'}"
            return AMBIGUOUS_PORT.at(span, f"`{name}` has no value of its own, so this must name a port", help=help)
        help = "read a node of its body, which gives a list" if node.kind == "for" else "declare an output for it"
        help += f"; to only wait for it, write an arrow: `use {name} -> Other.after`"
        return TYPE_MISMATCH.at(span, f"`{name}` gives no value", help=help)

    def _unknown(self, name: str, span: Span, place: Place, loops: list[ir.For]) -> Diagnostic:
        pipeline, context = self._pipeline, self._context
        if loop := self._variables.get(name):
            message = f"`{name}` is the variable of a loop, and has a value only inside it"
            help = (
                f"outside, a node of the body is a list, as after `let each = {name}`; for the loop's `error`, use `as`"
            )
            return UNKNOWN_NAME.at(span, message, help=help, related=[Label(loop.variable.span, "the loop")])
        named = None if context.is_graph else context.module.names.get(name)
        if isinstance(named, ir.Definition | ir.Pipeline):
            line = f"use {name}()" if named.parameters or isinstance(named, ir.Pipeline) else f"use {name}"
            message = f"the {kind_of(named)} `{name}` is no node of `{pipeline.name}`, since no `use` names it"
            from pipec_grammar.edits.declarations import adding_line

            fix = Fix(f"Add `{line}`", tuple(adding_line(pipeline.written, line, place.statement)))
            return UNKNOWN_NODE.at(span, message, help=f"add a line `{line}`", fix=fix)
        known = [*(each.variable.text for each in loops), *pipeline.parameters, *self._constants]
        known += [place.variable] if place.variable else []
        if len(self._missing) < MOST_SUGGESTIONS:
            known += [each for each in list(self._nodes)[2:] if self._is_readable(each)]
        return messages.unknown_name(span, name, [*known, "state", "flow"])


def _is_a_key(name: Expression, tree: Expression) -> bool:
    if isinstance(tree, MapLiteral) and any(key is name for key, _ in tree.entries):
        return True
    return any(_is_a_key(name, part) for part in parts_of(tree))
