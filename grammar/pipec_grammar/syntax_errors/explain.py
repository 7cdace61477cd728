"""Puts a syntax error into words: a known habit or typo if it is one, or else what was expected and what was found."""

from collections.abc import Callable, Iterable

from pipec_grammar.diagnostic import Diagnostic, listed
from pipec_grammar.keywords import BODIES, DECLARATIONS, EVENTS, LINE_KEYWORDS
from pipec_grammar.syntax_errors import other_languages, typos
from pipec_grammar.syntax_errors.error_context import ErrorContext, mistake, shown
from pipec_grammar.syntax_errors.repairs import Repair, describe


def explain(
    context: ErrorContext, find_repair: Callable[[], Repair | None] = lambda: None
) -> tuple[Diagnostic, Repair | None]:
    """The message, and the repair if that is what it offers."""
    if found := _first(_UNMISTAKABLE, context):
        return found, None
    repair = find_repair()
    if not (repair and repair.is_complete) and (found := _first(_LIKELY, context)):
        return found, None
    if repair:
        return describe(repair, context.tokens), repair
    return _first(_OTHERS, context) or _unexpected(context), None


def _first(checks: Iterable[Callable[[ErrorContext], Diagnostic | None]], context: ErrorContext) -> Diagnostic | None:
    return next((found for check in checks if (found := check(context))), None)


# These are known by their looks, even where some other edit would also make the text parse.
_UNMISTAKABLE = (
    typos.bad_quotes,
    typos.chained_arrows,
    typos.odd_character,
    other_languages.foreign_operator,
    other_languages.foreign_expression,
    other_languages.foreign_statement,
    typos.malformed_number,
)
# These give way only to an edit that mends the whole declaration.
_LIKELY = (typos.inner_quote, typos.malformed_connection, other_languages.foreign_block, typos.missing_at_end_of_line)
_OTHERS = (typos.unclosed_bracket, other_languages.tuple_literal, typos.missing_punctuation, typos.misspelt_keyword)

# A terminal that gives away what is wanted, the words for that, and help.
_WANTED = (
    ("pipeline", "a declaration", f"a declaration starts with {listed(DECLARATIONS, 'or', most=20)}"),
    ("true", "an expression", 'write a value, such as `1`, `"text"` or a parameter\'s name'),
    ("shell", "a statement or `}`", f"a task holds {listed(BODIES['task'][1], most=30)}"),
    ("use", "a statement or `}`", f"a pipeline holds {listed(BODIES['pipeline'][1])}"),
    ("webhook", "an event", f"a trigger is `on` {listed(EVENTS, 'or')}"),
    ("conda", "`pip`, `conda` or `container`", 'write `env pip "six"`; to set a variable, `export` it in the script'),
    ("case", "`case` or `}`", "write `case name when condition`; the port `otherwise` is always there"),
    ("limit", "an option or `}`", "a loop holds `concurrency`, `condition` and `limit`; a pipeline wires its body"),
    ("expect", "a clause or `}`", "after `run`, a test holds `given`, `mock` and `expect`"),
)
_WORDS = {"NAME": "a name", "INT": "a whole number", "STRING": "a string", "$END": "nothing more"}
_OPERATOR_SYMBOLS = frozenset({"&&", "||", "==", "!=", "<", "<=", ">", ">=", "in", "??", *"+-*/%?.[("})
_FORMS = {
    "import": 'import Name from "other.pipe"',
    "type": 'type Name { id: Int }`, `type Name = "a" | "b"` or `type Name = File with ".bai"',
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
    "shared": "shared state name: Int = 0",
    "use": "use Task(a, name = b) as Name` or `use Source.port -> Target.port",
    "let": "let name = value",
    "for": "for x in items key x.id { use Task(x) }",
    "if": "if condition { use A } else { use B }",
    "needs": "needs cpus = 4, memory = 8GB",
    "env": 'env pip "six"`, `env conda "environment.yml"` or `env container "image"',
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


def _unexpected(context: ErrorContext) -> Diagnostic:
    found, before = context.found, context.at(-1)
    known = next(((wanted, help) for sign, wanted, help in _WANTED if sign in context.expected), None)
    wanted, help = known or (_alternatives(context), _form(context))
    if context.index > context.first and (found.kind == "end" or (found.starts_line and "}" not in context.expected)):
        return mistake(before.span, f"expected {wanted} after {shown(before)}", help)
    if found.text == "}" and context.index == context.first:
        return mistake(found.span, "this `}` closes nothing", "remove it, or add the `{` that it belongs to")
    return mistake(found.span, f"expected {wanted}, found {shown(found)}", help)


def _alternatives(context: ErrorContext) -> str:
    expected = context.expected - _OPERATOR_SYMBOLS if context.in_expression else context.expected
    before = context.at(-1).text
    if "NAME" in expected and (
        context.rule == "graph_type" or before in (":", "<") or (before == "->" and "(" in expected)
    ):
        return "a type"
    words = [_WORDS.get(each, f"`{each}`") for each in sorted(expected)] + ["an operator"] * context.in_expression
    return f"{', '.join(words[:-1])} or {words[-1]}" if len(words) > 1 else "".join(words)


def _form(context: ErrorContext) -> str:
    """An example of the construct that the parser was in."""
    if context.rule == "expr" or (context.in_expression and not context.expected & {"{", "run"}):
        return "check the brackets and operators of this expression"
    for index in range(context.index - 1, context.first - 1, -1):
        token = context.tokens[index]
        if token.type != "NAME" and token.text in LINE_KEYWORDS and token.text not in _FORMS:
            return f"complete this `{token.text}`"
        if token.type != "NAME" and token.text in _FORMS and (token.text != "on" or index == context.first):
            return f"it is written like `{_FORMS[token.text]}`"
    return "a type is written like `Int`, `Text?` or `List<Float>`"
