"""Which nodes a pipeline has, what each uses, and to which block each belongs."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec import UNSET
from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.check.context import INVALID_DECLARATION, Context
from pipec_compiler.check.names import DUPLICATE_NAME, Namespace
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Label
from pipec_grammar.expression import Name
from pipec_model.graph.nodes import INPUT, ITEM, OUTPUT

RESERVED_NODES = (INPUT, OUTPUT, "state", "flow", "loop")

_Blocks = tuple[ir.Block, ...]


def declare_nodes(pipeline: ir.Pipeline, context: Context, calls: dict[ir.Pipeline, ir.PipelineCall]) -> None:
    """Fill in `nodes`, `members` and `block_of`. `calls` holds the task that stands for each pipeline that is used."""
    statements = [(statement, block) for statement, _, block in ir.walk(pipeline.body)]
    made = [(each, block) for each, block in statements if isinstance(each, ir.Node)]
    arrows = [(each, block) for each, block in statements if isinstance(each, ir.Arrow)]
    if context.is_graph:
        pipeline.nodes = {each.name.text: each for each, _ in made}
    else:
        _name_nodes(pipeline, [each for each, _ in made], [each for each, _ in arrows], context)
        pipeline.members = dict(_definitions(pipeline, [each for each, _ in statements], context, calls))
    if any(each.blocks for each, _ in made):
        _place_declared(pipeline, made, context)
        if not context.is_graph:
            _place_by_arrows(pipeline, arrows, {each.name.text for each, _ in made}, context)


def blocks_around(block: ir.Block | None, pipeline: ir.Pipeline) -> Iterator[ir.Block]:
    """A block and those around it, from the inside out."""
    while block:
        yield block
        block = pipeline.block_of.get(block.owner.name.text)


def loops_around(block: ir.Block | None, pipeline: ir.Pipeline) -> Iterator[ir.For]:
    return (each.owner for each in blocks_around(block, pipeline) if isinstance(each.owner, ir.For))


def _name_nodes(pipeline: ir.Pipeline, made: list[ir.Node], arrows: list[ir.Arrow], context: Context) -> None:
    nodes, defined = pipeline.nodes, context.module.names
    names = Namespace("a node", context.report, RESERVED_NODES, read=True)
    for each in made:
        if not each.is_named or (isinstance(each, ir.Use) and each.definition is None):
            continue
        if names.declare(each.name):
            nodes[each.name.text] = each
        elif each.blocks:
            each.is_named = False
        else:
            pipeline.doubtful.add(each.name.text)
    for each in made:
        if isinstance(each, ir.Use) and each.definition is None and each.has_arguments:
            _give_arguments(each, pipeline, context)
    if all(each.is_named and not each.blocks for each in made):
        return
    # A loop gives way to a task of its name that the pipeline uses.
    mentioned = [end.node for arrow in arrows for end in (arrow.source, arrow.target)]
    mentioned += [each.name for each in made if isinstance(each, ir.Use)]
    taken = {INPUT, OUTPUT, *(name.text for name in mentioned if name.text in defined)}
    numbers: Counter[str] = Counter()
    for each in made:
        if isinstance(each, ir.For):
            Namespace("a loop's variable", context.report, RESERVED_NODES, read=True).declare(each.variable)
        if not each.is_named:
            stem = name = each.name.text
            while name in nodes or name in taken:
                numbers[stem] += 1
                name = f"{stem}_{numbers[stem] + 1}"
            each.name, nodes[name] = Name(each.name.span, name), each


def _give_arguments(use: ir.Use, pipeline: ir.Pipeline, context: Context) -> None:
    name = use.name.text
    if name in (INPUT, OUTPUT):
        help = "give the outputs with `return`" if name == OUTPUT else "read a parameter by its name"
        context.invalid(use.name.span, f"`{name}` is no task, so it takes no arguments", help)
        pipeline.doubtful.add(name)
        return
    first = pipeline.nodes.setdefault(name, use)
    if first is use:
        return
    if isinstance(first, ir.Use) and not first.has_arguments and name not in context.module.names:
        use.definition, pipeline.nodes[name] = first.definition, use
        return
    if isinstance(first, ir.Use) and first.has_arguments:
        task = (first.definition or first.name).text
        message, help = f"`{name}` is given arguments twice", f"give another use its own name: `use {task}(…) as Other`"
    else:
        message, help = f"`{name}` is already the name of another node", "rename one of them with `as`"
    related = [Label(first.name.span, "the first is here")]
    context.report(DUPLICATE_NAME.at(use.name.span, message, help=help, related=related))


def _definitions(
    pipeline: ir.Pipeline,
    statements: list[ir.Node | ir.Return | ir.Arrow],
    context: Context,
    calls: dict[ir.Pipeline, ir.PipelineCall],
) -> Iterator[tuple[str, ir.Definition]]:
    """What each node uses, in the order first named. Only arguments or an `as` make a node of a pipeline."""
    names: dict[str, None] = {}
    for statement in statements:
        if isinstance(statement, ir.Arrow):
            names[statement.source.node.text] = names[statement.target.node.text] = None
        elif isinstance(statement, ir.Use):
            names[statement.name.text] = None
    for name in names:
        use = pipeline.nodes.get(name)
        if use is not None and not isinstance(use, ir.Use):
            continue
        written = (use.definition or use.name) if use else None
        named = context.module.names.get(written.text if written else name)
        if isinstance(named, ir.Definition):
            yield name, named
        elif isinstance(named, ir.Pipeline) and written:
            if named not in calls:
                calls[named] = _call_of(named, written)
            yield name, calls[named]


def _call_of(callee: ir.Pipeline, use: Name) -> ir.PipelineCall:
    arguments = tuple(ir.Argument(name, port.span, port.type, name) for name, port in callee.parameters.items())
    return ir.PipelineCall(
        name=callee.name,
        span=callee.span,
        file=callee.file,
        doc=callee.doc,
        written=syntax.Task(callee.span, callee.written.name, (), None, None, ()),
        parameters=callee.parameters,
        outputs={name: replace(port, default=UNSET, default_expression=None) for name, port in callee.outputs.items()},
        unnamed=callee.unnamed,
        sound=callee.sound,
        action=ir.Call(callee, use.span, arguments),
    )


def _place_declared(pipeline: ir.Pipeline, made: list[tuple[ir.Node, ir.Block | None]], context: Context) -> None:
    firsts: dict[str, tuple[ir.Node, ir.Block | None]] = {}
    for node, block in made:
        name = node.name.text
        is_alone = isinstance(node, ir.Use) and not (node.has_arguments or node.definition)
        if name in (INPUT, OUTPUT) or (pipeline.nodes.get(name, node) is not node and not is_alone):
            continue
        first, home = firsts.setdefault(name, (node, block))
        if home is not block:
            message = f"`{name}` is used both {_where(home)} and {_where(block)}, but a node belongs to one block"
            help = f"remove one of them, or give one its own name: `use {name} as Other`"
            related = [Label(first.name.span, "the first is here")]
            context.report(INVALID_DECLARATION.at(node.name.span, message, help=help, related=related))
        if block and (pipeline.nodes.get(name) is node or (first is node and name not in pipeline.nodes)):
            pipeline.block_of[name] = block


def _place_by_arrows(
    pipeline: ir.Pipeline, arrows: list[tuple[ir.Arrow, ir.Block | None]], placed: set[str], context: Context
) -> None:
    """A node belongs to the block of the arrows into it. With none, it is in the innermost around those out of it."""
    entering: defaultdict[str, list[tuple[ir.Arrow, ir.Block | None]]] = defaultdict(list)
    leaving: defaultdict[str, list[_Blocks]] = defaultdict(list)
    for arrow, block in arrows:
        source = arrow.source
        loop = next((x for x in loops_around(block, pipeline) if x.variable.text == source.node.text), None)
        if loop and source.port is None:
            arrow.source = syntax.End(source.span, Name(source.span, loop.name.text), Name(source.span, ITEM))
        entering[arrow.target.node.text].append((arrow, block))
        leaving[arrow.source.node.text].append(tuple(blocks_around(block, pipeline)))
    for name in (name for name in pipeline.members if name not in placed):
        if name in entering:
            first, home = entering[name][0]
            if other := next((each for each in entering[name] if each[1] is not home), None):
                message = f"arrows enter `{name}` both {_where(home)} and {_where(other[1])}"
                help = f"say where it belongs, with a line `use {name}` there"
                related = [Label(first.span, "the first is here")]
                context.report(INVALID_DECLARATION.at(other[0].span, message, help=help, related=related))
                pipeline.doubtful.add(name)
        else:
            home = next((block for block in leaving[name][0] if all(block in each for each in leaving[name])), None)
        if home:
            pipeline.block_of[name] = home
    for arrow, block in arrows:
        if block:
            _check_is_in_block(arrow, block, pipeline, context)


def _check_is_in_block(arrow: ir.Arrow, block: ir.Block, pipeline: ir.Pipeline, context: Context) -> None:
    """Only nodes are in blocks, so an arrow between two nodes outside its own looks conditional and is not."""
    for name in (arrow.source.node.text, arrow.target.node.text):
        is_known = name in (INPUT, OUTPUT) or name in pipeline.members or name in pipeline.nodes
        is_inside = name == block.owner.name.text or block in blocks_around(pipeline.block_of.get(name), pipeline)
        if is_inside or not is_known or name in pipeline.doubtful:
            return
    message = f"this arrow stands {_where(block)}, but neither of its ends does, so the block has no effect on it"
    help = "move the arrow out of the block; or put the value in a `let` here, and connect that"
    context.report(replace(INVALID_DECLARATION.at(arrow.span, message, help=help), severity="warning"))


def _where(block: ir.Block | None) -> str:
    if block is None:
        return "outside any block"
    owner = block.owner
    if isinstance(owner, ir.For):
        return f"in the loop over `{owner.variable.text}`"
    return f"in branch {owner.blocks.index(block) + 1} of the `if` on line {owner.span.line}"
