"""The statements between two braces, or a file's declarations, and the comments that belong to each."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from msgspec import Struct

from pipec_grammar import syntax
from pipec_grammar.diagnostic import Edit
from pipec_grammar.edits.text import (
    INDENT,
    comments_in,
    indent_of,
    insertion,
    line_start,
    next_line,
    starts_line,
    token_after,
    tokens_in,
)
from pipec_grammar.expression import Node
from pipec_grammar.source import Span

Owner = syntax.Pipeline | syntax.Switch | syntax.Parallel | syntax.For | syntax.Branch


class Body(Struct, eq=False):
    """`span` is what lies between the braces. `holder` is the statement that has them: for a branch, its `if`."""

    span: Span
    statements: Sequence[Node]
    owner: Owner | None = None
    holder: Node | None = None
    outer: "Body | None" = None

    def index(self, statement: Node) -> int:
        return bisect_left(self.statements, statement.span.start, key=lambda each: each.span.start)

    def around(self) -> list["Body"]:
        """This body and those around it, from the outside in."""
        return [*self.outer.around(), self] if self.outer else [self]

    @property
    def block(self) -> "Body":
        """The `for`, branch or pipeline that its nodes belong to. `parallel` only groups them."""
        return self.outer.block if self.outer and isinstance(self.owner, syntax.Parallel) else self

    @property
    def step(self) -> str:
        """One level of indentation, as this file writes it."""
        outside = indent_of(self.owner.span) if self.owner else ""
        first = next((each.span for each in self.statements if starts_line(each.span)), None)
        return (first and indent_of(first).removeprefix(outside)) or (self.outer.step if self.outer else INDENT)

    @property
    def indent(self) -> str:
        return indent_of(self.owner.span) + self.step if self.owner else ""

    def comments_above(self, statement: Node) -> list[Span]:
        """The lines of comment directly above a statement that starts its line."""
        found: list[Span] = []
        for comment in reversed(self._comments_before(statement) if starts_line(statement.span) else []):
            if not starts_line(comment) or comment.line != statement.span.line - len(found) - 1:
                break
            found.append(comment)
        return found[::-1]

    def extent(self, statement: Node, *, all_comments: bool = True) -> Span:
        """A statement with its `;`, the comment that ends its line, and those directly above it.

        Without `all_comments`, it starts at the first that would otherwise pass to the next statement: a note, or a
        `pipec: allow`.
        """
        span, above = statement.span, self.comments_above(statement)
        first = next((each for each in above if all_comments or _is_note(each) or "pipec:" in each.text), span)
        following = token_after(span)
        if following.text == ";":
            span, following = following.span, token_after(following.span)
        source = span.source
        rest_of_line = source.span(span.end, min(following.span.start, next_line(source, span.end)))
        return first.through(next((each for each in comments_in(rest_of_line) if not _is_note(each)), span))

    def note(self, statement: Node) -> str:
        return "\n".join(each.text[3:].removeprefix(" ").rstrip() for each in self._notes(statement))

    def noting(self, statement: Node, note: str) -> list[Edit]:
        """Make this the statement's `///` comment. With no text, it has none."""
        span, notes = statement.span, self._notes(statement)
        source, indent = span.source, indent_of(span) if starts_line(span) else self.indent
        lines = "".join(f"{indent}/// {line}".rstrip() + "\n" for line in note.strip().splitlines())
        edits = [Edit(_lines_of(each) if starts_line(each) else each, "") for each in notes]
        if not starts_line(span):
            return [*edits, insertion(source, span.start, lines and f"\n{lines}{indent}")]
        first = next((each for each in notes if starts_line(each)), span)
        return [insertion(source, line_start(source, first.start), lines), *edits]

    def _notes(self, statement: Node) -> list[Span]:
        return [each for each in self._comments_before(statement) if _is_note(each)]

    def _comments_before(self, statement: Node) -> list[Span]:
        index = self.index(statement)
        start = self.statements[index - 1].span.end if index else self.span.start
        return comments_in(self.span.source.span(start, statement.span.start))


def body_of_file(file: syntax.File) -> Body:
    return Body(file.source.span(0, len(file.source.text)), file.declarations)


def bodies_of(owner: Owner, holder: Node | None = None, outer: Body | None = None) -> Iterator[Body]:
    """The owner's body, and then each that is inside it, in written order."""
    statements = owner.cases if isinstance(owner, syntax.Switch) else owner.body
    source, closing = owner.span.source, owner.span.end - 1
    *_, opening = tokens_in(source.span(owner.span.start, statements[0].span.start if statements else closing))
    yield (body := Body(source.span(opening.span.end, closing), statements, owner, holder or owner, outer))
    for statement in statements:
        for inner in statement.branches if isinstance(statement, syntax.If) else [statement]:
            if isinstance(inner, syntax.Parallel | syntax.For | syntax.Branch):
                yield from bodies_of(inner, statement, body)


def _is_note(comment: Span) -> bool:
    return comment.text.startswith("///") and not comment.text.startswith("////")


def _lines_of(span: Span) -> Span:
    return span.source.span(line_start(span.source, span.start), next_line(span.source, span.end))
