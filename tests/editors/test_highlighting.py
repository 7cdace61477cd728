"""What all three highlighters must agree on. Each one's own names for things are reduced to a few kinds."""

import json
import re
from pathlib import Path

import pytest
from pygments.lexers import get_lexer_by_name

from driving import ROOT
from editing import VSCODE, need_neovim, need_node, neovim, output
from pipec_grammar.parser.parse import parse_file
from pipec_grammar.source import Source

GRAMMAR = (ROOT / "grammar" / "pipec_grammar" / "parser" / "pipe.lark").read_text(encoding="utf-8")
KEYWORDS = sorted(set(re.findall(r'"([a-z]+)"', GRAMMAR)))
EVERY_KEYWORD = Path(__file__).with_name("keywords.pipe").read_text(encoding="utf-8")
AS_NAMES = """
type R { «W»: Int, a: «W» }
task «W»(«W»: Int) @«W» -> («W»: Int) { call «W» with «W», «W» = a.«W» + «W» set state.«W» = f(«W») return «W» }
pipeline P { use «W» -> «W» use «W».«W» let «W» = a ?? «W» for «W» in «W» { if «W» { use «W»(«W») as «W» } } }
pipeline Q { use A(
    «W»,
) }
on failed «W» run «W»
switch S(
    «W»: Int
) { case «W» when «W» }
"""
QUOTES = [
    '"""\n    CODE\n"""',
    '"""CODE"""',
    '"""\n    CODE"""',
    '"""CODE\n"""',
    "'''\n  CODE\n'''",
    'r"CODE"',
    "'CODE'",
]
CODE = {
    "python": "«import» os",
    "shell": "«if» true; then :; fi",
    "template": "a {% «if» b %}",
    "template html": "<p>{% «if» b %}",
    "ask": "{% «if» b %}",
    "fail": "{% «if» b %}",
}
LEFT_OPEN = {
    "python": ["f(", "x = [1, {", "x = '", 'x = "', "x = f'{a", "x = '''", "# note", "def f(a,"],
    "shell": ['echo "', "echo '", "echo $(", "echo ${a", "echo `", "cat <<END", "case a in", "if a; then", "# note"],
    "template": ["{{ a", "{% if", "{# a", "{{ 'a"],
    "template html": ["<script>", "<!-- a"],
}

# The text between « and » must be of the kind that its list is filed under.
CASES = {
    "name": [AS_NAMES.replace("W", word) for word in KEYWORDS] + ["task T { send «each» }", "task «tasks» {}"],
    "embedded": [
        f"task T {{ {action} {quotes.replace('CODE', code)} }}" for action, code in CODE.items() for quotes in QUOTES
    ],
    "keyword": [
        f"task T {{ {action} {quotes.replace('CODE', code)} «cache» }}\n«pipeline» P {{}}"
        for action, codes in LEFT_OPEN.items()
        for code in codes
        for quotes in QUOTES
        if quotes[-1] not in code or quotes.startswith('"""')
    ]
    + ["task T { «send» «each» [1] }", "// A sentence.\n«task» T {}", r'task T { secret r"\" «cache» }'],
    "number": ["let a = [«2GB», «1.5GiB», «90s», «250ms»]"],
    "string": ['task T { return "«task // a»" }', r"task T { return 'a\' «use»' }", 'task T { python from "«if»" }'],
    "comment": ['«// task "a»', "«/// use»\ntask T {}"],
}


@pytest.fixture(params=["pygments", "textmate", "vim"])
def paint(request, tmp_path):
    """A function from sources to the kind of each character of each."""

    def kinds(sources):
        painter, names = PAINTERS[request.param]
        return [
            [
                kind
                for text, name in pairs
                for kind in [next((kind for kind, pattern in names.items() if re.search(pattern, name)), "name")]
                for _ in text
            ]
            for pairs in painter(sources, tmp_path)
        ]

    return kinds


def test_every_keyword_of_the_grammar_is_painted(paint):
    assert not parse_file(Source("keywords.pipe", EVERY_KEYWORD)).diagnostics
    [kinds] = paint([EVERY_KEYWORD])

    painted = {word[0] for word in re.finditer(r"\w+", EVERY_KEYWORD) if kinds[word.start()] == "keyword"}
    assert painted == {*KEYWORDS, "in"}


@pytest.mark.parametrize("expected", CASES)
def test_marked_text_is_of_its_kind(paint, expected):
    cases = CASES[expected]
    wrong = []
    for case, kinds in zip(cases, paint([re.sub("[«»]", "", case) for case in cases]), strict=True):
        for count, mark in enumerate(re.finditer("«(.*?)»", case)):
            start = mark.start() - 2 * count
            if (found := set(kinds[start : start + len(mark[1])])) != {expected}:
                wrong.append((case[: mark.end()], found))
    assert wrong == []


def paint_with_pygments(sources, _):
    """Pygments has one kind for the keywords of every language, so those inside quotes count as embedded."""
    lexer = get_lexer_by_name("pipe", stripnl=False)
    for source in sources:
        pairs, quotes = [], None
        for kind, text in lexer.get_tokens(source):
            pairs.append((text, f"{kind} inside" if quotes else str(kind)))
            if str(kind) == "Token.Literal.String" and re.fullmatch("r?(\"\"\"|'''|\"|')", text):
                quotes = None if text == quotes else quotes or text.lstrip("r")
        yield pairs


def paint_with_textmate(sources, _):
    need_node()
    return json.loads(output("node", VSCODE / "test" / "paint.js", input=json.dumps(sources)))


def paint_with_vim(sources, folder):
    need_neovim()
    (folder / "sources.json").write_text(json.dumps(sources), encoding="utf-8")
    script = """
        vim.bo.syntax = "pipe"
        local painted = {}
        for _, source in ipairs(vim.json.decode(io.open("sources.json"):read("*a"))) do
          local lines, found = vim.split(source, "\\n"), {}
          vim.api.nvim_buf_set_lines(0, 0, -1, true, lines)
          for row, line in ipairs(lines) do
            for column, character in line:gmatch("()([^\\128-\\191][\\128-\\191]*)") do
              table.insert(found, { character, vim.fn.synIDattr(vim.fn.synID(row, column, 1), "name") })
            end
            table.insert(found, { "\\n", "" })
          end
          table.insert(painted, found)
        end
        io.stdout:write(vim.json.encode(painted))
    """
    return json.loads(neovim(folder, script))


PAINTERS = {
    "pygments": (
        paint_with_pygments,
        {
            "embedded": r"Keyword\S* inside",
            "keyword": "Keyword$",
            "number": "Number",
            "string": "String",
            "comment": "Comment",
        },
    ),
    "textmate": (
        paint_with_textmate,
        {
            "embedded": r"meta\.embedded.* keyword\.control\S*\.(python|shell|jinja)$",
            "keyword": r"^source\.pipe keyword\.control\.pipe$",
            "number": "numeric",
            "string": " string",
            "comment": " comment",
        },
    ),
    "vim": (
        paint_with_vim,
        {
            "embedded": "^(pythonInclude|shConditional|pipeJinja)$",
            "keyword": "pipeKeyword",
            "number": "pipeNumber",
            "string": "pipeString",
            "comment": "pipeComment|pipeDocumentation",
        },
    ),
}
