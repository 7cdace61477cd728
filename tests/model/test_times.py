from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipec_model.values.cel.evaluate import ExpressionError, compile_expression
from pipec_model.values.conform import Mismatch, conformer, to_python
from pipec_model.values.templates import compile_template
from pipec_model.values.times import Duration, Time
from pipec_model.values.types import DURATION, JSON, TIME, ListOf

# A Sunday, half an hour before Oslo's clocks go forward.
T = 'timestamp("2026-03-29T00:30:15.25Z")'


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (f"{T} + 1h", "2026-03-29T01:30:15.25Z"),
        (f"[{T} - timestamp('2026-03-28'), -2 * 250ms]", ["88215.25s", "-0.5s"]),
        (f"int({T})", 1774744215),
        ("timestamp(-1)", "1969-12-31T23:59:59Z"),
        ("timestamp('0001-01-01T01:00:00.000000001+01:00')", "0001-01-01T00:00:00.000000001Z"),
        (f"[{T}.getMonth(), {T}.getDate(), {T}.getDayOfMonth(), {T}.getDayOfWeek()]", [2, 29, 28, 0]),
        (f"[{T}.getDayOfYear(), {T}.getMilliseconds(), {T}.getHours('-02:30')]", [87, 250, 22]),
        (f"[{T}, {T} + 1h].map(t, t.format('%-d %H:%M %Z', 'Europe/Oslo'))", ["29 01:30 CET", "29 03:30 CEST"]),
        (f"{T}.format('%s%%', 'Asia/Tokyo')", "1774744215%"),
        ("[duration('1h30m').getMinutes(), (-90m).getHours(), 1.25s.getMilliseconds()]", [90, -1, 250]),
        ("[1m, 9s, 60s].distinct().sort()", ["9s", "60s"]),
        ("1d == duration('24h') && 1s in [1000ms] && 9s < 10s", True),
        ("'after %s'.format([90s])", "after 90s"),
    ],
)  # fmt: skip
def test_functions(text, value):
    assert repr(compile_expression(text)({})) == repr(value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("timestamp('9999-12-31T23:59:59.999999999Z') + duration('1ns')", "years 1 to 9999"),
        ("timestamp('9999-12-31T23:59:59Z').getDate('Asia/Tokyo')", "years 1 to 9999"),
        ("36500d * 3", "292 years"),
        ("timestamp('2026-02-30')", "day"),
        ("timestamp('2026-02-03T10:00:00')", "no time zone"),
        ("duration('90')", "not a Duration"),
        (f"{T}.getHours('../etc')", "no time zone"),
        (f"{T}.format('%99999Y')", "no `%9`"),
        ("1s * 1.5", "Duration and Float"),
    ],
)
def test_errors(text, message):
    with pytest.raises(ExpressionError, match=message):
        compile_expression(text)({})


@given(st.integers(Time.RANGE.start, Time.RANGE.stop - 1), st.integers(-(2**63), 2**63 - 1))
def test_the_text_reads_back(moment, length):
    assert Time.parse(str(Time(moment))).count == moment
    assert Duration.parse(str(Duration(length))).count == length


def test_every_spelling_enters_as_one():
    local = datetime(2026, 3, 1, 1, tzinfo=timezone(timedelta(hours=1)))
    given = ["2026-03-01", "2026-03-01 01:00+0100", "2026-03-01t00:00:00.000z", date(2026, 3, 1), local]
    assert set(conformer(ListOf(TIME))(given)) == {"2026-03-01T00:00:00Z"}
    assert {conformer(DURATION)("1.5m"), conformer(JSON)(timedelta(seconds=90))} == {"90s"}


@pytest.mark.parametrize(
    ("value", "type", "message"),
    [(datetime(2026, 3, 1), TIME, "no time zone"), ("01/03/2026", TIME, "write it like"), (90, DURATION, "unit")],
)
def test_what_is_ambiguous_is_refused(value, type, message):
    with pytest.raises(Mismatch, match=message):
        conformer(type)(value)


def test_python_gets_its_own_types():
    assert to_python(ListOf(TIME))(["2026-03-01T02:00:00Z"]) == [datetime(2026, 3, 1, 2, tzinfo=UTC)]
    assert to_python(DURATION)("-1.5s") == timedelta(seconds=-1.5)


def test_a_template_formats_a_time_and_names_a_file():
    template = compile_template('{{ t }} {{ t.format("%d %H", "Europe/Oslo") }} {{ f.stem() }}')
    assert template({"t": "2026-03-01T23:00:00Z", "f": "/x/a.fq.gz"}) == "2026-03-01T23:00:00Z 02 00 a"
