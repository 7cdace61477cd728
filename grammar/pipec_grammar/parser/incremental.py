"""The tokens of an edited text. Only the edited lines are split again: the rest move, with their trees."""

from bisect import bisect_left
from collections.abc import Callable

from pipec_grammar.errors import MAX_TOKENS
from pipec_grammar.source import Source
from pipec_grammar.tokens import Scan, Token, tokens_from, too_many_tokens


def rescan(earlier: Scan, source: Source) -> Scan:
    """What `scan` would give. This uses up `earlier`, and the trees made from it."""
    old, new = earlier.tokens[-1].span.source.text, source.text
    shortest, shift = min(len(old), len(new)), len(new) - len(old)
    prefix = _longest(shortest, lambda length: new.startswith(old[:length]))
    suffix = _longest(shortest - prefix, lambda length: new.endswith(old[len(old) - length :]))

    before = _unaffected(earlier.tokens, old.rfind("\n", 0, prefix) + 1)
    start = before[-1].span.end if before else 0
    edited, after = Scan([], []), Scan([], [])
    for token in tokens_from(source, start, edited.comments):
        edited.tokens.append(token)
        if token.span.start >= len(new) - suffix and token.kind != "end":
            after = _after(earlier, token.span.end - shift)
            if after.tokens:
                break
    if len(before) + len(edited.tokens) + len(after.tokens) > MAX_TOKENS:
        raise too_many_tokens(source)

    for index, token in enumerate(before):
        if token.length and index + token.length >= len(before):
            token.parsed, token.length = None, 0
    comments = earlier.comments[: _ending_before(earlier.comments, start)]
    source.adopt([token.span for token in before + comments], 0)
    source.adopt([token.span for token in after.tokens + after.comments], shift)
    return Scan(before + edited.tokens + after.tokens, comments + edited.comments + after.comments)


def _longest(most: int, is_shared: Callable[[int], bool]) -> int:
    return bisect_left(range(1, most + 1), True, key=lambda length: not is_shared(length))


def _unaffected(tokens: list[Token], edited_line: int) -> list[Token]:
    """A token depends on nothing past its last line, unless it is a quote that looked in vain for its end."""
    before = tokens[: _ending_before(tokens, edited_line)]
    kinds = [token.kind for token in before]
    return before[: kinds.index("unclosed")] if "unclosed" in kinds else before


def _after(scan: Scan, offset: int) -> Scan:
    """What follows the token that ends at `offset`, or nothing if none ends there."""
    index = _ending_before(scan.tokens, offset)
    if scan.tokens[index].span.end != offset or scan.tokens[index].kind == "end":
        return Scan([], [])
    return Scan(scan.tokens[index + 1 :], scan.comments[_ending_before(scan.comments, offset) :])


def _ending_before(tokens: list[Token], offset: int) -> int:
    return bisect_left(tokens, offset, key=lambda token: token.span.end)
