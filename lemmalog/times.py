"""Time is whole Unix seconds. The interfaces also take ISO 8601 text and `datetime`, where no zone means UTC."""

import math
import numbers
import re
import reprlib
from datetime import UTC, date, datetime, timedelta
from typing import Any

from lemmalog.errors import UsageError
from lemmalog.limits import MAX_TIME

Time = int | float | str | date
DAY = 86400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MIN_TIME = -62_135_596_800  # the start of the year 1


def parse_time(text: str) -> int:
    """Raises `ValueError` unless the text is ISO 8601."""
    if text.isdigit() and len(text) != len("20240601"):  # whose first digits could pass for a date
        raise ValueError(text)
    return _seconds(datetime.fromisoformat(text))


def check_time(time: object, role: str) -> int | None:
    """The second of an argument that may be None."""
    if time is None:
        return None
    refusal = (
        f"`{role}` is not a time" if isinstance(time, int) else f"`{role}` is {reprlib.repr(time)}, which is not a time"
    )
    if isinstance(time, date):
        time = _seconds(time if isinstance(time, datetime) else datetime(time.year, time.month, time.day))
    elif isinstance(time, str):
        try:
            time = parse_time(time.strip().upper())
        except ValueError:
            raise UsageError(refusal, 'pass Unix seconds as a number, or ISO 8601 such as "2024-06-01T09:00"') from None
    if isinstance(time, bool) or not isinstance(time, numbers.Real):
        raise UsageError(refusal, "pass Unix seconds, ISO 8601 text or a datetime")
    if not _MIN_TIME <= time <= MAX_TIME:  # type: ignore[operator]
        raise UsageError(f"{refusal} of the years 1 to 9999", "pass seconds, not milliseconds")
    return int(math.floor(time))  # noqa: RUF046 (NumPy's floor is its own type)


def read_time(given: Any) -> Any:
    """Where times come as text, digits are seconds, and nothing is None. All else is left for `check_time`."""
    if not isinstance(given, str):
        return given
    return int(given) if re.fullmatch(r"\s*-?[0-9]{1,30}\s*", given) else given or None


def check_clock(clock: object) -> int | None:
    """Where a manual clock starts, or None for the wall's."""
    if (start := check_time(clock, "clock")) is not None and start < 0:
        raise UsageError("`clock` is before 1970", "start it later; observations may still be of any time")
    return start


def show_time(second: int) -> str:
    return (_EPOCH + timedelta(seconds=second)).isoformat().replace("+00:00", "Z")


def show_date(second: int) -> str:
    """The day in UTC, or the number itself if it is beyond the calendar."""
    return (
        date.fromordinal(_EPOCH.toordinal() + second // DAY).isoformat()
        if _MIN_TIME <= second <= MAX_TIME
        else str(second)
    )


def _seconds(moment: datetime) -> int:
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(seconds=1)
