"""Where nodes stand: wrapping them in a block, unwrapping one, moving them between blocks, and their order."""

from collections.abc import Iterable
from itertools import islice
from typing import Literal

from pipec_compiler.edit.draft import Draft, as_expression, as_name, tried
from pipec_compiler.edit.rename import Refused
from pipec_grammar import syntax
from pipec_grammar.edits.bodies import Body
from pipec_grammar.edits.text import braced, holds
from pipec_grammar.expression import Node as Statement

BlockKind = Literal["for", "parallel for", "if", "parallel"]

# Each costs a check of the file.
_MOST_TRIES = 12


def wrap(draft: Draft, names: list[str], kind: BlockKind, value: str = "", variable: str = "", into: int = 0) -> None:
    """`value` is the list or the condition. With no names, the block is added empty, in the block `into`."""
    header: str = kind
    if kind != "parallel":
        header += f" {as_expression(value)}" if kind == "if" else f" {as_name(variable)} in {as_expression(value)}"
    if not names and kind != "parallel":
        draft.rewrite.append(draft.body(into), braced(header, []))
        return
    members = draft.members(names)
    block = draft.shared_block(members)
    statements, lines = _gathered(draft, members, with_entering=kind != "parallel")
    if statements:
        draft.rewrite.wrap(statements, header, lines)
    else:
        _put_near(draft, block, members, braced(header, lines, block.step))


def unwrap(draft: Draft, number: int) -> None:
    """For a branch, all branches of its `if` are unwrapped."""
    body = draft.body(number)
    if body.outer is None or body.holder is None:
        raise Refused("select a `for`, `if` or `parallel` block")
    if owner := next((name for name, own in draft.own.items() if any(each is body.holder for each in own)), None):
        draft.drop_arrows((each for each in draft.entering(owner) if not holds(body.span, each.use.span)), {owner})
    draft.rewrite.unwrap(body.holder)


def move(draft: Draft, names: list[str], into: int) -> None:
    body, members = draft.body(into), draft.members(names)
    for name in members:
        if any(holds(each.span, body.span) for each in draft.own[name]):
            raise Refused(f"`{name}` cannot move into itself")
    members = [name for name in members if draft.home(name) is not body]
    statements, lines = _gathered(draft, members, with_entering=not isinstance(body.owner, syntax.Parallel))
    for text in (*lines, *draft.rewrite.cut(statements)):
        draft.rewrite.append(body, text)


def reorder(draft: Draft, name: str, *, earlier: bool) -> None:
    """Make a node run before the nearest one that it can, or after it. Order follows from all edges, so it is tried."""
    (name,) = draft.members([name])
    shape, bound = draft.shape, draft.bound_to(name, earlier=earlier)
    place = draft.block(name), shape.loop_of.get(name)
    siblings = [each for each in shape.order if (draft.block(each), shape.loop_of.get(each)) == place]
    position = siblings.index(name)
    others = siblings[:position][::-1] if earlier else siblings[position + 1 :]
    for other in islice((each for each in others if each not in bound), _MOST_TRIES):
        first, second = (name, other) if earlier else (other, name)
        attempt = Draft(draft.workspace, draft.path, draft.pipeline.name)
        _put_before(attempt, first, second)
        after = Draft(tried(draft.workspace, draft.path, attempt.rewrite.edits()), draft.path, draft.pipeline.name)
        order = after.shape.order
        if _meaning(after) == _meaning(draft) and order.index(first) < order.index(second):
            _put_before(draft, first, second)
            return
    if not others:
        raise Refused(f"`{name}` is already the {'first' if earlier else 'last'} in its block")
    first, second = (others[0], name) if earlier else (name, others[0])
    if others[0] in bound:
        raise Refused(f"`{second}` waits for `{first}`, so it cannot run before it")
    raise Refused(f"`{second}` runs as soon as the nodes before it have; move one of those, or connect `after`")


def _gathered(draft: Draft, names: list[str], *, with_entering: bool) -> tuple[list[Statement], list[str]]:
    """The statements that put these nodes where they are, and a new line for each node that has none.

    The arrows into a node place it, unless it has a line of its own. They do not serve in `parallel`, which would take
    in their sources too.
    """
    chosen = set(names)
    inner = [x for x in draft.arrows if {x.source, x.target} <= chosen and not x.is_chained]
    statements: list[Statement] = [arrow.use for arrow in inner]
    lines = []
    for name in names:
        entering = draft.entering(name)
        # An arrow that shares a statement with its source's arguments cannot go without that source.
        can_go = with_entering and not any(each.is_chained and each.source not in chosen for each in entering)
        if draft.own[name]:
            statements += draft.own[name]
        elif entering and can_go:
            statements += [each.use for each in entering]
        elif with_entering or not any(name in (each.source, each.target) for each in inner):
            lines.append(f"use {name}")
    return statements, lines


def _put_near(draft: Draft, block: Body, names: Iterable[str], text: str) -> None:
    if near := draft.within(block, [each for name in names for each in draft.mentions(name)]):
        draft.rewrite.insert_before(near[0], text)
    else:
        draft.rewrite.append(block, text)


def _put_before(draft: Draft, name: str, other: str) -> None:
    """Among the followers of one node, the first that is connected runs first; among the rest, the first named."""
    body = draft.home(name) if draft.home(name) is draft.home(other) else draft.block(name)
    placing = [*draft.own[name], *(each.use for each in draft.entering(name))]
    theirs = draft.within(body, draft.mentions(other))
    if not theirs:
        return
    later = [each for each in draft.within(body, placing) if each.span.start > theirs[0].span.start]
    for text in draft.rewrite.cut(later) if placing else [f"use {name}"]:
        draft.rewrite.insert_before(theirs[0], text)


def _meaning(draft: Draft) -> object:
    """What a change of order must keep. The arrows into one port are in order, since a gather follows it."""
    feeds = {
        (name, input): [edge.origin for edge in edges]
        for name, ports in draft.shape.feeds.items()
        for input, edges in ports.items()
    }
    return feeds, draft.wiring.parallel, {name: edge.origin for name, edge in draft.wiring.blocks.items()}
