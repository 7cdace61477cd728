"""Each fixture gives exactly the codes that its `// expect: CODE` comments name, on their lines."""

import re
from pathlib import Path

import pytest

from checking import check

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.pipe")), ids=lambda path: path.stem)
def test_a_fixture_gives_its_marked_codes(path):
    source = path.read_text(encoding="utf-8")
    marked = [
        (number, code)
        for number, line in enumerate(source.split("\n"), start=1)
        for code in re.findall(r"\b[A-Z]\d{4}\b", line.partition("// expect:")[2])
    ]
    diagnostics = check(source)
    assert sorted((found.span.line, found.code.id) for found in diagnostics) == sorted(marked)
    assert all(found.message and found.help for found in diagnostics)
