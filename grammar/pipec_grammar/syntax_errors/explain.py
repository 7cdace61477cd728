"""Puts a syntax error into words: a known slip or habit if it is one, or else what was expected and what was found."""

from pipec_grammar.diagnostic import Diagnostic, listed
from pipec_grammar.keywords import BODIES, DECLARATIONS, LINE_KEYWORDS
from pipec_grammar.syntax_errors import other_languages, typos
from pipec_grammar.syntax_errors.error_context import ErrorContext, mistake, shown


def explain(context: ErrorContext) -> Diagnostic:
    return next((found for known in _KNOWN if (found := known(context))), None) or _unexpected(context)


# The first that applies is reported.
_KNOWN = (
    typos.inner_quote,
    typos.bad_quotes,
    typos.missing_at_end_of_line,
    typos.unclosed_bracket,
    typos.chained_arrows,
    typos.malformed_connection,
    typos.odd_character,
    other_languages.foreign_operator,
    other_languages.foreign_expression,
    other_languages.foreign_statement,
    typos.malformed_duration,
    typos.missing_punctuation,
    typos.misspelt_keyword,
)

# A terminal that gives away what is wanted, the words for that, and help.
_WANTED = (
    ("pipeline", "a declaration", f"a declaration starts with {listed(DECLARATIONS, 'or', most=20)}"),
    ("true", "an expression", 'write a value, such as `1`, `"text"` or a parameter\'s name'),
    ("shell", "a statement or `}`", f"a task holds {listed(BODIES['task'][1], most=30)}"),
    ("use", "a connection or `}`", "a pipeline holds lines such as `use A -> B`, and `parallel { ... }` blocks"),
    ("case", "`case` or `}`", "write `case name when condition`; the port `otherwise` is always there"),
    ("limit", "an option or `}`", "a loop holds `concurrency`, `condition` and `limit`; a pipeline wires its body"),
    ("expect", "a clause or `}`", "after `run`, a test holds `given`, `mock` and `expect`"),
)
_WORDS = {"NAME": "a name", "INT": "a whole number", "STRING": "a string", "$END": "nothing more"}
_OPERATOR_SYMBOLS = frozenset({"&&", "||", "==", "!=", "<", "<=", ">", ">=", "in", "??", *"+-*/%?.[("})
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
    if context.in_expression or context.rule == "expr":
        return "check the brackets and operators of this expression"
    for index in range(context.index - 1, context.first - 1, -1):
        token = context.tokens[index]
        if token.type != "NAME" and token.text in LINE_KEYWORDS and token.text not in _FORMS:
            return f"complete this `{token.text}`"
        if token.type != "NAME" and token.text in _FORMS and (token.text != "on" or index == context.first):
            return f"it is written like `{_FORMS[token.text]}`"
    return "a type is written like `Int`, `Text?` or `List<Float>`"
