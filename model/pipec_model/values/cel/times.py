"""What CEL's operators and functions do with a `Time` or a `Duration`."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from pipec_model.values.cel.operations import ORDERINGS
from pipec_model.values.times import SECOND, Duration, Nanoseconds, Time, find_zone
from pipec_model.values.types import BOOL, DURATION, INT, TEXT, TIME, Type
from pipec_model.values.work import NEW_VALUE_STEPS, ExpressionError, spend, spend_on_text

Row = tuple[str, tuple[Type, ...], Type, Callable[..., Any]]

# The function that turns each type's text into a value to work on.
READERS: dict[Type, str] = {TIME: "timestamp", DURATION: "duration"}

# As in CEL, all but `getDate` count from zero, and a week starts on Sunday.
_PARTS: dict[str, Callable[[datetime], int]] = {
    ".getFullYear": lambda moment: moment.year,
    ".getMonth": lambda moment: moment.month - 1,
    ".getDate": lambda moment: moment.day,
    ".getDayOfMonth": lambda moment: moment.day - 1,
    ".getDayOfWeek": lambda moment: moment.isoweekday() % 7,
    ".getDayOfYear": lambda moment: moment.timetuple().tm_yday - 1,
    ".getHours": lambda moment: moment.hour,
    ".getMinutes": lambda moment: moment.minute,
    ".getSeconds": lambda moment: moment.second,
    ".getMilliseconds": lambda moment: moment.microsecond // 1000,
}
TAKES_ZONE = {**dict.fromkeys(_PARTS, 1), ".format": 2}


def rows() -> list[Row]:
    """This part of the table in `functions`."""
    return [(name, parameters, result, _checked(code)) for name, parameters, result, code in _rows()]


def as_data(value: Any) -> Any:
    """An expression's result, with each time and duration in it as text."""
    if type(value) is list:
        return [as_data(item) for item in value]
    if type(value) is dict:
        return {key: as_data(item) for key, item in value.items()}
    return str(value) if isinstance(value, Nanoseconds) else value


def _rows() -> Iterator[Row]:
    yield "timestamp", (TEXT,), TIME, Time.parse
    yield "timestamp", (INT,), TIME, lambda seconds: Time(seconds * SECOND)
    yield "duration", (TEXT,), DURATION, Duration.parse
    yield "int", (TIME,), INT, lambda time: time.count // SECOND
    for each, reader in READERS.items():
        yield reader, (each,), each, lambda value: value
        yield "string", (each,), TEXT, str
        yield from ((name, (each, each), BOOL, code) for name, code in ORDERINGS.items())
    yield "+", (TIME, DURATION), TIME, lambda left, right: Time(left.count + right.count)
    yield "+", (DURATION, TIME), TIME, lambda left, right: Time(left.count + right.count)
    yield "+", (DURATION, DURATION), DURATION, lambda left, right: Duration(left.count + right.count)
    yield "-", (TIME, DURATION), TIME, lambda left, right: Time(left.count - right.count)
    yield "-", (TIME, TIME), DURATION, lambda left, right: Duration(left.count - right.count)
    yield "-", (DURATION, DURATION), DURATION, lambda left, right: Duration(left.count - right.count)
    yield "-", (DURATION,), DURATION, lambda length: Duration(-length.count)
    yield "*", (DURATION, INT), DURATION, lambda length, factor: Duration(length.count * factor)
    yield "*", (INT, DURATION), DURATION, lambda factor, length: Duration(length.count * factor)
    for parameters in ((TIME,), (TIME, TEXT)):
        yield from ((name, parameters, INT, _in_zone(part)) for name, part in _PARTS.items())
        yield ".format", (*parameters, TEXT), TEXT, format_time
    yield ".getHours", (DURATION,), INT, lambda length: length.whole("h")
    yield ".getMinutes", (DURATION,), INT, lambda length: length.whole("m")
    yield ".getSeconds", (DURATION,), INT, lambda length: length.whole("s")
    # CEL's definition has this one give only the part that is under a second.
    yield ".getMilliseconds", (DURATION,), INT, lambda length: length.whole("ms") - 1000 * length.whole("s")


def _in_zone(part: Callable[[datetime], int]) -> Callable[..., int]:
    return lambda time, zone="UTC": part(time.to_python(find_zone(zone)))


def format_time(time: Time, pattern: str, zone: str = "UTC") -> str:
    spend_on_text(len(pattern) * 10 * NEW_VALUE_STEPS)
    return time.format(pattern, zone)


def _checked(code: Callable[..., Any]) -> Callable[..., Any]:
    def checked(*operands: Any) -> Any:
        spend(5 * NEW_VALUE_STEPS)
        try:
            return code(*operands)
        except ValueError as error:
            raise ExpressionError(str(error)) from None

    return checked
