"""What a signature cannot say of its operands: that literal text is valid, and that a path is not its file."""

from collections.abc import Callable, Sequence

from pipec_grammar.diagnostic import Code, Edit, Fix
from pipec_grammar.expression import Call, Expression, ListLiteral, Literal, Name
from pipec_grammar.unparse import unparse
from pipec_model.values.cel.literals import Checker, Typed, as_text
from pipec_model.values.cel.matching import item_type
from pipec_model.values.cel.strings import pattern
from pipec_model.values.cel.times import READERS, TAKES_ZONE
from pipec_model.values.codes import INVALID_TEXT, WRONG_TYPE
from pipec_model.values.times import check_pattern, find_zone
from pipec_model.values.types import DURATION, JSON, TIME, UNKNOWN, Choice, is_path, required
from pipec_model.values.work import ExpressionError

PATH_SIZE = Code("S0014", "expression.path_size", "warning")


def check_call(checker: Checker, node: Call, name: str, typed: Sequence[Typed]) -> None:
    """`name` is the function's in the table, and `typed` are operands that one of its signatures takes."""
    subject, trees = required(typed[0][0]), [tree for _, tree in typed]
    if node.function.text == "matches":
        _check_text(checker, trees[1], pattern, "patterns are RE2, which has no look-around or back-references")
    elif name in READERS.values() and isinstance(trees[0], Literal) and isinstance(trees[0].value, str):
        as_text(checker, trees[0], trees[0].value, TIME if name == "timestamp" else DURATION)
    elif subject == TIME and name in TAKES_ZONE:
        if name == ".format":
            _check_text(checker, trees[1], check_pattern, "patterns are `strftime`'s, with %Y, %m, %d, %H, %M and %S")
        for zone in trees[TAKES_ZONE[name] :]:
            _check_text(checker, zone, find_zone, 'write a name such as "Europe/Oslo", or an offset such as "+01:00"')
    elif name == ".bytes" and not (is_path(subject) or subject == JSON):
        help = "declare it as a `File` or `Dir`; the length of a text is its `size()`"
        checker.report(WRONG_TYPE.at(node.span, f"`bytes` measures a file, but this is `{subject}`", help=help))
    elif node.function.text == "size" and is_path(subject):
        message = f"`size` gives the length of this `{subject}`'s path, not of what it holds"
        help = "for its size in bytes, write `.bytes()`; for the path's length, `size(string(…))`"
        measured = unparse(Call(node.span, trees[0], Name(node.span, "bytes"), ()))
        fix = Fix("Change to `.bytes()`", (Edit(node.span, measured),))
        checker.report(PATH_SIZE.at(node.span, message, help=help, fix=fix))


def check_comparison(checker: Checker, operator: str, left: Typed, right: Typed) -> None:
    """A choice never equals text that is not among its choices."""
    (first, one), (second, other) = left, right
    pairs = [(first, other), (second, one)]
    if operator == "in":
        pairs = [(first, each) for each in other.elements] if isinstance(other, ListLiteral) else []
        pairs += [(item_type(second) or UNKNOWN, one)]
    for type, tree in pairs:
        if isinstance(tree, Literal) and isinstance(tree.value, str) and isinstance(required(type), Choice):
            as_text(checker, tree, tree.value, required(type))


def _check_text(checker: Checker, node: Expression, check: Callable[[str], object], help: str) -> None:
    if isinstance(node, Literal) and isinstance(node.value, str):
        try:
            check(node.value)
        except (ExpressionError, ValueError) as error:
            checker.report(INVALID_TEXT.at(node.span, str(error), help=help))
