"""A call of something that always fails ends a branch as a `fail` does, in sources and in graphs."""

import pytest

from checking import build, codes, validated

LIBRARY = """
task Stop { fail "no" } task Note {} switch Coin() { case heads when true }
task Again { call Stop }
pipeline Refuse { use Note -> Again }
pipeline Either { use Coin.heads -> Stop use Coin.otherwise -> Again }
pipeline Sometimes { use Coin.heads -> Stop }
pipeline Recover { use Stop.error -> Note }
"""


def calling(callee):
    return f"""
        pipeline Main(n: Int) -> Int {{ use input -> Size use Size.big -> output use Size.otherwise -> Call }}
        switch Size(n: Int) {{ case big when n > 9 }}
        task Call {{ call {callee} }}
    """


@pytest.mark.parametrize(
    ("callee", "expected"),
    [("Stop", []), ("Again", []), ("Refuse", []), ("Either", []), ("Sometimes", ["T0013"]), ("Recover", ["T0013"])],
)
def test_only_a_callee_that_cannot_succeed_ends_the_branch(callee, expected):
    source = calling(callee) + LIBRARY
    assert codes(source) == expected
    assert codes(f'import {callee} from "library.pipe"' + calling(callee), {"library.pipe": LIBRARY}) == expected
    assert [each.code.id for each in validated(build(source))[1]] == expected
