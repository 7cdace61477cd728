"""The mistakes that expressions and templates have in common."""

from pipec_grammar.diagnostic import Code

UNKNOWN_NAME = Code("S0003", "name.unknown")
WRONG_TYPE = Code("S0004", "expression.type")
INVALID_TEXT = Code("S0010", "text.invalid")
