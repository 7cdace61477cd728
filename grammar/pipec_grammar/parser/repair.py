"""Looks for the one small edit that makes a declaration parse.

The parser often stops well after a slip: a missing `}` shows only at the next declaration. So each likely edit near
that place is tried, cheapest first, by running the parser on from it. The first that reaches the declaration's end
wins. If none does, there are more mistakes, and the one that gets furthest wins if it gets beyond its line.

Where several edits would parse, the layout and the file's other words decide: see the costs below.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice, takewhile
from operator import eq

from pipec_grammar.diagnostic import nearest_name
from pipec_grammar.keywords import DECLARATIONS, LINE_KEYWORDS, starts_declaration
from pipec_grammar.parser.expression_builder import Nested
from pipec_grammar.parser.recognizer import Progress
from pipec_grammar.parser.recovery import intended_keyword
from pipec_grammar.parser.terminals import terminals
from pipec_grammar.syntax_errors.repairs import Repair
from pipec_grammar.tokens import CLOSING, Token

# How many tokens before the place of failure an edit may lie, and how many after it are read to test one.
_WINDOW = 60
_HORIZON = 2000

_RESPELL, _SPLIT, _BY_LAYOUT, _AT_FAILURE, _EARLIER, _GUESS = range(6)

_PUNCTUATION = (",", ":", ")", "]", "}", ">", "(", "[", "{", "<")
# These are tried only right where the parser stopped.
_CONNECTIVES = ("->", "=", "|", "with", "when", "in", "from", "run", "state")
_LEADING_WORDS = ("use", "let", "pipeline", "task")
# What a dropped bracket may have glued to the next word, though the file holds it only there.
_COMMON_WORDS = """
    List Map chan queue stream all exists filter map groupBy sortBy minBy maxBy size has string int double bool contains
    startsWith endsWith matches replace split join format sum min max sort distinct flatten slice range timestamp
    duration name stem parent bytes trim reverse output steps
"""


class RepairSearch:
    def __init__(self, tokens: Sequence[Token]) -> None:
        self._tokens = tokens

    def find(self, first: int, failed: int, assumed: Sequence[Token] = ()) -> Repair | None:
        """For the declaration at `tokens[first]`. With `assumed` before it, that is a line in the middle of one."""
        unclosed = {} if assumed else dict(islice(_unclosed_by_layout(self._tokens, first, failed), 5))
        places = self._places(first, failed, assumed, unclosed)
        best = None
        for _, repair in sorted(self._candidates(places, failed, unclosed), key=lambda candidate: candidate[0]):
            if assumed and repair.word in ("{", "}"):
                continue
            self._run(repair, places[repair.index], first, failed)
            if repair.is_complete:
                return repair
            if self._goes_on(repair, failed) and (best is None or repair.reached > best.reached):
                best = repair
        return best

    def _places(
        self, first: int, failed: int, assumed: Sequence[Token], unclosed: dict[int, Token]
    ) -> dict[int, Progress]:
        """The parser's progress before each token at which an edit is tried."""
        places, tokens = {}, self._tokens
        progress: Progress | None = Progress.before(tokens[first])
        for token in assumed:
            progress = progress and progress.after(token, token)
        index = first
        for place in sorted({*unclosed, *range(max(first, failed - _WINDOW), failed + 1)}):
            while progress and index < place:
                progress, index = progress.past_statements(tokens, index, place - 1)
                progress, index = progress.after(tokens[index], tokens[index + 1]), index + 1
            if progress:
                places[place] = progress
        return places

    def _candidates(
        self, places: dict[int, Progress], failed: int, unclosed: dict[int, Token]
    ) -> Iterator[tuple[tuple[int, float], Repair]]:
        for index, progress in places.items():
            token, back = self._tokens[index], failed - index
            if index in unclosed:
                yield (_BY_LAYOUT, index), self._insertion(index, CLOSING[unclosed[index].text])
            if back > _WINDOW:
                continue
            if token.kind == "word" and back <= 2:
                for keyword in _similar_keywords(token.text, progress):
                    yield (_RESPELL, back), Repair(index, keyword, [Token("word", keyword, token.span)], replaces=True)
            if token.kind == "word":
                yield from self._splits(index)
            # A keyword at the start of a line is seldom a name, so nothing is missing right after it.
            if progress.last.text in LINE_KEYWORDS and progress.last.starts_line and progress.last.type == "NAME":
                continue
            for word in _PUNCTUATION:
                yield self._cost(word, index, back), self._insertion(index, word)
            if back == 0:
                words = _LEADING_WORDS if token.starts_line else _CONNECTIVES + _LEADING_WORDS
                for rank, word in enumerate(words):
                    is_operator = word == "in" and terminals()["&&"] in progress.choices
                    if terminals()[word] in progress.choices and not is_operator:
                        yield (_GUESS, rank), self._insertion(index, word)

    def _cost(self, symbol: str, index: int, back: int) -> tuple[int, float]:
        token, before = self._tokens[index], self._tokens[index - 1]
        if symbol in (")", "]") and back and self._ends_after_text(symbol, index):
            return _BY_LAYOUT, index
        if symbol not in CLOSING:
            return (_EARLIER if back else _AT_FAILURE), back
        touches = before.span.end == token.span.start
        if symbol != "{" and touches and before.kind == "word" and token.text not in (".", ",", "(", ":"):
            # It was a call or an index, unless the word is a value elsewhere in the file.
            is_empty = token.text in CLOSING.values()
            return (_GUESS if is_empty and before.text in self._values else _AT_FAILURE), back
        if symbol != "{" and touches and before.text in (")", "]") and token.kind != "symbol":
            return _AT_FAILURE, back
        if back == 0 and (symbol == "{" or (token.text == CLOSING[symbol] and before.kind == "symbol")):
            return _AT_FAILURE, 0
        # Otherwise it opened as much as it can, at the end of a line or after a comparison if that parses.
        is_likely = token.starts_line and before.kind == "symbol" and before.text != ","
        return _EARLIER, -back - _WINDOW * (is_likely or (symbol == "[" and before.text in ("==", "!=", "in")))

    def _ends_after_text(self, closer: str, index: int) -> bool:
        """As in `steps["A".status`: a string that a bracket opens with seldom has a field read from it."""
        opener, text, following = self._tokens[max(index - 2, 0)], self._tokens[index - 1], self._tokens[index]
        return CLOSING.get(opener.text) == closer and text.kind == "STRING" and following.text == "."

    def _insertion(self, index: int, word: str) -> Repair:
        at = self._tokens[max(index - 1, 0)].span
        return Repair(
            index, word, [Token("word" if word.isalpha() else "symbol", word, at.source.span(at.end, at.end))]
        )

    def _splits(self, index: int) -> Iterator[tuple[tuple[int, float], Repair]]:
        """`size(xs)` without its `(` is the word `sizexs`, whose halves the file holds elsewhere."""
        token, known = self._tokens[index], self._words
        if known[token.text] > 1 or len(token.text) > 200:
            return
        source, start = token.span.source, token.span.start
        for cut in range(1, len(token.text)):
            left, right = token.text[:cut], token.text[cut:]
            if left in _LEADING_WORDS and right[0].isupper():
                halves = [
                    Token("word", left, source.span(start, start + cut)),
                    Token("word", right, source.span(start + cut, token.span.end)),
                ]
                yield (_SPLIT, 0), Repair(index, " ", halves, replaces=True)
            support = sum(len(half) for half in (left, right) if half in known or half.isdigit())
            if not support or (right[0].isdigit() and not right.isdigit()):
                continue
            first = Token("word", left, source.span(start, start + cut))
            second = Token("INT" if right.isdigit() else "word", right, source.span(start + cut, token.span.end))
            rank = _SPLIT if support == len(token.text) else _AT_FAILURE if support > 2 else _EARLIER
            for symbol in ("(", "[", "<", ":", ",", "{") if rank == _SPLIT else ("(", "[", "<"):
                middle = Token("symbol", symbol, source.span(start + cut, start + cut))
                yield (rank, 1 / support), Repair(index, symbol, [first, middle, second], replaces=True)

    def _run(self, repair: Repair, start: Progress, first: int, failed: int) -> None:
        """Notes on the repair how far the parser gets with it."""
        tokens, index = self._tokens, repair.index + repair.replaces
        progress: Progress | None = start
        repair.reached = repair.index
        for token in repair.tokens:
            progress = progress and progress.after(token, tokens[index])
        while progress and index < failed + _HORIZON:
            progress, index = progress.past_statements(tokens, index, failed + _HORIZON - 1)
            repair.reached = index
            if progress.ends_before(tokens[index]):
                repair.is_complete = self._begins_declaration(index, tokens[first].column, index > failed)
                return
            if tokens[index].kind == "end":
                return
            progress = progress.after(tokens[index], tokens[index + 1])
            index += 1

    def _begins_declaration(self, index: int, margin: int, is_past_failure: bool) -> bool:
        token = self._tokens[index]
        if token.kind == "end" or starts_declaration(self._tokens, index):
            return True
        if token.starts_line and token.column <= margin:
            return bool(intended_keyword(token))
        return is_past_failure and token.text in DECLARATIONS

    def _goes_on(self, repair: Repair, failed: int) -> bool:
        """Whether a repair that leaves another mistake gets far enough to be believed."""
        passed = self._tokens[failed + 1 : repair.reached + 1]
        if repair.word in CLOSING and repair.index != failed and not repair.replaces:
            return False
        return len(passed) > 2 and any(token.starts_line for token in passed)

    @cached_property
    def _words(self) -> Counter[str]:
        """Scripts and templates count, since a parameter may be named nowhere else."""
        words = Counter(_COMMON_WORDS.split() * 2)
        words.update(re.findall(r"\w+", self._tokens[0].span.source.text))
        return words

    @cached_property
    def _values(self) -> set[str]:
        """The names that are declared or bound somewhere."""
        tokens = self._tokens
        return {tokens[at].text for at in range(len(tokens) - 1) if tokens[at + 1].text in (":", "=", "in", ",", ".")}


def _similar_keywords(word: str, progress: Progress) -> list[str]:
    keywords = [text for text, name in terminals().items() if text.isalpha() and name in progress.choices]
    keywords = [each for each in keywords if each not in (word, "true", "false", "null")]
    close = [each for each in keywords if _is_one_slip_apart(word.lower(), each)]
    nearest = nearest_name(word, keywords) if len(word) > 3 and word not in terminals() else None
    return [*close, nearest] if nearest else close


def _is_one_slip_apart(first: str, second: str) -> bool:
    """Whether one letter is added, dropped or changed, or two are swapped."""
    same = sum(1 for _ in takewhile(bool, map(eq, first, second)))
    one, other = first[same:], second[same:]
    return one[1:] in (other, other[1:]) or one == other[1:] or one[1::-1] + one[2:] == other


def _unclosed_by_layout(tokens: Sequence[Token], first: int, failed: int) -> Iterator[tuple[int, Token]]:
    """Each token before which the indentation says that a bracket should have been closed, with that bracket."""
    # Each open bracket, with the column of its line's first token, and whether it ends its line.
    opened: list[tuple[Token, int, bool]] = []
    margin = tokens[first].column
    index = first
    while index <= failed:
        token = tokens[index]
        if token.starts_line or token.kind == "end":
            margin = token.column if token.text else 0
            if opened:
                bracket, its_margin, spans_lines = opened[-1]
                closes_it = token.text == CLOSING[bracket.text] and (margin == its_margin and spans_lines)
                if margin <= its_margin and not closes_it:
                    yield index, bracket
        if token.text in CLOSING:
            opened.append((token, margin, tokens[index + 1].starts_line))
        elif token.text in CLOSING.values() and opened:
            opened.pop()
        # A statement that was read holds no open bracket.
        index += token.length if opened and isinstance(token.parsed, Nested) else 1
