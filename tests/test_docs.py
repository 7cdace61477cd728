"""The examples in the README, docs/ and the diagnostics' explanations are tests.

Each page runs from top to bottom in a folder of its own.

| A block marked | Must |
|---|---|
| `pipe` | Check with no diagnostics |
| `pipe expect=T0002,S0003` | Give exactly those codes |
| `LANGUAGE file=NAME` | Also be saved under that name |
| `console` | Print the lines below each `$ ` command, where `...` matches anything |

Other blocks are not run. The folder starts with a copy of samples/.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

import pipec
from driving import COMMAND, ROOT
from pipec.api.explaining import explanations

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize(
    "page", [*PAGES, *(each.path for each in explanations())], ids=lambda page: page.name
)


class Block(NamedTuple):
    place: str
    language: str
    text: str
    file: str | None = None
    expect: str = ""


@every_page
def test_examples(page, project, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(COMMAND).parent), prepend=os.pathsep)
    shutil.copytree(ROOT / "samples", project / "samples")
    blocks = list(blocks_of(page))
    # A source may name a file that is shown further down, so each file starts as its first version.
    for block in reversed(blocks):
        if block.file:
            save(project / block.file, block.text)

    for block in blocks:
        if block.file:
            save(project / block.file, block.text)
        if block.language == "pipe":
            check_source(block, project / (block.file or ".example.pipe"))
        elif block.language == "console":
            run_commands(block)


@every_page
def test_relative_links_resolve(page):
    links = [
        urlsplit(child.attrs.get("href") or child.attrs["src"])
        for token in tokens_of(page)
        for child in token.children or ()
        if child.type in ("link_open", "image")
    ]
    assert [link.geturl() for link in links if not link.scheme and not resolves(page, link)] == []


def test_the_readme_links_to_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks_of(page):
    for token in tokens_of(page):
        if token.type == "fence" and token.info:
            language, *options = token.info.split()
            place = f"{page.name}:{token.map[0] + 1}"
            yield Block(place, language, token.content, **dict(option.split("=", 1) for option in options))


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def check_source(block, path):
    save(path, block.text)
    found = pipec.check(path)
    expected = block.expect.split(",") if block.expect else []
    assert sorted(each.code for each in found) == sorted(expected), f"{block.place}: {found}"


def run_commands(block):
    before, *examples = re.split(r"^\$ ", block.text, flags=re.MULTILINE)
    assert not before, f"{block.place}: a console block starts with a command"
    for example in examples:
        command, _, expected = example.partition("\n")
        printed = subprocess.run(
            ["bash", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=120,
        ).stdout
        pattern = ".*".join(map(re.escape, trimmed(expected).split("...")))
        assert re.fullmatch(pattern, trimmed(printed), re.DOTALL), f"{block.place}: `{command}` printed:\n{printed}"


def trimmed(text):
    return "\n".join(line.rstrip() for line in text.rstrip().splitlines())


def resolves(page, link):
    target = page.parent / unquote(link.path) if link.path else page
    return target.exists() and (not link.fragment or unquote(link.fragment) in anchors_of(target))


def anchors_of(page):
    tokens = tokens_of(page)
    headings = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
