"""Writes a source in the one style.

What fits on its line stays there. What does not is split at its loosest operator, and then at its brackets. Each choice
rests only on what the result keeps (the words, comments, blank lines and final commas), so a second pass repeats it.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, TypeGuard

from pipec_grammar.format.words import (
    Comment,
    Group,
    Part,
    Word,
    first_word,
    is_comma,
    must_break,
    nest,
    read_words,
    width,
)
from pipec_grammar.parser.parse import ParseError, parse_file
from pipec_grammar.source import Source

LINE_WIDTH = 120
INDENT = 4


def format_source(source: Source) -> str:
    """The formatted text, with `\\n` line ends. Raises ParseError at the first mistake of a broken file."""
    file = parse_file(source)
    if file.diagnostics:
        raise ParseError(file.diagnostics[0])
    words = read_words(file)
    allowances = _trailing_allowances(words)
    while True:
        writer = _Writer()
        writer.write_file(nest(words), words[-1])
        # Such a comment is about the first word of its line. Where that would change, it goes above that word.
        astray = [after for after, subject in allowances.items() if writer.line_commented[after] is not subject]
        if not astray:
            return writer.text()
        for after in astray:
            subject = allowances.pop(after)
            subject.comments.append(Comment(after.comments.pop(0).text, after_blank_line=subject.after_blank_line))
            subject.after_blank_line = False


def _trailing_allowances(words: list[Word]) -> dict[Word, Word]:
    """For each `// pipec: allow` at the end of a line: the word after it, and the word that it is about."""
    found, first_of_line = {}, words[0]
    for word in words:
        if word.comments and word.comments[0].trailing and "pipec:" in word.comments[0].text:
            found[word] = first_of_line
        if word.starts_line:
            first_of_line = word
    return found


# Writing yields the writing of each inner part, as brackets can nest deeper than Python's stack.
_Writing = Iterator[Any]

_LOOSEST_FIRST = (("?", ":"), ("||",), ("&&",), ("??",), ("+",), ("|",))
# Breaking parentheses as narrow as this would gain less room than it takes.
_NARROW = 20


class _Writer:
    """The text so far. `line_commented` gives, by the word after a trailing comment, the first word of that line."""

    def __init__(self) -> None:
        self.line_commented: dict[Word, Word | None] = {}
        self._pieces: list[str] = []
        self._column = self._indent = 0
        self._first_of_line: Word | None = None

    def text(self) -> str:
        return "".join(self._pieces).lstrip("\n") + "\n" if self._pieces else ""

    def write_file(self, declarations: list[list[Part]], end: Word) -> None:
        pending = [self._items(declarations, end, 0)]
        while pending:
            if inner := next(pending[-1], None):
                pending.append(inner)
            else:
                pending.pop()

    def _items(self, items: list[list[Part]], closing: Word, indent: int, *, add_comma: bool = False) -> _Writing:
        for item in items:
            self._start_line(first_word(item[0]), indent, blank_first=item is not items[0], blank_later=True)
            lacks_comma = add_comma and not is_comma(item[-1])
            yield self._parts([*item, Word(",", [], False, False, tight=True)] if lacks_comma else item, indent)
        self._comments(closing, indent, blank_first=bool(items), blank_later=True)

    def _parts(self, parts: list[Part], indent: int) -> _Writing:
        """A statement or an entry, or a piece of one, from the start of a line. `indent` is that of the whole."""
        room = LINE_WIDTH - self._indent + (not first_word(parts[0]).tight)
        fits = sum(map(width, parts)) <= room
        if fits and not must_break(parts):
            yield self._flat(parts)
        elif not fits and sum(map(width, head := _head(parts))) > room and (cuts := _cuts(head)):
            for block in filter(_is_block, parts):
                block.must_break = bool(block.items) or block.must_break
            for start, end in pairwise([0, *cuts, len(parts)]):
                if start:
                    self._start_line(first_word(parts[start]), indent + INDENT)
                yield self._parts(parts[start:end], indent)
        else:
            for index, part in enumerate(parts):
                if index and first_word(part).comments:
                    self._start_line(first_word(part), indent if _is_block(parts[index - 1]) else indent + INDENT)
                if isinstance(part, Word):
                    self._word(part)
                elif part.must_break or self._should_break(part, _width_after(parts, index)):
                    yield self._broken(part, indent if _is_block(part) else self._indent)
                else:
                    yield self._flat([part])

    def _should_break(self, group: Group, width_after: int) -> bool:
        if not group.items or (group.kind == "parentheses" and group.width <= _NARROW):
            return False
        return group.kind == "body" or self._column + width(group) + width_after > LINE_WIDTH

    def _flat(self, parts: list[Part]) -> _Writing:
        for part in parts:
            self._word(first_word(part))
            if isinstance(part, Group):
                yield from map(self._flat, part.items)
                self._word(part.closing)

    def _broken(self, group: Group, indent: int) -> _Writing:
        self._word(group.opening)
        if inner := _hugged(group):
            yield self._broken(inner, indent)
        else:
            add_comma = group.kind in ("record", "parameters", "list")
            yield self._items(group.items, group.closing, indent + INDENT, add_comma=add_comma)
            self._new_line(indent)
        self._word(group.closing)

    def _start_line(self, word: Word, indent: int, *, blank_first: bool = False, blank_later: bool = False) -> None:
        blank_allowed = self._comments(word, indent, blank_first=blank_first, blank_later=blank_later)
        self._new_line(indent, blank=blank_allowed and word.after_blank_line)

    def _comments(self, word: Word, indent: int, *, blank_first: bool, blank_later: bool) -> bool:
        """Write those before a word, and say whether a blank line may come next."""
        blank_allowed = blank_first
        for comment in word.comments:
            if comment.trailing:
                self.line_commented[word] = self._first_of_line
                self._pieces.append(f" {comment.text}")
            else:
                self._new_line(indent, blank=blank_allowed and comment.after_blank_line)
                self._pieces.append(comment.text)
                blank_allowed = blank_later
        return blank_allowed

    def _new_line(self, indent: int, *, blank: bool = False) -> None:
        # Deeper indentation helps no feeder, and would make the result many times the size of the source.
        indent = min(indent, LINE_WIDTH)
        self._pieces.append("\n" * (1 + blank) + " " * indent)
        self._column = self._indent = indent
        self._first_of_line = None

    def _word(self, word: Word) -> None:
        text = _spelling(word, self._indent)
        if self._first_of_line is None:
            self._first_of_line = word
        elif not word.tight:
            text = f" {text}"
        self._pieces.append(text)
        self._column = len(text.rpartition("\n")[2]) if "\n" in text else self._column + len(text)


def _is_block(part: Part) -> TypeGuard[Group]:
    return isinstance(part, Group) and part.kind in ("block", "body")


def _head(parts: list[Part]) -> list[Part]:
    """Up to the first opening of a block, which is split sooner than what leads to it."""
    for index, part in enumerate(parts):
        if _is_block(part):
            return [*parts[:index], part.opening]
    return parts


def _cuts(parts: list[Part]) -> list[int]:
    """Where to start new lines: at clauses, else at bare commas, the loosest operators, or a chain of calls."""
    if cuts := [index for index, part in enumerate(parts) if index and first_word(part).starts_clause]:
        return cuts
    if cuts := [index + 1 for index, part in enumerate(parts[:-1]) if is_comma(part)]:
        return cuts
    operators = {
        index: part.text for index, part in enumerate(parts) if index and isinstance(part, Word) and part.is_operator
    }
    loosest = next((level for level in _LOOSEST_FIRST if any(text in level for text in operators.values())), ())
    return [index for index, text in operators.items() if text in loosest] or list(_chained_calls(parts))


def _chained_calls(parts: list[Part]) -> Iterator[int]:
    for index in range(1, len(parts)):
        match parts[index - 1 : index + 3]:
            case [Group(), Word(text="."), Word(), Group(opening=Word(text="("), items=[_, *_])]:
                yield index


def _width_after(parts: list[Part], index: int) -> int:
    """What must share a line with the end of a group: up to the next bracket that would sooner break."""
    total = 0
    for at in range(index + 1, len(parts)):
        part = parts[at]
        if first_word(part).comments or total > LINE_WIDTH:
            break
        if isinstance(part, Group) and part.items and part.kind != "parameters":
            return total + width(part.opening)
        total += width(part)
    return total


def _hugged(group: Group) -> Group | None:
    """The group that is all there is in these parentheses: the two then open on one line, as in `size([`."""
    match group:
        case Group(kind="parentheses", items=[[Group() as inner]]):
            return inner if inner.items and not inner.opening.comments and not group.closing.comments else None
    return None


def _spelling(word: Word, indent: int) -> str:
    """As written, except that a text block of several lines goes one level inside its statement."""
    opening = word.text[: word.text.find('"""') + 3]
    if word.block is None or "\n" not in word.text or opening.lstrip("rR") != '"""':
        return word.text
    # With no text in it, indentation would be part of the value.
    if not word.block.strip():
        return word.text
    lines = (" " * (indent + INDENT) + line if line else "" for line in word.block.split("\n"))
    return "\n".join([opening, *lines, " " * indent + '"""'])
