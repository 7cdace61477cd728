"""What completion offers, and the offers that are the same in every file."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from pipec_compiler.ide.symbols import Kind, Symbol
from pipec_grammar.keywords import DECLARATIONS


class Offer(Struct, frozen=True):
    """A `snippet` is inserted instead of the label. It marks what to fill in as `${1:this}`, and its end as `$0`."""

    label: str
    kind: Kind | Literal["keyword", "snippet"]
    detail: str = ""
    doc: str = ""
    snippet: str = ""


def offered(symbols: Iterable[Symbol | None]) -> list[Offer]:
    return [Offer(each.name, each.kind, each.signature, each.doc) for each in symbols if each]


def keywords(words: Iterable[str]) -> list[Offer]:
    return [Offer(word, "keyword") for word in words]


def declarations() -> list[Offer]:
    snippets = [Offer(f"{text.split()[0]} …", "snippet", detail, snippet=text) for detail, text in _SNIPPETS.items()]
    return keywords(DECLARATIONS) + snippets


_SNIPPETS = {
    "a task": "task ${1:Name}(${2:text}: ${3:Text}) -> ${4:Text} {\n\t$0\n}",
    "a pipeline": "pipeline ${1:Main}(${2:text}: ${3:Text}) -> ${4:Text} {\n\tuse input -> $0\n}",
    "a record": "type ${1:Name} { ${2:id}: ${3:Int} }",
    "an import": 'import ${2:Name} from "${1:other}.pipe"',
    "a state variable": "state ${1:count}: ${2:Int} = ${3:0}",
    "a switch": "switch ${1:Name}(${2:n}: ${3:Int}) {\n\tcase ${4:large} when ${5:n > 100}\n}",
    "a loop that changes each element": "map ${1:Name}(${2:items}: List<${3:Text}>) -> List<${4:Text}> {}",
    "a loop that keeps some elements": "filter ${1:Name}(${2:items}: List<${3:Text}>) {}",
    "a loop over a list": "foreach ${1:Name}(${2:items}: List<${3:Text}>) {}",
    "a conditional loop": "while ${1:Name}(${2:n}: ${3:Int}) {\n\tcondition ${4:n > 0}\n\tlimit ${5:100} or fail\n}",
    "a test": 'test "${1:it completes}" {\n\trun ${2:Main}\n\texpect ${3:status == "completed"}\n}',
}
