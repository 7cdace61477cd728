"""The LALR tables that Lark works out from the grammar, as plain data.

They are kept in the user's cache folder, since importing Lark takes longer than checking a small file. This is the only
module that reads Lark's own tables, which is why its version has an upper bound.
"""

from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

import msgspec

from pipec_grammar import user_cache

END = "$END"


class Rule(msgspec.Struct, array_like=True):
    """`size` values on the stack become one `symbol`, through the builder's `method`.

    `layout` has a character for each of that method's arguments: `.` for a value, `*` for a list to spread, and `-`
    for the None of an absent `[...]`. With no method, a lone value stays as it is, or for a `_rule`, they make a list.
    """

    symbol: str
    size: int
    method: str
    layout: str


class Tables(msgspec.Struct):
    """Each state maps a symbol to the next state, or to `~index` of the rule to apply first.

    `starts` has the first and the last state for each rule that can be parsed alone, and `terminals` has the name of
    each keyword and symbol.
    """

    states: list[dict[str, int]]
    rules: list[Rule]
    starts: dict[str, tuple[int, int]]
    terminals: dict[str, str]


@cache
def load_tables() -> Tables:
    here = Path(__file__)
    grammar = "\n".join(here.with_name(name).read_text(encoding="utf-8") for name in ("pipe.lark", "cel.lark"))
    name = f"tables-{crc32(grammar.encode() + here.read_bytes()):08x}"
    if stored := user_cache.read(name):
        return msgspec.msgpack.decode(stored, type=Tables)
    tables = _worked_out(grammar)
    user_cache.write(name, msgspec.msgpack.encode(tables))
    return tables


def _worked_out(grammar: str) -> Tables:
    from lark import Lark

    starts = ["declaration", "expr", "graph_type"]
    parser = Lark(grammar, parser="lalr", lexer="basic", start=starts, keep_all_tokens=True)
    table: Any = parser.parse_interactive("", start=starts[0]).parser_state.parse_conf.parse_table
    indexes = {rule: index for index, rule in enumerate(parser.rules)}
    states = [
        {str(symbol): to if isinstance(to, int) else ~indexes[to] for symbol, (_, to) in table.states[state].items()}
        for state in range(len(table.states))
    ]
    return Tables(
        states,
        [_rule(each) for each in parser.rules],
        {start: (table.start_states[start], table.end_states[start]) for start in starts},
        {terminal.pattern.value: str(terminal.name) for terminal in parser.terminals},
    )


def _rule(rule: Any) -> Rule:
    symbol = str(rule.origin.name)
    parts = iter("*" if not each.is_term and each.name.startswith("_") else "." for each in rule.expansion)
    layout = "".join("-" if is_absent else next(parts) for is_absent in rule.options.empty_indices) or "".join(parts)
    has_method = not symbol.startswith("_") and not (rule.options.expand1 and layout == ".")
    return Rule(symbol, len(rule.expansion), str(rule.alias or (symbol if has_method else "")), layout)
