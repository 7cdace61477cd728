"""Common typos. Each function gives a diagnostic if it knows the typo."""

import re
import unicodedata

from pipec_grammar.diagnostic import Diagnostic, Edit, Fix, Label, listed, nearest_name
from pipec_grammar.errors import SYNTAX_ERROR
from pipec_grammar.keywords import DECLARATIONS, LINE_KEYWORDS, starts_declaration
from pipec_grammar.literals import CURLY_QUOTES, DURATION_HELP, SIZE_UNITS, STRAIGHT_QUOTES_HELP
from pipec_grammar.syntax_errors.error_context import ErrorContext, mistake, shown
from pipec_grammar.tokens import CLOSING, Token


def bad_quotes(context: ErrorContext) -> Diagnostic | None:
    text, span = context.found.text, context.found.span
    if context.found.kind == "unclosed":
        if text.lstrip("rR").startswith(('"""', "'''")):
            quotes = text.lstrip("rR")[:3]
            opening = span.source.span(span.start, span.start + text.index(quotes) + 3)
            return mistake(opening, "this block is never closed", f"end it with `{quotes}`")
        help = f'end it with `{text.lstrip("rR")[0]}` on the same line, or use a `"""` block for several lines'
        return mistake(span, "this string is never closed", help)
    if text.startswith(CURLY_QUOTES):
        return mistake(span, "curly quotes do not make a string", STRAIGHT_QUOTES_HELP)
    return None


def inner_quote(context: ErrorContext) -> Diagnostic | None:
    string, found = context.at(-1), context.found
    if string.kind != "STRING" or not context.touches(0) or found.text in (",", ";", ":", *CLOSING.values()):
        return None
    source, quote = found.span.source, string.text[-1]
    if quote not in source.line(found.span.line)[found.column - 1 :]:
        return None
    help = f'to put `{quote}` inside it, use the other kind of quotes around it, a `"""` block, or `\\{quote}`'
    return mistake(source.span(string.span.end - 1, string.span.end), "this quote ends the string", help)


def odd_character(context: ErrorContext) -> Diagnostic | None:
    """Such a character is unseen, or looks like one that would do."""
    character = context.found.text[:1]
    if context.found.kind != "bad" or (character.isascii() and character.isprintable()):
        return None
    name = unicodedata.name(character, "a control character").lower()
    message = f"the character U+{ord(character):04X} ({name}) cannot be used outside a string or comment"
    return mistake(context.found.span, message, "delete it, or type it again; it may have been pasted from a document")


def missing_at_end_of_line(context: ErrorContext) -> Diagnostic | None:
    """The next line's keyword was taken for the name that this line lacks."""
    taken = context.at(-1)
    if context.index - context.first < 2 or taken.type != "NAME" or not taken.starts_line:
        return None
    begins_line = taken.text in LINE_KEYWORDS and context.at(-2).text not in ("(", ",", "{")
    if not (begins_line or starts_declaration(context.tokens, context.index - 1)):
        return None
    last = context.at(-2)
    if context.bracket and last.text in (",", context.bracket.text):
        return _never_closed(context.bracket, taken)
    return mistake(last.span, f"something is missing after {shown(last)}", f"finish this line before `{taken.text}`")


def unclosed_bracket(context: ErrorContext) -> Diagnostic | None:
    ended = context.found.kind == "end" or starts_declaration(context.tokens, context.index)
    if context.bracket and ended and context.bracket.span.start < context.found.span.start:
        return _never_closed(context.bracket, context.found)
    return None


def _never_closed(bracket: Token, reached: Token) -> Diagnostic:
    closing = CLOSING[bracket.text]
    related = [] if reached.kind == "end" else [Label(reached.span, f"expected `{closing}` before this")]
    message = f"this `{bracket.text}` is never closed"
    return SYNTAX_ERROR.at(bracket.span, message, help=f"add the missing `{closing}`", related=related)


def chained_arrows(context: ErrorContext) -> Diagnostic | None:
    if not (context.in_pipeline and context.found.text == "->" and context.at(-1).kind == "word"):
        return None
    help = "give each connection its own `use`: `use A -> B`, then `use B -> C`"
    return SYNTAX_ERROR.at(context.found.span, "a `use` has one arrow at most", help=help, fix=_split_chain(context))


def _split_chain(context: ErrorContext) -> Fix | None:
    """Only inserts text, so comments stay. A port in the middle could be meant for either side: that is not safe."""
    source = context.found.span.source
    keyword = next(context.at(-back) for back in range(4, 9) if context.at(-back).type == "USE" or back == 8)
    line = source.line(keyword.span.line)
    separator = "\n" + line[: keyword.column - 1] if keyword.starts_line else " "
    edits, safe, at = [], True, 0
    while (arrow := context.at(at)).text == "->":
        target = context.at(at + 1)
        if target.kind != "word" or target.text in ("use", "parallel"):
            return None
        has_port = context.at(at - 2).text == "."
        safe = safe and not has_port
        repeated = f"use {context.at(at - 3 if has_port else at - 1).text} "
        if arrow.starts_line:
            edits.append(Edit(source.span(arrow.span.start, arrow.span.start), repeated))
        else:
            edits.append(Edit(source.span(context.at(at - 1).span.end, arrow.span.start), separator + repeated))
        at += 4 if context.at(at + 2).text == "." else 2
    return Fix("Split into one `use` for each arrow", tuple(edits), safe)


def malformed_connection(context: ErrorContext) -> Diagnostic | None:
    found, span = context.found.text, context.found.span
    if context.at(-1).type == "USE" and context.found.kind in ("INT", "FLOAT", "STRING") and context.at(1).text == "->":
        return mistake(span, "a connection starts at a node, not at a value", "write an argument: `use Task(n = 4)`")
    if not context.in_pipeline:
        return None
    if found == "}" and context.at(-2).text == "parallel":
        return mistake(context.at(-2).span.through(span), "this `parallel` is empty", "put a `use` in it, or remove it")
    if found == "." and context.at(-1).text == ")" and not context.in_expression:
        return mistake(span, "a `use` with arguments names no port", "connect the port with a `use` of its own")
    if context.at(-1).kind != "word" or context.in_expression:
        return None
    match found:
        case "|>" | "=>" | ">" | "|" | "-" | "\u2192":
            return mistake(span, f"`{found}` does not connect nodes", "write the arrow as `->`", instead="->")
        case "with" | "{" if context.at(-2).type == "USE":
            return mistake(span, "a `use` takes its arguments in parentheses", "write `use Task(a, name = b)`")
        case "as" | "(" if "->" not in context.expected:
            help = "give it a line of its own, as in `use Task(a) as Name`, and write only that name after `->`"
            return mistake(span, "arguments and `as` go right after the name that follows `use`", help)
        case "(" | "as":
            return mistake(span, f"`{found}` cannot come here", "write `use Task(a) as Name`, with no port")
        case ".":
            help = "a connection carries a port's whole value; read its fields in the task that receives it"
            return mistake(span.through(context.at(1).span), "each side of a `use` names one port at most", help)
        case ",":
            return mistake(span, "connections are not separated by commas", "write one `use` for each connection")
    return None


_BEFORE_DURATION = ("SLEEP", "TIMEOUT", "BACKOFF", "CATCHUP", "SETTLE")


def malformed_number(context: ErrorContext) -> Diagnostic | None:
    found, before = context.found, context.at(-1)
    if context.index > context.first and before.kind in ("INT", "FLOAT") and context.at(-2).type in _BEFORE_DURATION:
        return mistake(before.span, f"the duration {shown(before)} has no unit", DURATION_HELP)
    if found.kind != "bad" or not found.text[0].isdigit():
        return None
    if size := re.fullmatch(r"([0-9.]+?)\.?([kKMGT]|[mgt](?=i?[bB]))(i?)[bB]?", found.text):
        unit = next(each for each in SIZE_UNITS if each.lower() == f"{size[2]}{size[3]}b".lower())
        help = f"write `{size[1]}{unit}`; the units are {listed(SIZE_UNITS)}"
        return mistake(found.span, f"{shown(found)} is not a size", help, instead=size[1] + unit)
    if before.type in _BEFORE_DURATION or re.fullmatch(r"[0-9.]+(?:[smhdw].*|[yY])", found.text):
        return mistake(found.span, f"{shown(found)} is not a duration", f"{DURATION_HELP}; add two, as in `1h + 30m`")
    help = "numbers look like `42`, `0x2A` or `1.5e3`, and a name cannot start with a digit"
    return mistake(found.span, f"{shown(found)} is neither a number nor a name", help)


def missing_punctuation(context: ErrorContext) -> Diagnostic | None:
    found, before = context.found, context.at(-1)
    if context.expected == {":"} and before.kind == "word":
        type_name = found.text if found.kind == "word" else "Text"
        message = f"expected `:` and a type after {shown(before)}"
        return mistake(before.span, message, f"write `{before.text}: {type_name}`")
    if found.text == "," and context.expected <= {"<", ">", "?"} and context.at(-3).text == "Map":
        return mistake(found.span, "a `Map` names only the type of its values", "its keys are text: write `Map<Int>`")
    if context.expected == {"STRING"} and found.kind == "word" and not found.starts_line:
        return mistake(found.span, f"`{before.text}` takes a string", "put what follows it in quotes")
    if "," in context.expected and found.kind in ("word", "STRING") and context.at(1).text in (":", "="):
        return mistake(before.span, f"expected `,` after {shown(before)}", f"add a comma before {shown(found)}")
    if context.expected == {"with"}:
        help = 'after `=`, write choices, as in `"a" | "b"`, or a file with companions, as in `File with ".bai"`'
        return mistake(before.span, "a `type` cannot be another name for a type", help)
    return None


def misspelt_keyword(context: ErrorContext) -> Diagnostic | None:
    found = context.found
    if found.kind != "word" or found.text in LINE_KEYWORDS or found.text in DECLARATIONS:
        return None
    keywords = sorted(each for each in context.expected if each.islower() and each != "in")
    meant = nearest_name(found.text, keywords)
    glued = next((each for each in keywords if found.text.startswith(each) and found.text[len(each) :].istitle()), None)
    if glued:
        meant = f"{glued} {found.text.removeprefix(glued)}"
    if meant is None:
        return None
    return mistake(found.span, f"{shown(found)} is not a keyword", f"did you mean `{meant}`?", instead=meant)
