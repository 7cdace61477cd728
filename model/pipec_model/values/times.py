"""`Time` and `Duration`, which are CEL's `timestamp` and `duration`.

As data, each is text in one spelling: `"2026-03-01T02:00:00Z"` and `"90s"`. So equal values have equal text, in JSON,
scripts, keys and the store alike. The classes here stand in for that text only while an expression works on it.
"""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache, total_ordering
from typing import Any, ClassVar, Self

from pipec_grammar.literals import MAX_INT, MIN_INT
from pipec_model.schedules import zone_named
from pipec_model.values.data import quoted

SECOND = 10**9
NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": SECOND, "m": 60 * SECOND, "h": 3600 * SECOND}
NANOSECONDS["d"] = 24 * NANOSECONDS["h"]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


@total_ordering
class Nanoseconds:
    """It equals its own text, which is how a list or record from outside an expression holds it."""

    __slots__ = ("count",)
    RANGE: ClassVar[range]
    OUT_OF_RANGE: ClassVar[str]

    def __init__(self, count: int) -> None:
        if count not in self.RANGE:
            raise ValueError(self.OUT_OF_RANGE)
        self.count = count

    def __eq__(self, other: Any) -> bool:
        return bool(self.count == other.count if type(other) is type(self) else str(self) == other)

    def __lt__(self, other: Self) -> bool:
        return self.count < other.count

    def __hash__(self) -> int:
        return hash(str(self))


class Time(Nanoseconds):
    """A moment, counted from the start of 1970 in UTC. Making one raises ValueError."""

    __slots__ = ()
    PIPEC_KIND = "Time"
    RANGE = range(-62_135_596_800 * SECOND, 253_402_300_800 * SECOND)
    OUT_OF_RANGE = "a Time must be in the years 1 to 9999"

    @classmethod
    def parse(cls, text: str) -> Self:
        """RFC 3339 and its everyday shortenings. A date alone is its first moment in UTC."""
        found = _TIME.fullmatch(text)
        if found is None:
            raise ValueError(f'{quoted(text)} is not a Time; write it like "2026-03-01T02:00:00Z" or "2026-03-01"')
        if found["clock"] and not found["offset"]:
            raise ValueError(f"{quoted(text)} has no time zone; add `Z` for UTC, or an offset such as `+01:00`")
        try:
            moment = datetime.fromisoformat(
                f"{found['day']}T{found['clock'] or '00:00'}{found['offset'] or 'Z'}".upper()
            )
        except ValueError as error:
            raise ValueError(f"{quoted(text)} is not a Time: {error}") from None
        return cls(cls._count(moment) + int((found["fraction"] or "")[:9].ljust(9, "0")))

    @classmethod
    def of(cls, moment: date) -> Self:
        if not isinstance(moment, datetime):
            moment = datetime(moment.year, moment.month, moment.day, tzinfo=UTC)
        if moment.utcoffset() is None:
            raise ValueError(f"the datetime {moment} has no time zone; give it one, such as `tzinfo=datetime.UTC`")
        return cls(cls._count(moment))

    @staticmethod
    def _count(moment: datetime) -> int:
        return (moment - _EPOCH) // _MICROSECOND * 1000

    def to_python(self, zone: tzinfo = UTC) -> datetime:
        try:
            return (_EPOCH + self.count // 1000 * _MICROSECOND).astimezone(zone)
        except OverflowError:
            raise ValueError(self.OUT_OF_RANGE) from None

    def format(self, pattern: str, zone: str = "UTC") -> str:
        check_pattern(pattern)
        moment = self.to_python(find_zone(zone))
        # C's own `%s` would read the time as a local one.
        return re.sub(
            _DIRECTIVE, lambda each: str(self.count // SECOND) if each[0] == "%s" else moment.strftime(each[0]), pattern
        )

    def __str__(self) -> str:
        return f"{self.to_python().isoformat(timespec='seconds')[:19]}{_fraction(self.count)}Z"


class Duration(Nanoseconds):
    """A length of time, which may be negative. Making one raises ValueError."""

    __slots__ = ()
    PIPEC_KIND = "Duration"
    RANGE = range(MIN_INT, MAX_INT + 1)
    OUT_OF_RANGE = "a Duration must be within 292 years"

    @classmethod
    def parse(cls, text: str) -> Self:
        """CEL's spellings, such as `1h30m` and `-1.5s`, and days."""
        if len(text) > 200 or not re.fullmatch(f"[+-]?(?:0|(?:{_AMOUNT})+)", text):
            raise ValueError(f'{quoted(text)} is not a Duration; write it like "90s", "1h30m" or "7d"')
        count = sum(
            int(whole + fraction) * NANOSECONDS[unit] // 10 ** len(fraction)
            for whole, fraction, unit in re.findall(_AMOUNT, text)
        )
        return cls(-count if text[0] == "-" else count)

    @classmethod
    def of(cls, length: timedelta) -> Self:
        return cls(length // _MICROSECOND * 1000)

    def to_python(self) -> timedelta:
        return self.whole("us") * _MICROSECOND

    def whole(self, unit: str) -> int:
        """How many of the unit it holds, rounded towards zero."""
        return abs(self.count) // NANOSECONDS[unit] * (-1 if self.count < 0 else 1)

    def __str__(self) -> str:
        return f"{'-' * (self.count < 0)}{abs(self.count) // SECOND}{_fraction(abs(self.count))}s"


def is_time(text: str) -> bool:
    return _TIME.fullmatch(text) is not None


@lru_cache(maxsize=256)
def find_zone(name: str) -> tzinfo:
    """The zone with an IANA name, or with a fixed offset such as `+05:30`. Raises ValueError."""
    if name == "UTC":
        return UTC
    if offset := re.fullmatch(r"([+-]?)([01]?[0-9]|2[0-3]):([0-5][0-9])", name):
        return timezone(timedelta(hours=int(offset[2]), minutes=int(offset[3])) * (-1 if offset[1] == "-" else 1))
    try:
        zone = zone_named(name) if name != "localtime" else None
    except (KeyError, ValueError, OSError):
        zone = None
    if zone is None:
        raise ValueError(f"there is no time zone {quoted(name)}")
    return zone


def check_pattern(pattern: str) -> None:
    """Raises ValueError unless it is a pattern of `strftime` that means the same on every system."""
    if "%" not in pattern:
        raise ValueError(f'the pattern {quoted(pattern)} writes no part of the time; use one like "%Y-%m-%d %H:%M"')
    if unknown := re.search("%.?", re.sub(_DIRECTIVE, "", pattern)):
        raise ValueError(f"`format` has no `{unknown[0]}` for a Time")


_DIRECTIVE = "%(?:[%aAbBdefFGHIjmMpsSTuUVwWyYzZ]|-[dHIjmMS])"
_AMOUNT = r"(?=\.?[0-9])([0-9]*+)\.?([0-9]*+)(ns|us|µs|ms|s|m|h|d)"
_TIME = re.compile(
    r"(?P<day>[0-9]{4}-[0-9]{2}-[0-9]{2})"
    r"(?:[Tt ](?P<clock>[0-9]{2}:[0-9]{2}(?P<seconds>:[0-9]{2})?)(?(seconds)(?:\.(?P<fraction>[0-9]++))?)"
    r"(?P<offset>[Zz]|[+-][0-9]{2}(?::?[0-5][0-9])?)?)?"
)


def _fraction(count: int) -> str:
    return f".{count % SECOND:09}".rstrip(".0")
