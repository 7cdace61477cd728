"""The tokens of an edited text. Only the edited lines are split again: the rest move, with their trees."""

from bisect import bisect_left
from collections.abc import Callable
from itertools import chain, compress, islice
from operator import attrgetter, indexOf

from pipec_grammar.errors import MAX_TOKENS
from pipec_grammar.source import Source
from pipec_grammar.tokens import Scan, Token, tokens_from, too_many_tokens

_SPAN, _KIND, _LENGTH = attrgetter("span"), attrgetter("kind"), attrgetter("length")


def rescan(earlier: Scan, source: Source) -> Scan:
    """What `scan` would give. This uses up `earlier`, and the trees made from it."""
    old, new = earlier.tokens[-1].span.source.text, source.text
    shortest, shift = min(len(old), len(new)), len(new) - len(old)
    prefix = _longest(shortest, lambda length: new.startswith(old[:length]))
    suffix = _longest(shortest - prefix, lambda length: new.endswith(old[len(old) - length :]))

    tokens, comments = earlier.tokens, earlier.comments
    first, following = _unaffected(tokens, old.rfind("\n", 0, prefix) + 1), len(tokens)
    start = tokens[first - 1].span.end if first else 0
    edited = Scan([], [])
    for token in tokens_from(source, start, edited.comments):
        edited.tokens.append(token)
        if token.span.start >= len(new) - suffix and token.kind != "end":
            following = _after(tokens, token.span.end - shift)
            if following < len(tokens):
                break
    if first + len(edited.tokens) + len(tokens) - following > MAX_TOKENS:
        raise too_many_tokens(source)

    later = _ending_before(comments, tokens[following - 1].span.end) if following < len(tokens) else len(comments)
    earlier_comments = _ending_before(comments, start)
    for index in compress(range(first), map(_LENGTH, tokens)):
        if index + tokens[index].length >= first:
            tokens[index].parsed, tokens[index].length = None, 0
    source.adopt(map(_SPAN, chain(islice(tokens, first), comments[:earlier_comments])), 0)
    source.adopt(map(_SPAN, chain(islice(tokens, following, None), comments[later:])), shift)
    tokens[first:following], comments[earlier_comments:later] = edited.tokens, edited.comments
    return earlier


def _longest(most: int, is_shared: Callable[[int], bool]) -> int:
    return bisect_left(range(1, most + 1), True, key=lambda length: not is_shared(length))


def _unaffected(tokens: list[Token], edited_line: int) -> int:
    """A token depends on nothing past its last line, unless it is a quote that looked in vain for its end."""
    count = _ending_before(tokens, edited_line)
    try:
        return indexOf(map(_KIND, islice(tokens, count)), "unclosed")
    except ValueError:
        return count


def _after(tokens: list[Token], offset: int) -> int:
    """The index that follows the token that ends at `offset`, or the number of tokens if none ends there."""
    index = _ending_before(tokens, offset)
    return index + 1 if tokens[index].span.end == offset else len(tokens)


def _ending_before(tokens: list[Token], offset: int) -> int:
    return bisect_left(tokens, offset, key=lambda token: token.span.end)
