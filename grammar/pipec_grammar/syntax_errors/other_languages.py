"""Habits from Python, WDL, Nextflow and Snakemake. Each function gives a diagnostic if it knows the habit."""

from pipec_grammar.diagnostic import Diagnostic
from pipec_grammar.keywords import FLAGS
from pipec_grammar.literals import UNITS
from pipec_grammar.syntax_errors.error_context import ErrorContext, mistake

_OPERATORS = {"=": "==", "and": "&&", "or": "||", "&": "&&", "|": "||", "is": "==", "=>": ">="}


def foreign_operator(context: ErrorContext) -> Diagnostic | None:
    found, before = context.found, context.at(-1)
    if found.text == ":" and before.text == "?" and context.touches(0):
        return mistake(before.span.through(found.span), "`?:` is not an operator", "write `??`", instead="??")
    if found.text == "." and before.text == "?" and context.touches(0):
        return mistake(before.span.through(found.span), "`?.` is not an operator", "write `a != null ? a.b : null`")
    if not context.in_expression or found.starts_line:
        return None
    if before.text == "not":
        return mistake(before.span, "`not` is not an operator", "write `!`, as in `!(a in b)`", instead="!")
    if found.text == "not":
        return mistake(found.span, "`not` is not an operator", "write `!`, as in `!(a in b)`")
    # In a pipeline, an `if` after an expression is taken to start a statement, so it shows at its `else`.
    if "if" in (found.text, before.text) or (found.text == "else" and "{" in context.expected):
        keyword = found if found.text in ("if", "else") else before
        return mistake(keyword.span, f"expressions have no `{keyword.text}`", "write `condition ? this : that`")
    if found.text == "=>" and context.at(-2).text == "(":
        return mistake(found.span, "there are no lambdas", _MACROS)
    if meant := _OPERATORS.get(found.text):
        return mistake(found.span, f"`{found.text}` is not an operator", f"write `{meant}`", instead=meant)
    return None


_MACROS = "write `items.map(x, x + 1)` or `items.filter(x, x > 0)`"


def foreign_expression(context: ErrorContext) -> Diagnostic | None:
    found, before = context.found, context.at(-1)
    if found.text == "[" and "<" in context.expected and not context.in_expression:
        return mistake(found.span, "a type's element goes between `<` and `>`", "write it like `List<Int>`")
    for at in (0, 1):
        if context.at(at - 1).text == "f" and context.at(at).kind == "STRING" and context.touches(at):
            help = 'join texts with `+`, as in `name + ".txt"`; a script or template reads its arguments by name'
            return mistake(context.at(at - 1).span, "there are no f-strings", help)
    if not context.in_expression or found.starts_line:
        return None
    if found.text == "for" and context.bracket and context.at(2).text == "in":
        return mistake(found.span, "expressions have no `for`", _MACROS)
    if before.text == "lambda" or (found.text == "->" and context.at(-2).text == "(" and context.at(-4).text == "."):
        return mistake(before.span, "there are no lambdas", _MACROS)
    if before.kind in ("INT", "FLOAT") and found.text in UNITS:
        span, meant = before.span.through(found.span), before.text + found.text
        return mistake(span, "a number and its unit are written together", f"write `{meant}`", instead=meant)
    return None


def tuple_literal(context: ErrorContext) -> Diagnostic | None:
    if context.in_expression and context.found.text == "," and context.bracket and context.bracket.text == "(":
        return mistake(
            context.found.span, "there are no tuples", 'write a list, or for named outputs `{"a": 1, "b": 2}`'
        )
    return None


def _each(words: str, advice: str) -> dict[str, str]:
    return dict.fromkeys(words.split(), advice)


_IN_PIPELINE = {
    **_each("scatter foreach map", "write `parallel for x in items { use Task(x) }`"),
    **_each("call run", "write `use Task(a, name = b)`, with `as Name` after it for a second use"),
    **_each("when", "write `if condition { use Task }`"),
    **_each("while", "declare `while Again(n: Int) { condition n < 9 }` outside the pipeline, and `use` it"),
    **_each("def var val const", "write `let name = value`"),
    **_each("output emit", 'declare the outputs after `->`, and give them with `return {"name": value}`'),
    **_each("input take", "declare the inputs as parameters, as in `pipeline Main(reads: File)`"),
    **_each("try catch except", "handle a failure by reading it, as in `let failed = Task.error`"),
    **_each("break continue", "filter the items first, as in `for x in items.filter(x, x > 0)`, or use `if`"),
}
_IN_TASK = {
    **_each("if when", "put its `use` in a block of the pipeline: `if condition { use Task }`"),
    **_each("for scatter", "put its `use` in a block of the pipeline: `for x in items { use Task(x) }`"),
    **_each("let def", "write the value where it is used, or give it to the action, as in `with name = value`"),
    **_each("threads cpus cpu cores", "write `needs cpus = 4`"),
    **_each("memory time resources runtime requirements", "write `needs cpus = 4, memory = 8GB, time = 2h`"),
    **_each("conda", 'write `env conda "environment.yml"`'),
    **_each("container docker singularity apptainer", 'write `env container "image"`'),
    **_each("pip", 'write `env pip "numpy==1.26.4"`'),
    **_each("export", "steps inherit the environment; to add to it, `export NAME=value` in the script"),
    **_each("command script run", 'write `shell """…"""` or `python """…"""`'),
    **_each("input params", "declare the inputs as parameters, as in `task Align(reads: File)`"),
    **_each("output", "declare the outputs after the parameters, as in `task Align(reads: File) -> (bam: File)`"),
    **_each("retries maxRetries errorStrategy", "write `retry 2`"),
    **_each("publishDir", "return the file from the pipeline, and run with `--output-dir`"),
}
_DECLARATIONS = {
    **dict.fromkeys(("process", "rule", "def"), "task"),
    **dict.fromkeys(("workflow", "flow"), "pipeline"),
    **dict.fromkeys(("struct", "record", "class"), "type"),
    **dict.fromkeys(("const", "var", "val"), "let"),
    "include": "import",
}


def foreign_statement(context: ErrorContext) -> Diagnostic | None:
    found, before = context.found, context.at(-1)
    if context.in_task and found.text in ("true", "false") and before.text in FLAGS:
        return mistake(found.span, f"`{before.text}` takes no value", "write it alone, or leave it out")
    if context.index == context.first and "pipeline" in context.expected:
        if found.text == "enum":
            return mistake(found.span, "there is no `enum`", 'write `type Status = "tumour" | "normal"`')
        if meant := _DECLARATIONS.get(found.text):
            return mistake(found.span, f"there is no `{found.text}`", f"write `{meant}`", instead=meant)
    if {found.text, before.text} == {"persistent", "shared"}:
        span = before.span.through(found.span)
        return mistake(span, "`shared` state is persistent already", "write `shared state`", instead="shared")
    if context.in_pipeline and found.text in ("elif", "elsif", "elseif"):
        return mistake(found.span, f"a pipeline has no `{found.text}`", "write `else if`", instead="else if")
    owner, advice = ("task", _IN_TASK) if context.in_task else ("pipeline", _IN_PIPELINE if context.in_pipeline else {})
    if (
        found.text in advice
        and context.at(1).text not in ("->", ".")
        and not (context.at(1).text == "=" and "," in context.expected)
    ):
        return mistake(found.span, f"a {owner} has no `{found.text}`", advice[found.text])
    return None


def foreign_block(context: ErrorContext) -> Diagnostic | None:
    """The heads of `for`, `if`, `let`, `use` and `type`."""
    found, before = context.found, context.at(-1)
    if context.in_pipeline and found.text == "else":
        return mistake(found.span, "this `else` follows no `if`", "put it right after the `}` of an `if` block")
    if before.type == "FOR" and found.text == "(":
        return mistake(found.span, "a `for` has no parentheses", "write `for x in items { … }`")
    if context.at(-2).type == "FOR" and found.text == ",":
        help = "read the parts as fields or `x[0]`, and the position as `loop.index`"
        return mistake(found.span, "a `for` has one variable", help)
    if context.at(-2).type == "FOR" and found.text in (":", "of"):
        return mistake(found.span, f"expected `in`, found `{found.text}`", "write `for x in items`", instead="in")
    if (
        found.text in (":", "then", "do")
        and "{" in context.expected
        and (context.in_expression or context.at(1).starts_line)
    ):
        return mistake(found.span, f"`{found.text}` does not start a block", "put the block between `{` and `}`")
    if found.text == ":" and context.at(-2).type == "LET":
        return mistake(found.span, "a `let` has the type of its value", "write `let name = value`")
    if found.text == ":" and before.kind == "word" and _takes_arguments(context):
        return mistake(found.span, "a name is given its value with `=`", f"write `{before.text} = …`", instead=" =")
    if context.at(-3).type == "TYPE" and before.text == "=" and found.text in ("{", "["):
        help = 'write a record as `type Name { id: Int }`, and a choice as `type Name = "a" | "b"`'
        return mistake(found.span, f"a `type` cannot be defined by `= {found.text}`", help)
    return None


def _takes_arguments(context: ErrorContext) -> bool:
    """Whether the parser is right inside the parentheses of a `use`, or in a `needs`."""
    line = next((at for at in range(-2, -200, -1) if context.at(at).type in ("USE", "NEEDS", "LBRACE")), 0)
    is_in_use = context.at(line).type == "USE" and context.at(line + 2) is context.bracket
    return "=" in context.expected and (is_in_use or context.at(line).type == "NEEDS")
