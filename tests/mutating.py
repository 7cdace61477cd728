"""Damaged graphs and sources, and what must hold for any of them."""

import json
import re
from copy import deepcopy

from checking import MAIN, workspace
from pipec.api.compile import check_graph
from pipec_compiler.lower import lower
from pipec_compiler.lower.ir_json import ir_json
from pipec_compiler.workspace import wirings_of
from pipec_grammar.diagnostic import has_errors
from pipec_grammar.edits.text import edited
from pipec_grammar.keywords import LINE_KEYWORDS
from pipec_grammar.parser.parse import parse_file
from pipec_grammar.source import Source
from pipec_model.graph.document import graph_bytes
from pipec_model.graph.fingerprint import fingerprint
from pipec_model.graph.nodes import TaskNode, all_nodes
from pipec_runtime.plan import Plan

ODD_TEXTS = ["", ".", "..", "a.b", "a\n", "\0", "é", "x.$"]
ODD_VALUES = [None, True, False, 0, -1, 2**64, 0.5, [], {}, [[]], {"type": "Int"}, *ODD_TEXTS]
TYPES = ["Int", "Int?", "Text", "Json", "File", "Dir?", "Error", "List<Int>", "List<Json>?", "Map<Text>", "chan<Int>"]
PORTS = ["ok", "error", "after", "end", "item", "index", "done", "start", "otherwise", "value", "input", "output"]
EXPRESSIONS = ["null", "[]", "{}", "[null]", "{'a': 1}", "state", "flow", "vars", "1", "'a'", "dyn(1)", "[[], [1]]"]
# In these, NAME stands for any word of the damaged text, and VALUE for an expression.
VALUES = [
    "NAME",
    "NAME",
    "NAME",
    "NAME.NAME",
    "NAME.error",
    "NAME.ok",
    "NAME[0]",
    "VALUE ?? VALUE",
    "[VALUE, VALUE]",
    '{"NAME": VALUE}',
    "VALUE + VALUE",
    "VALUE == VALUE ? VALUE : null",
    "NAME.groupBy(x, VALUE)",
    "NAME.sortBy(x, x.NAME)",
    "NAME.maxBy(x, x)",
    "NAME.flatten()",
    "NAME.stem()",
    "NAME.bytes()",
    "loop.index",
    "state.NAME",
    "attempt",
    "event.data",
    "1.5GB",
    "90s * 2",
    "timestamp(VALUE) - 1d",
    "[]",
    "{}",
    '"a"',
    "1",
    "true",
]
LINES = [
    "use NAME(VALUE)",
    "use NAME(VALUE, NAME = VALUE) as NAME",
    "use NAME() -> NAME",
    "use NAME as NAME",
    "let NAME = VALUE",
    "let fresh = VALUE",
    "return VALUE",
    "for NAME in VALUE { LINE }",
    "parallel for x in [1] key VALUE as NAME { LINE LINE }",
    "if VALUE { LINE } else if true { LINE } else { LINE }",
    "if true { LINE }",
    "parallel { LINE }",
    "use NAME.error -> NAME.after",
]
STATEMENTS = [
    "needs cpus = VALUE, memory = VALUE",
    "needs NAME = 1",
    "temp",
    "isolated",
    "always",
    'env pip "six"',
    'env container "NAME"',
    "retry 2 backoff VALUE jitter",
    "timeout VALUE",
    "set state.NAME = VALUE",
    "call NAME",
    "stage SheetStage with sheet = VALUE",
]
DECLARATIONS = [
    "let NAME = VALUE",
    "let fresh = VALUE",
    'type NAME = "a" | "b"',
    'type NAME = File with "^.x"',
    "shared state NAME: Int = VALUE",
    "on failed NAME when VALUE key VALUE run NAME with NAME = VALUE",
    'on webhook "w" secret "S" run NAME',
    'on file "*.csv" settle VALUE run NAME',
    'on schedule "0 2 * * *" zone "UTC" catchup VALUE run NAME',
    'test "t" { run NAME mock NAME fails "x" as NAME when VALUE mock NAME returns VALUE expect steps["NAME"].NAME }',
]
_TOKEN = re.compile(r'"""(?s:.*?)"""|"[^"\n]*"|\'[^\'\n]*\'|\w+|->|\S')


def damaged_graph(document, donors, random):
    """A copy with a few parts dropped, renamed, replaced or grafted from the like part of a donor."""
    document = deepcopy(document)
    for flow in (document, *document.get("pipelines", {}).values()) if random.random() < 0.7 else ():
        del flow["order"], flow["units"]
        for node in flow["nodes"]:
            node.pop("body", None), node.pop("alternatives")
    for _ in range(random.choice([1, 1, 2, 3])):
        places = list(_places(document))
        holder, key, role = random.choice(places)
        alike = [(each, name) for each, name, its in _places(random.choice([document, *donors])) if its == role]
        donor, name = random.choice(alike or [(holder, key)])
        words = [each[name] for each, name, _ in places if isinstance(each[name], str)]
        word = random.choice(random.choice([words, words, TYPES, PORTS, EXPRESSIONS]))
        match random.randrange(8):
            case 0:
                del holder[key]
            case 1:
                holder[key] = deepcopy(random.choice(ODD_VALUES))
            case 2:
                holder[key] = word
            case 3 if isinstance(holder, dict):
                holder[word] = holder.pop(key)
            case 4 | 5 if isinstance(holder[key], dict) and isinstance(donor[name], dict) and donor[name]:
                field = random.choice(list(donor[name]))
                holder[key][field] = deepcopy(donor[name][field])
            case 6 if isinstance(holder, list):
                holder.insert(random.randrange(len(holder)), deepcopy(donor[name]))
            case 7 if isinstance(key, str) and isinstance(holder[key], str):
                odd = random.choice([word, *ODD_TEXTS])
                document = json.loads(json.dumps(document).replace(json.dumps(holder[key]), json.dumps(odd)))
            case _:
                holder[key] = deepcopy(donor[name])
    return document


def _places(value, role=""):
    entries = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, inner in entries:
        if key != "source":
            inner_role = key if isinstance(key, str) else role + "[]"
            yield value, key, inner_role
            yield from _places(inner, inner_role)


def damaged_source(text, donors, random):
    """Most changes keep the text parsing, so that the checks behind the parser are reached."""
    for _ in range(random.choice([1, 1, 2, 3])):
        tokens = list(_TOKEN.finditer(text))
        words = [each for each in tokens if each[0][0].isalnum() or each[0][0] in "\"'"]
        if not words:
            break
        word = random.choice(words)
        alike = [each[0] for each in tokens if each[0][0].isalpha() and each[0].istitle() == word[0].istitle()]
        lines = text.splitlines()
        line = random.randrange(len(lines))
        match random.randrange(7):
            case 0:
                del lines[line]
                text = "\n".join(lines)
            case 1:
                found = random.choice(donors).splitlines()
                lines.insert(line, random.choice([each for each in found if each.startswith(" ")] or found))
                text = "\n".join(lines)
            case 2:
                text = re.sub(rf"\b{re.escape(word[0])}\b", random.choice([*TYPES, *PORTS, "É", "x" * 300]), text)
            case 3:
                ends = [each[0] for each in re.finditer(r"(?<=use )[\w.]+|(?<=-> )[\w.]+", text)] or PORTS
                source, target = (random.choice(ends).partition(".")[0] for _ in "st")
                port = random.choice(["", ".ok", ".error"])
                text = text.replace("use ", f"use {source}{port} -> {target}{random.choice(['', '.after'])} use ", 1)
            case _:
                odd = TYPES if word[0].istitle() else PORTS + EXPRESSIONS
                text = text[: word.start()] + random.choice(random.choice([alike or odd, odd])) + text[word.end() :]
    return text


def extended_source(text, random):
    """The text with a new statement, declaration or argument made of its own names, or with a line in a block."""
    bare = re.sub(r"//.*|" + _TOKEN.pattern, lambda found: found[0] * (found[0].isidentifier()) + " ", text)
    names = [each for each in bare.split() if each not in LINE_KEYWORDS]

    def filled(form, depth=0):
        choices = {
            "NAME": names,
            "VALUE": VALUES if depth < 2 else ["NAME", "1"],
            "LINE": LINES[: 6 if depth else None],
        }
        return re.sub("NAME|VALUE|LINE", lambda found: filled(random.choice(choices[found[0]]), depth + 1), form)

    pattern, forms = random.choice(
        [
            (r"(?m)(?=^ +use )", [f"{each}\n" for each in LINES]),
            (r"(?m)(?<=^    )(use|let) [^{}\n]*$", ["for x in [1, 2] { OLD }", "if true { OLD }", "if VALUE { OLD }"]),
            (r"(?<=[A-Za-z]\()[\w.]+(?=[,)])|(?<=in )[\w.]+|(?<=return )[\w.]+", VALUES),
            (r"(?=(shell|python|template) [\"'f])", STATEMENTS),
            (r"\Z", DECLARATIONS),
        ]
    )
    place = random.choice([*re.finditer(pattern, text)] or [re.search(r"\Z", text)])
    return f"{text[: place.start()]} {filled(random.choice(forms)).replace('OLD', place[0])} {text[place.end() :]}"


def try_graph(document):
    """The validated graph, which is stable and which the runtime can index, or None if it is explained away."""
    graph, found = check_graph("graph.json", json.dumps(document).encode())
    assert all(each.message and each.help and each.span.line for each in found)
    if has_errors(found):
        return None
    again, found = check_graph("graph.json", graph_bytes(graph))
    assert not has_errors(found), [each.message for each in found]
    assert fingerprint(again) == fingerprint(graph)
    plan = Plan(graph)
    for name in wirings_of(graph):
        plan.block(name)
    for node in all_nodes(graph):
        assert not isinstance(node, TaskNode) or plan.binding(node)
    return graph


def try_source(text, files=None):
    """The graphs of a source that `check` accepts, each of which must validate. Only a cycle may stop a build.

    No fix may leave a syntax error.
    """
    space = workspace(text, files)
    found = space.check(MAIN)
    assert all(each.message and each.help and each.span.line for each in found)
    for fix in (fix for each in found for fix in each.fixes if not space.module(MAIN).tree.diagnostics):
        if (source := fix.edits[0].span.source).name == str(MAIN):
            after = Source("", edited(source.span(0, len(source.text)), fix.edits))
            assert not parse_file(after).diagnostics, fix.title
    if has_errors(found):
        return []
    ir_json(space.module(MAIN))
    graphs = []
    for name in space.module(MAIN).pipelines:
        graph, found = lower(space, MAIN, name, ".")
        if graph is None:
            assert {each.code.id for each in found if each.severity == "error"} == {"T0001"}
            continue
        validated, found = check_graph("graph.json", graph_bytes(graph))
        assert not has_errors(found), [each.message for each in found]
        graphs.append(validated)
    return graphs
