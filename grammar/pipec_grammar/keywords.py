"""The words that start declarations and the lines of their bodies."""

from collections.abc import Sequence
from typing import get_args

from pipec_grammar.syntax import TriggerKind
from pipec_grammar.tokens import Token

LOOPS = ("map", "filter", "foreach", "while")
DECLARATIONS = (
    "task",
    "pipeline",
    "type",
    "import",
    "let",
    "state",
    "persistent",
    "shared",
    "switch",
    *LOOPS,
    "on",
    "test",
)
ACTIONS = ("shell", "python", "template", "stage", "call", "ask", "wait", "signal", "sleep", "fail")
_OPTIONS = ("choices", "retry", "timeout", "needs", "slots", "env", "secret")
FLAGS = ("idempotent", "cache", "always", "temp", "isolated")
EVENTS = get_args(TriggerKind)

# For each declaration with a body: words that lead into that body, and the keywords that start its lines.
BODIES: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "task": (("task", "_", "{"), (*ACTIONS, "return", "send", "set", *_OPTIONS, *FLAGS)),
    "pipeline": (("pipeline", "_", "{"), ("use", "let", "for", "if", "parallel", "return")),
    "switch": (("switch", "_", "(", ")", "{"), ("case",)),
    "test": (("test", '""', "{", "run", "_"), ("given", "mock", "expect")),
    **{loop: ((loop, "_", "{"), ("concurrency", "condition", "limit")) for loop in LOOPS},
}
LINE_KEYWORDS = frozenset(keyword for _, keywords in BODIES.values() for keyword in keywords)


def starts_declaration(tokens: Sequence[Token], index: int) -> bool:
    """Whether the tokens from `index` have the shape of a declaration's head, and not merely its keyword."""
    if tokens[index].text not in DECLARATIONS or index + 2 >= len(tokens):
        return False
    keyword, second, third = tokens[index : index + 3]
    match keyword.text:
        case "test":
            return second.kind == "STRING" and third.text == "{"
        case "on":
            return second.text in EVENTS
        case "persistent" | "shared":
            return second.text == "state"
        case "let":
            return second.kind == "word" and third.text == "=" and keyword.column == 1
        case "type" if third.text == "=":
            return second.kind == "word"
        case "state":
            return (
                second.kind == "word" and third.text == ":" and tokens[index - 1].text not in ("persistent", "shared")
            )
        case "import":
            return second.kind == "word" and third.text in ("as", ",", "from")
    return second.kind == "word" and third.text in ("(", "{", "@", "->") and tokens[index - 1].text != "use"
