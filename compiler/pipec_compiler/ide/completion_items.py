"""What completion offers, and the offers that are the same in every file."""

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec import Struct

from pipec_compiler import ir
from pipec_compiler.ide import symbols
from pipec_compiler.ide.symbols import Kind, Symbol
from pipec_grammar.keywords import BODIES, DECLARATIONS


class Offer(Struct, frozen=True):
    """A `snippet` is inserted instead of the label. It marks what to fill in as `${1:this}`, and its end as `$0`.

    In a string, an editor cannot tell where the word began, so there an offer `replaces` so many characters.
    """

    label: str
    kind: Kind | Literal["keyword", "snippet"]
    detail: str = ""
    doc: str = ""
    snippet: str = ""
    replaces: int | None = None


def offered(found: Iterable[Symbol | None]) -> list[Offer]:
    return [offer(each.name, each) for each in found if each]


def offer(name: str, symbol: Symbol) -> Offer:
    return Offer(name, symbol.kind, symbol.signature.partition("\n")[0], symbol.doc)


def declared(names: Mapping[str, ir.Named | None], *kinds: type) -> list[Offer]:
    return [offer(name, symbols.declared(named)) for name, named in names.items() if named and isinstance(named, kinds)]


def keywords(words: Iterable[str]) -> list[Offer]:
    return [Offer(word, "keyword") for word in words]


def declarations() -> list[Offer]:
    return keywords(DECLARATIONS) + _snippets(_DECLARATIONS)


def statements() -> list[Offer]:
    return keywords(BODIES["pipeline"][1]) + _snippets(_STATEMENTS)


def _snippets(texts: Mapping[str, str]) -> list[Offer]:
    return [Offer(f"{text.split()[0]} …", "snippet", detail, snippet=text) for detail, text in texts.items()]


_STATEMENTS = {
    "a loop over a list": "for ${1:item} in ${2:items} {\n\t$0\n}",
    "a loop whose passes run side by side": "parallel for ${1:item} in ${2:items} key ${3:item.id} {\n\t$0\n}",
    "a branch": "if ${1:condition} {\n\t$0\n}",
}
_DECLARATIONS = {
    "a task": "task ${1:Name}(${2:text}: ${3:Text}) -> ${4:Text} {\n\t$0\n}",
    "a pipeline": "pipeline ${1:Main}(${2:text}: ${3:Text}) -> ${4:Text} {\n\tuse input -> $0\n}",
    "a record": "type ${1:Name} { ${2:id}: ${3:Int} }",
    "a choice of texts": 'type ${1:Name} = "${2:one}" | "${3:other}"',
    "a constant": "let ${1:name} = ${2:0}",
    "an import": 'import ${2:Name} from "${1:other}.pipe"',
    "a state variable": "state ${1:count}: ${2:Int} = ${3:0}",
    "a switch": "switch ${1:Name}(${2:n}: ${3:Int}) {\n\tcase ${4:large} when ${5:n > 100}\n}",
    "a loop that changes each element": "map ${1:Name}(${2:items}: List<${3:Text}>) -> List<${4:Text}> {}",
    "a loop that keeps some elements": "filter ${1:Name}(${2:items}: List<${3:Text}>) {}",
    "a loop over a list": "foreach ${1:Name}(${2:items}: List<${3:Text}>) {}",
    "a conditional loop": "while ${1:Name}(${2:n}: ${3:Int}) {\n\tcondition ${4:n > 0}\n\tlimit ${5:100} or fail\n}",
    "a test": 'test "${1:it completes}" {\n\trun ${2:Main}\n\texpect ${3:status == "completed"}\n}',
}
