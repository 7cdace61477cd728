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
from pipec_model.graph.document import graph_bytes
from pipec_model.graph.fingerprint import fingerprint
from pipec_model.graph.nodes import TaskNode, all_nodes
from pipec_runtime.plan import Plan

ODD_TEXTS = ["", ".", "..", "a.b", "a\n", "\0", "é", "x.$"]
ODD_VALUES = [None, True, False, 0, -1, 2**64, 0.5, [], {}, [[]], {"type": "Int"}, *ODD_TEXTS]
TYPES = ["Int", "Int?", "Text", "Json", "File", "Dir?", "Error", "List<Int>", "List<Json>?", "Map<Text>", "chan<Int>"]
PORTS = ["ok", "error", "after", "end", "item", "index", "done", "start", "otherwise", "value", "input", "output"]
EXPRESSIONS = ["null", "[]", "{}", "[null]", "{'a': 1}", "state", "flow", "vars", "1", "'a'", "dyn(1)", "[[], [1]]"]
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
    """The graphs of a source that `check` accepts, each of which must validate. Only a cycle may stop a build."""
    space = workspace(text, files)
    found = space.check(MAIN)
    assert all(each.message and each.help and each.span.line for each in found)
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
