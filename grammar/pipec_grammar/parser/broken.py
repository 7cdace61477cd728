"""Reports the mistakes of a declaration that does not parse, and finds its names and its end."""

from collections.abc import Sequence

from pipec_grammar import syntax
from pipec_grammar.diagnostic import Diagnostic
from pipec_grammar.errors import MAX_MISTAKES, PAST_LIMIT, ParseError
from pipec_grammar.keywords import BODIES
from pipec_grammar.parser import recovery
from pipec_grammar.parser.repair import RepairSearch
from pipec_grammar.parser.token_feeder import TokenFeeder, Unexpected
from pipec_grammar.syntax_errors.explain import explain
from pipec_grammar.syntax_errors.repairs import Repair, describe
from pipec_grammar.tokens import Token

# A search takes some milliseconds, and a file with more errors than this was not written as a `.pipe` file.
_MAX_SEARCHES = 30


class BrokenDeclarations:
    """For one file. It adds to `mistakes`."""

    def __init__(self, tokens: Sequence[Token], mistakes: list[Diagnostic]) -> None:
        self._tokens = tokens
        self._mistakes = mistakes
        self._search = RepairSearch(tokens)
        self._searches = 0

    def read(
        self, previous: int | None, first: int, failed: int, cause: Unexpected | ParseError
    ) -> tuple[syntax.Broken, int]:
        """The declaration at `first`, and the index of the next.

        It may turn out to be the rest of the sound one at `previous`, which it then takes in.
        """
        tokens = self._tokens
        mistake, repair = self._diagnose(cause, first)
        # A missing comma before `b = 2` can look like a missing `let`.
        is_sure = repair and repair.is_complete and repair.replaces
        if isinstance(cause, Unexpected) and not is_sure and previous is not None and failed <= first + 1:
            joining = self._find(previous, first)
            if joining and joining.is_complete and joining.reached > first:
                first, mistake, repair = previous, describe(joining, tokens), joining
        self._mistakes.append(mistake)
        end = repair.reached if repair and repair.is_complete else recovery.next_declaration(tokens, first, failed)
        keyword, names = recovery.declared_names(repair.applied(tokens, first, end) if repair else tokens[first:end])
        # After an open quote, the lines that follow may be a script's.
        is_over = (repair and repair.is_complete) or mistake.code is PAST_LIMIT or tokens[failed].kind == "unclosed"
        if keyword in BODIES and not is_over:
            body = next((at for at in range(first, end) if tokens[at].text == "{"), end)
            self._read_rest_of_body(keyword, max(body, failed + bool(repair)), end)
        return syntax.Broken(tokens[first].span.through(tokens[end - 1].span), keyword, names), end

    def _diagnose(
        self, cause: Unexpected | ParseError, first: int, assumed: Sequence[Token] = ()
    ) -> tuple[Diagnostic, Repair | None]:
        if isinstance(cause, ParseError):
            return cause.diagnostic, None
        return explain(cause.context, lambda: self._find(first, cause.context.index, assumed))

    def _find(self, first: int, failed: int, assumed: Sequence[Token] = ()) -> Repair | None:
        self._searches += 1
        return self._search.find(first, failed, assumed) if self._searches <= _MAX_SEARCHES else None

    def _read_rest_of_body(self, keyword: str, start: int, end: int) -> None:
        tokens, mistakes = self._tokens, self._mistakes
        head, keywords = BODIES[keyword]
        while len(mistakes) <= MAX_MISTAKES and (line := recovery.next_line(tokens, keywords, start, end)) is not None:
            assumed = [Token("STRING" if word == '""' else "word", word, tokens[line].span) for word in head]
            feeder = TokenFeeder("declaration", tokens, line)
            feeder.assume(assumed)
            try:
                feeder.read()
            except (Unexpected, ParseError) as error:
                # Braces cannot be counted from the middle, so running off the end proves nothing.
                if feeder.index >= end:
                    return
                mistake, _ = self._diagnose(error, line, assumed)
                if mistake.span.start > mistakes[-1].span.start and tokens[feeder.index - 1].text != "}":
                    mistakes.append(mistake)
                if tokens[feeder.index].kind == "unclosed" or mistake.code is PAST_LIMIT:
                    return
            start = max(feeder.index, line + 1)
