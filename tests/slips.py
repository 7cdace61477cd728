"""Makes every single slip in a sound program, and judges what `check` says of it.

`python tests/slips.py [FILE…]` prints the shares for those files, or for the samples and the manual's examples.
"""

import argparse
import re
from collections import Counter
from pathlib import Path
from random import Random
from typing import NamedTuple

from msgspec import structs

from pipec_compiler.workspace import Workspace
from pipec_grammar import syntax
from pipec_grammar.expression import Node
from pipec_grammar.parser.declarations import read_file
from pipec_grammar.source import Source
from pipec_grammar.tokens import scan

ROOT = Path(__file__).parents[1]
_OTHER_TYPES = ("Int", "Text", "Bool", "File", "Float", "List<Text>")


class Program(NamedTuple):
    path: Path
    text: str

    def module(self, text):
        return Workspace(lambda path: text.encode() if path == self.path else path.read_bytes()).module(self.path)

    def messages(self, text):
        return self.module(text).diagnostics

    @property
    def form(self):
        pipelines = self.module(self.text).pipelines.values()
        return "arrows" if all(each.wiring.has_only_arrows for each in pipelines) else "arguments"


class Slip(NamedTuple):
    """`new` stands for `text[start:end]`. A connection that is gone has no place, so any line with an end will do."""

    kind: str
    start: int
    end: int
    new: str
    ends: tuple[str, ...] = ()


class Outcome(NamedTuple):
    """One message is `at` the slip if it marks that line, and `first_at` if that is its main place."""

    text: str
    messages: list
    at: bool
    first_at: bool
    repaired: bool


def programs(paths=()):
    """Those that have a pipeline, and of which `check` says nothing."""
    found = [Program(path, path.read_text("utf-8")) for path in paths or sorted(ROOT.glob("samples/**/*.pipe"))]
    for page in () if paths else sorted(ROOT.glob("docs/*.md")):
        examples = re.findall(r"(?ms)^```pipe\b[^\n]*\n(.*?)^```", page.read_text("utf-8"))
        found += [Program(page.with_name(f"{page.stem}_{number}.pipe"), text) for number, text in enumerate(examples)]
    return [each for each in found if (module := each.module(each.text)).pipelines and not module.diagnostics]


def slips(text, random):
    source = Source("", text)
    scanned = scan(source)
    nodes = list(_nodes(read_file(source, scanned).declarations))
    kinds = _kinds_of_names(nodes)
    types = [each for each in nodes if isinstance(each, syntax.TypeName)]
    for token in scanned.tokens:
        word, start, end = token.text, token.span.start, token.span.end
        if word in tuple("()[]{}") or (word in ("<", ">") and any(x.span.start < start < x.span.end for x in types)):
            yield Slip("dropped bracket", start, end, "")
        elif word in (",", ":"):
            yield Slip("dropped comma or colon", start, end, "")
        elif token.kind == "word" and (kind := kinds.get(word) if token.type == "NAME" else "keyword"):
            yield Slip(f"misspelt {kind}", start, end, _misspelt(word, random))
    for each in types:
        other = random.choice([name for name in _OTHER_TYPES if name != each.span.text])
        yield Slip("changed type", each.span.start, each.span.end, other)
    for each in nodes:
        if isinstance(each, syntax.Use):
            yield from _slips_in_use(each)
        elif isinstance(each, syntax.Return):
            yield Slip("dropped connection", each.span.start, each.span.end, "", ("pipeline",))


def _slips_in_use(use):
    start, end, node = use.span.start, use.span.end, (use.alias or use.source.node).text
    if use.target:
        target = use.target.node.text
        ends = (node, "pipeline" if target == "output" else target)
        yield Slip("dropped connection", start if use.arguments is None else use.parentheses.end, end, "", ends)
        if use.arguments is None and not use.alias:
            yield Slip("reversed connection", start, end, f"use {use.target.span.text} -> {use.source.span.text}")
    for argument in use.arguments or ():
        others = ", ".join(each.span.text for each in use.arguments if each is not argument)
        yield Slip("dropped connection", use.parentheses.start, use.parentheses.end, f"({others})")


def _nodes(value):
    if isinstance(value, Node):
        yield value
        value = structs.astuple(value)
    for each in value if isinstance(value, tuple) else ():
        yield from _nodes(each)


def _kinds_of_names(nodes):
    """A word is taken for the same kind of name wherever it stands."""
    kinds = {}
    for node in nodes:
        match node:
            case syntax.TypeName() | syntax.Record() | syntax.ChoiceType() | syntax.FileType():
                kinds[node.name.text] = "type"
            case syntax.Task() | syntax.Switch() | syntax.Loop() | syntax.Pipeline() | syntax.Let():
                kinds[node.name.text] = "node"
                kinds |= {each.name.text: "parameter" for each in getattr(node, "parameters", ())}
                if isinstance(outputs := getattr(node, "outputs", None), tuple):
                    kinds |= {each.name.text: "port" for each in outputs}
            case syntax.End():
                kinds[node.node.text] = "node"
                kinds |= {node.port.text: kinds.get(node.port.text, "port")} if node.port else {}
            case syntax.Use(alias=alias) if alias:
                kinds[alias.text] = "node"
    return kinds


def _misspelt(word, random):
    """A letter is dropped, doubled or changed, or two are swapped."""
    at = random.randrange(len(word))
    before, letter, after = word[:at], word[at], word[at + 1 :]
    typos = [letter * 2 + after, random.choice("aeinrst") + after, after[:1] + letter + after[1:], after]
    return random.choice([before + each for each in typos if before + each not in (word, "")])


def outcome(program, slip):
    """None if the slip leaves a program of which nothing is said, as when it renames a parameter that nobody reads."""
    text = program.text[: slip.start] + slip.new + program.text[slip.end :]
    messages = program.messages(text)
    if not messages:
        return None
    source = Source("", text)
    # A bracket on a line of its own is missed at the end of the line above.
    lines = {source.position(at)[0] for at in (slip.start, len(text[: slip.start + len(slip.new)].rstrip()))}

    def is_at(span):
        marked = range(span.line, source.position(span.end)[0] + 1) if span.source.text == text else ()
        return any(line in lines or set(slip.ends) & set(re.findall(r"\w+", source.line(line))) for line in marked)

    found, is_one = messages[0], len(messages) == 1
    at = is_one and any(map(is_at, [found.span, *(label.span for label in found.related)]))
    repaired = any(each.fix and not program.messages(fixed(text, each.fix)) for each in messages[:3])
    return Outcome(text, messages, at, is_one and is_at(found.span), repaired)


def fixed(text, fix):
    for edit in sorted(fix.edits, key=lambda edit: edit.span.start, reverse=True):
        if edit.span.source.text == fix.edits[0].span.source.text:
            text = text[: edit.span.start] + edit.text + text[edit.span.end :]
    return text


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--share", type=float, default=1, help="make only this share of the slips")
    parser.add_argument("--show", action="store_true", help="print each slip that falls short")
    options = parser.parse_args()
    random, counts = Random(options.seed), {}
    for program in programs(options.files):
        form = program.form
        for slip in [each for each in slips(program.text, random) if random.random() < options.share]:
            result = outcome(program, slip)
            for kind in (slip.kind, "~all"):
                marks = [name for name in ("at", "first_at", "repaired") if result and getattr(result, name)]
                counts.setdefault((form, kind), Counter()).update(["told" if result else "silent", *marks])
            if options.show and result and not (result.at and result.repaired):
                _show(program, slip, result)
    print("| Form | Slip | Still sound | Reported | One message at the slip | As its main place | Repaired |")
    print("|---" * 7 + "|")
    for (form, kind), count in sorted(counts.items()):
        shares = " | ".join(f"{count[name] / max(count['told'], 1):.1%}" for name in ("at", "first_at", "repaired"))
        print(f"| {form} | {kind.lstrip('~')} | {count['silent']} | {count['told']} | {shares} |")


def _show(program, slip, result):
    source, fault = Source("", result.text), "not repaired" if result.at else "not one message at the slip"
    line = source.position(slip.start)[0]
    change = f"{program.text[slip.start : slip.end]!r} to {slip.new!r}"
    print(f"{fault}: {slip.kind}, {change}, {program.path.name}:{line}: {source.line(line).strip()[:110]}")
    for each in result.messages:
        print(
            f"    {each.span.line} {each.code.id} {each.message[:130]}" + (f" [{each.fix.title}]" if each.fix else "")
        )


if __name__ == "__main__":
    main()
