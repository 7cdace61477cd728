"""Adding, removing and moving the statements of one pipeline or switch.

Changes are collected first, since their edits depend on each other: two neighbours that go share the blank line between
them, and a `parallel` that loses its last statement must go too. Then each stretch between two statements that stay is
edited on its own. Where statements have lines to themselves, only whole lines come and go.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from pipec_grammar import syntax
from pipec_grammar.diagnostic import Edit
from pipec_grammar.edits.bodies import Body, bodies_of
from pipec_grammar.edits.text import (
    braced,
    comments_in,
    ends_line,
    holds,
    indent_of,
    insertion,
    line_start,
    next_line,
    reindented,
    starts_line,
    unindented,
)
from pipec_grammar.expression import Node
from pipec_grammar.source import Span


class Rewrite:
    """New text is given as it would be written at the left margin. `bodies` starts with the declaration's own."""

    def __init__(self, declaration: syntax.Pipeline | syntax.Switch) -> None:
        self.bodies = list(bodies_of(declaration))
        self._source = declaration.span.source
        self._homes = {id(statement): body for body in self.bodies for statement in body.statements}
        self._removed: dict[int, Span] = {}
        # By the id of a statement, or for `_after` of a body that has none.
        self._before: defaultdict[int, list[str]] = defaultdict(list)
        self._after: defaultdict[int, list[str]] = defaultdict(list)
        self._within: list[Edit] = []

    def body_of(self, statement: Node) -> Body:
        return self._homes[id(statement)]

    def statement_at(self, span: Span) -> Node:
        """The innermost statement that holds the span."""
        return next(each for body in reversed(self.bodies) for each in body.statements if holds(each.span, span))

    def insert_before(self, statement: Node, text: str) -> None:
        self._before[id(statement)].append(text)

    def insert_after(self, statement: Node, text: str) -> None:
        self._after[id(statement)].append(text)

    def append(self, body: Body, text: str) -> None:
        """At the end, but before a `return` that stands there."""
        if body.statements and isinstance(body.statements[-1], syntax.Return):
            self.insert_before(body.statements[-1], text)
        else:
            self._after[id(body.statements[-1] if body.statements else body)].append(text)

    def change(self, edits: Iterable[Edit]) -> None:
        """Edits inside statements. They go along when their statement is moved."""
        self._within += edits

    def replace(self, statement: Node, text: str) -> None:
        """Its comments stay, also those between its words."""
        for comment in comments_in(statement.span):
            self.insert_before(statement, comment.text)
        self.change([Edit(statement.span, reindented(text, "", indent_of(statement.span)))])

    def remove(self, statement: Node) -> None:
        """Plain comments above it stay, since they may speak of the lines that follow too."""
        self._removed[id(statement)] = self.body_of(statement).extent(statement, all_comments=False)

    def cut(self, statements: Iterable[Node]) -> list[str]:
        """Remove statements with their comments, and give their text. Neighbours come as one, with all between them."""
        texts = []
        for run in self._runs(statements):
            body = self.body_of(run[0])
            span = body.extent(run[0]).through(body.extent(run[-1]))
            texts.append(unindented(span, [edit for edit in self._within if holds(span, edit.span)]))
            self._removed |= {id(each): span for each in run}
        return texts

    def wrap(self, statements: Sequence[Node], header: str, added: Sequence[str] = ()) -> None:
        """Put statements, and the `added` lines, in a new block where the first of them stood."""
        first = self.meeting_place(statements)
        self.insert_before(first, braced(header, [*added, *self.cut(statements)], self.body_of(first).step))

    def unwrap(self, holder: Node) -> None:
        """Put a block's statements and comments in its place."""
        extent = self.body_of(holder).extent(holder)
        insides = [_trimmed(body.span) for body in self.bodies if body.holder is holder]
        outside = [each for each in comments_in(extent) if not any(holds(inside, each) for inside in insides)]
        for part in sorted([*insides, *outside], key=lambda span: span.start):
            if part.text:
                self.insert_before(holder, unindented(part, [x for x in self._within if holds(part, x.span)]))
        self._removed[id(holder)] = extent

    def meeting_place(self, statements: Sequence[Node]) -> Node:
        """In the innermost body that holds all of these: the first of them, or the block that has it."""
        ways = zip(*(self.body_of(each).around() for each in statements), strict=False)
        shared: Body = [bodies[0] for bodies in ways if len(set(bodies)) == 1][-1]
        first = min(statements, key=lambda each: each.span.start)
        return next(each for each in shared.statements if holds(each.span, first.span))

    def edits(self) -> list[Edit]:
        for body in reversed(self.bodies):
            self._drop_if_emptied(body)
        gone = list(self._removed.values())
        edits = [edit for edit in self._within if not any(holds(span, edit.span) for span in gone)]
        for body in self.bodies:
            if not any(holds(span, body.span) for span in gone):
                edits += self._edits_of(body)
        return sorted(edits, key=lambda edit: (edit.span.start, edit.span.end))

    def _runs(self, statements: Iterable[Node]) -> Iterator[list[Node]]:
        ordered = sorted({id(each): each for each in statements}.values(), key=lambda each: each.span.start)
        outermost = [x for x in ordered if not any(y is not x and holds(y.span, x.span) for y in ordered)]
        places = [(self.body_of(x), self.body_of(x).index(x) - number, x) for number, x in enumerate(outermost)]
        return ([place[2] for place in run] for _, run in groupby(places, key=lambda place: place[:2]))

    def _is_changed(self, statement: Node) -> bool:
        return id(statement) in self._removed or self._has_additions(statement)

    def _has_additions(self, statement: Node) -> bool:
        return bool(self._before.get(id(statement)) or self._after.get(id(statement)))

    def _drop_if_emptied(self, body: Body) -> None:
        group, inside = body.owner, body.statements
        if not isinstance(group, syntax.Parallel) or id(group) in self._removed:
            return
        added = [text for x in inside for texts in (self._before, self._after) for text in texts.get(id(x), ())]
        if all(id(each) in self._removed for each in inside) and all(map(_is_comment, added)):
            self._removed[id(group)] = extent = self.body_of(group).extent(group)
            left = [x.text for x in comments_in(extent) if not any(holds(self._removed[id(y)], x) for y in inside)]
            self._before[id(group)] += left + added

    def _edits_of(self, body: Body) -> Iterator[Edit]:
        if id(body) not in self._after and not any(map(self._is_changed, body.statements)):
            return
        left: Node | None = None
        between: list[Node] = []
        for right in (*body.statements, None):
            if right and id(right) in self._removed:
                between.append(right)
                continue
            added = self._after.get(id(left or body)) or self._before.get(id(right))
            # A block that stood on one line is spread over several.
            if between or added or "\n" not in body.span.text:
                yield from self._stretch(body, left, between, right)
            left, between = right, []

    def _stretch(self, body: Body, left: Node | None, gone: list[Node], right: Node | None) -> Iterator[Edit]:
        source = self._source
        start = body.extent(left).end if left else body.span.start
        end = body.extent(right).start if right else body.span.end
        removed = list(dict.fromkeys(self._removed[id(each)] for each in gone))
        comments = [x for x in comments_in(source.span(start, end)) if not any(holds(y, x) for y in removed)]
        first_line, last_line = next_line(source, start), line_start(source, end)
        added = [(first_line if left else last_line, text) for text in self._after.get(id(left or body), ())]
        for each in gone:
            at = line_start(source, self._removed[id(each)].start)
            added += [(at, text) for texts in (self._before, self._after) for text in texts.get(id(each), ())]
        added += [(last_line, text) for text in self._before.get(id(right), ())]
        lines = [(at, f"{body.indent}{reindented(text, '', body.indent)}\n") for at, text in added]

        if first_line > end or not all(starts_line(span) and ends_line(span) for span in removed):
            inside = "".join([*(f"{body.indent}{each.text}\n" for each in comments), *(line for _, line in lines)])
            closing = body.indent if right else indent_of(body.owner.span if body.owner else body.span)
            yield Edit(source.span(start, end), f"\n{inside}{closing}" if inside or left or right else "")
        elif lines or comments:
            yield from (insertion(source, at, line) for at, line in lines)
            for span in removed:
                yield Edit(source.span(line_start(source, span.start), next_line(source, span.end)), "")
        else:
            yield from _closing_up(source.span(first_line, last_line), removed, keeps_blank=bool(left and right))


def _closing_up(lines: Span, removed: list[Span], *, keeps_blank: bool) -> Iterator[Edit]:
    """Delete lines that hold only what is removed. Of the blank ones among them, the first may stay."""
    source = lines.source
    starts = [lines.start, *(next_line(source, span.end) for span in removed)]
    ends = [*(line_start(source, span.start) for span in removed), lines.end]
    blank = next((start for start, end in zip(starts, ends, strict=True) if start < end and keeps_blank), None)
    parts = (
        [(lines.start, lines.end)] if blank is None else [(lines.start, blank), (next_line(source, blank), lines.end)]
    )
    return (Edit(source.span(start, end), "") for start, end in parts if start < end)


def _trimmed(span: Span) -> Span:
    start = span.end - len(span.text.lstrip())
    return span.source.span(start, start + len(span.text.strip()))


def _is_comment(text: str) -> bool:
    return text.startswith("//") and "\n" not in text
