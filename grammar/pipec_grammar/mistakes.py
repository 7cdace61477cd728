"""Puts a syntax error into words: a known slip if it is one, or else what was expected and what was found."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from pipec_grammar.diagnostic import Diagnostic, Edit, Fix, Label, listed, nearest_name
from pipec_grammar.errors import SYNTAX_ERROR
from pipec_grammar.literals import DURATION_HELP
from pipec_grammar.outline import CLOSING, DECLARATIONS, LINE_KEYWORDS, starts_declaration
from pipec_grammar.source import Span
from pipec_grammar.tokens import Token


class Stop(Struct, frozen=True):
    """Where the parser stopped: it began `rule` at `tokens[first]`, and could not take `tokens[index]`.

    `expected` holds keywords and symbols as they are written, and the grammar's names for the other terminals.
    `bracket` is the innermost one still open.
    """

    tokens: Sequence[Token]
    first: int
    index: int
    expected: frozenset[str]
    bracket: Token | None
    rule: str
    in_expression: bool

    @property
    def found(self) -> Token:
        return self.at(0)

    @property
    def in_pipeline(self) -> bool:
        return "use" in self.expected

    def at(self, distance: int) -> Token:
        return self.tokens[max(0, min(self.index + distance, len(self.tokens) - 1))]


def explain(stop: Stop) -> Diagnostic:
    return next((found for slip in _SLIPS if (found := slip(stop))), None) or _unexpected(stop)


def _error(span: Span, message: str, help: str, *, instead: str | None = None) -> Diagnostic:
    fix = None if instead is None else Fix(f"Change to `{instead}`", (Edit(span, instead),))
    return SYNTAX_ERROR.at(span, message, help=help, fix=fix)


def _bad_quotes(stop: Stop) -> Diagnostic | None:
    text, span = stop.found.text, stop.found.span
    if stop.found.kind == "unclosed":
        if text.lstrip("rR").startswith(('"""', "'''")):
            quotes = text.lstrip("rR")[:3]
            opening = span.source.span(span.start, span.start + text.index(quotes) + 3)
            return _error(opening, "this block is never closed", f"end it with `{quotes}`")
        help = f'end it with `{text.lstrip("rR")[0]}` on the same line, or use a `"""` block for several lines'
        return _error(span, "this string is never closed", help)
    if text.startswith(tuple("\u201c\u201d\u2018\u2019")):
        return _error(span, "curly quotes do not make a string", "use straight quotes: `\"` or `'`")
    return None


def _missing_at_end_of_line(stop: Stop) -> Diagnostic | None:
    """The next line's keyword was taken for the name that this line lacks."""
    taken = stop.at(-1)
    if stop.index - stop.first < 2 or taken.type != "NAME" or not taken.starts_line:
        return None
    begins_line = taken.text in LINE_KEYWORDS and stop.at(-2).text not in ("(", ",", "{")
    if not (begins_line or starts_declaration(stop.tokens, stop.index - 1)):
        return None
    last = stop.at(-2)
    if stop.bracket and last.text in (",", stop.bracket.text):
        return _never_closed(stop.bracket, taken)
    return _error(last.span, f"something is missing after {_shown(last)}", f"finish this line before `{taken.text}`")


def _unclosed_bracket(stop: Stop) -> Diagnostic | None:
    ended = stop.found.kind == "end" or starts_declaration(stop.tokens, stop.index)
    if stop.bracket and ended and stop.bracket.span.start < stop.found.span.start:
        return _never_closed(stop.bracket, stop.found)
    return None


def _never_closed(bracket: Token, reached: Token) -> Diagnostic:
    closing = CLOSING[bracket.text]
    related = [] if reached.kind == "end" else [Label(reached.span, f"expected `{closing}` before this")]
    message = f"this `{bracket.text}` is never closed"
    return SYNTAX_ERROR.at(bracket.span, message, help=f"add the missing `{closing}`", related=related)


def _chained_arrows(stop: Stop) -> Diagnostic | None:
    if not (stop.in_pipeline and stop.found.text == "->" and stop.at(-1).kind == "word"):
        return None
    help = "give each connection its own `use`: `use A -> B`, then `use B -> C`"
    return SYNTAX_ERROR.at(stop.found.span, "a `use` has one arrow at most", help=help, fix=_split_chain(stop))


def _split_chain(stop: Stop) -> Fix | None:
    """Only inserts text, so comments stay. A port in the middle could be meant for either side: that is not safe."""
    source = stop.found.span.source
    keyword = next(stop.at(-back) for back in range(4, 9) if stop.at(-back).type == "USE" or back == 8)
    line = source.line(keyword.span.line)
    separator = "\n" + line[: keyword.column - 1] if keyword.starts_line else " "
    edits, safe, at = [], True, 0
    while (arrow := stop.at(at)).text == "->":
        target = stop.at(at + 1)
        if target.kind != "word" or target.text in ("use", "parallel"):
            return None
        has_port = stop.at(at - 2).text == "."
        safe = safe and not has_port
        repeated = f"use {stop.at(at - 3 if has_port else at - 1).text} "
        if arrow.starts_line:
            edits.append(Edit(source.span(arrow.span.start, arrow.span.start), repeated))
        else:
            edits.append(Edit(source.span(stop.at(at - 1).span.end, arrow.span.start), separator + repeated))
        at += 4 if stop.at(at + 2).text == "." else 2
    return Fix("Split into one `use` for each arrow", tuple(edits), safe)


def _connection_slip(stop: Stop) -> Diagnostic | None:
    found, span = stop.found.text, stop.found.span
    if not stop.in_pipeline:
        return None
    if found == "}" and stop.at(-2).text == "parallel":
        return _error(stop.at(-2).span.through(span), "this `parallel` is empty", "put a `use` in it, or remove it")
    leads = stop.found.kind == "word" and (stop.found.starts_line or stop.at(-1).text == "{")
    if leads and stop.at(1).text in ("->", ".") and not found.startswith("use"):
        return _error(span, "a connection starts with `use`", f"put `use` before `{found}`", instead=f"use {found}")
    if stop.at(-1).kind != "word":
        return None
    match found:
        case "|>" | "=>" | ">" | "|" | "-" | "\u2192":
            return _error(span, f"`{found}` does not connect nodes", "write the arrow as `->`", instead="->")
        case "as":
            help = "to use a task twice, declare another that calls it: `task Again { call First }`"
            return _error(span, "a `use` cannot rename a node", help)
        case "(" | "with":
            return _error(span, "a `use` takes no arguments", "values arrive by connections: `use Source -> Task.port`")
        case ".":
            help = "a connection carries a port's whole value; read its fields in the task that receives it"
            return _error(span.through(stop.at(1).span), "each side of a `use` names one port at most", help)
        case ",":
            return _error(span, "connections are not separated by commas", "write one `use` for each connection")
    return None


_OPERATORS = {"=": "==", "and": "&&", "or": "||", "&": "&&", "|": "||", "is": "==", "=>": ">="}


def _operator_slip(stop: Stop) -> Diagnostic | None:
    found, before = stop.found, stop.at(-1)
    if not stop.in_expression:
        return None
    if before.text == "not":
        return _error(before.span, "`not` is not an operator", "write `!`, as in `!(a in b)`", instead="!")
    if found.text == "not":
        return _error(found.span, "`not` is not an operator", "write `!`, as in `!(a in b)`")
    if found.text == "if" or before.text == "if":
        keyword = found if found.text == "if" else before
        return _error(keyword.span, "expressions have no `if`", "write `condition ? this : that`")
    if meant := _OPERATORS.get(found.text):
        return _error(found.span, f"`{found.text}` is not an operator", f"write `{meant}`", instead=meant)
    return None


def _duration_slip(stop: Stop) -> Diagnostic | None:
    found = stop.found
    if "DURATION" in stop.expected and found.kind in ("INT", "FLOAT"):
        return _error(found.span, f"the duration {_shown(found)} has no unit", DURATION_HELP)
    if found.kind == "bad" and found.text[0].isdigit():
        if "DURATION" in stop.expected:
            return _error(found.span, f"{_shown(found)} is not a duration", DURATION_HELP)
        help = "numbers look like `42`, `0x2A` or `1.5e3`, and a name cannot start with a digit"
        return _error(found.span, f"{_shown(found)} is neither a number nor a name", help)
    return None


def _missing_punctuation(stop: Stop) -> Diagnostic | None:
    found, before = stop.found, stop.at(-1)
    if stop.expected == {":"} and before.kind == "word":
        type_name = found.text if found.kind == "word" else "Text"
        message = f"expected `:` and a type after {_shown(before)}"
        return _error(before.span, message, f"write `{before.text}: {type_name}`")
    if found.text == "[" and "<" in stop.expected and not stop.in_expression:
        return _error(found.span, "a type's element goes between `<` and `>`", "write it like `List<Int>`")
    if "," in stop.expected and found.kind in ("word", "STRING") and stop.at(1).text in (":", "="):
        return _error(before.span, f"expected `,` after {_shown(before)}", f"add a comma before {_shown(found)}")
    return None


def _misspelt_keyword(stop: Stop) -> Diagnostic | None:
    found = stop.found
    if found.kind != "word" or found.text in LINE_KEYWORDS or found.text in DECLARATIONS:
        return None
    keywords = sorted(each for each in stop.expected if each.islower() and each != "in")
    meant = nearest_name(found.text[:40], keywords)
    glued = next((each for each in keywords if found.text.startswith(each) and found.text[len(each) :].istitle()), None)
    if glued:
        meant = f"{glued} {found.text.removeprefix(glued)}"
    if meant is None:
        return None
    return _error(found.span, f"{_shown(found)} is not a keyword", f"did you mean `{meant}`?", instead=meant)


_SLIPS: tuple[Callable[[Stop], Diagnostic | None], ...] = (
    _bad_quotes,
    _missing_at_end_of_line,
    _unclosed_bracket,
    _chained_arrows,
    _connection_slip,
    _operator_slip,
    _duration_slip,
    _missing_punctuation,
    _misspelt_keyword,
)

# A terminal that gives away what is wanted, the words for that, and help.
_WANTED = (
    ("pipeline", "a declaration", f"a declaration starts with {listed(DECLARATIONS, 'or', most=20)}"),
    ("true", "an expression", 'write a value, such as `1`, `"text"` or a parameter\'s name'),
    ("shell", "a statement or `}`", "a task holds statements such as `shell`, `python`, `return` and `retry`"),
    ("use", "a connection or `}`", "a pipeline holds lines such as `use A -> B`, and `parallel { ... }` blocks"),
    ("case", "`case` or `}`", "write `case name when condition`; the port `otherwise` is always there"),
    ("limit", "an option or `}`", "a loop holds `concurrency`, `condition` and `limit`; a pipeline wires its body"),
    ("expect", "a clause or `}`", "after `run`, a test holds `given`, `mock` and `expect`"),
    ("DURATION", "a duration", DURATION_HELP),
)
_WORDS = {"NAME": "a name", "INT": "a whole number", "STRING": "a string", "$END": "nothing more"}
_OPERATOR_SYMBOLS = frozenset({"&&", "||", "==", "!=", "<", "<=", ">", ">=", "in", *"+-*/%?.[("})
_FORMS = {
    "import": 'import Name from "other.pipe"',
    "type": "type Name { field: Int, other: List<Text> }",
    "state": "state name: Int = 0",
    "persistent": "persistent state name: Int = 0",
    "task": "task Name(parameter: Int) -> Text { ... }",
    "switch": "switch Name(n: Int) { case large when n > 9 }",
    "while": "while Name(n: Int) { condition n < 9 }",
    "map": "map Name(items: List<Int>) -> List<Text> { ... }",
    "filter": "filter Name(items: List<Int>) { ... }",
    "foreach": "foreach Name(items: List<Int>) { ... }",
    "pipeline": "pipeline Name(parameter: Int) -> Text { use A -> B }",
    "on": 'on schedule "0 9 * * *" run Pipeline',
    "test": 'test "title" { run Pipeline expect output == 1 }',
    "use": "use Source.port -> Target.port",
    "parallel": "parallel { use A -> B }",
    "case": "case name when condition",
    "shell": 'shell "echo hello"',
    "python": 'python from "module:function"',
    "template": 'template "Hello {{ name }}"',
    "set": "set state.name = value",
    "given": "given state.name = value",
    "retry": 'retry 3 backoff 2s on "OSError"',
    "mock": "mock Task returns value",
}


def _unexpected(stop: Stop) -> Diagnostic:
    found, before = stop.found, stop.at(-1)
    known = next(((wanted, help) for sign, wanted, help in _WANTED if sign in stop.expected), None)
    wanted, help = known or (_alternatives(stop), _form(stop))
    if stop.index > stop.first and (found.kind == "end" or (found.starts_line and "}" not in stop.expected)):
        return _error(before.span, f"expected {wanted} after {_shown(before)}", help)
    if found.text == "}" and stop.index == stop.first:
        return _error(found.span, "this `}` closes nothing", "remove it, or add the `{` that it belongs to")
    return _error(found.span, f"expected {wanted}, found {_shown(found)}", help)


def _alternatives(stop: Stop) -> str:
    expected = stop.expected - _OPERATOR_SYMBOLS if stop.in_expression else stop.expected
    before = stop.at(-1).text
    if "NAME" in expected and (stop.rule == "type" or before in (":", "<") or (before == "->" and "(" in expected)):
        return "a type"
    words = [_WORDS.get(each, f"`{each}`") for each in sorted(expected)] + ["an operator"] * stop.in_expression
    return f"{', '.join(words[:-1])} or {words[-1]}" if len(words) > 1 else "".join(words)


def _form(stop: Stop) -> str:
    """An example of the construct that the parser was in."""
    if stop.in_expression or stop.rule == "expr":
        return "check the brackets and operators of this expression"
    for index in range(stop.index - 1, stop.first - 1, -1):
        token = stop.tokens[index]
        if token.type != "NAME" and token.text in LINE_KEYWORDS and token.text not in _FORMS:
            return f"complete this `{token.text}`"
        if token.type != "NAME" and token.text in _FORMS and (token.text != "on" or index == stop.first):
            return f"it is written like `{_FORMS[token.text]}`"
    return "a type is written like `Int`, `Text?` or `List<Float>`"


def _shown(token: Token) -> str:
    if token.kind in ("end", "STRING"):
        return "a string" if token.text else "the end of the text"
    if not token.text.isprintable():
        return f"the character U+{ord(token.text[0]):04X}"
    return f"`{token.text}`" if len(token.text) <= 40 else f"`{token.text[:40]}...`"
