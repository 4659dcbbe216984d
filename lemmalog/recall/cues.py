"""What the English of a question or an episode says besides its terms: dates, and signs of telling something."""

import re
from contextlib import suppress
from datetime import date
from typing import NamedTuple

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_MONTH = rf"(?P<name>(?ai:{'|'.join(_MONTHS)}))"
_DAY = r"[0-3]?[0-9](?![0-9])"
_WRITTEN = re.compile(
    rf"\b(?:(?P<before>{_DAY})(?:st|nd|rd|th)? (?:of )?)?{_MONTH}\b"
    rf"(?: (?P<after>{_DAY})(?:st|nd|rd|th)?)?(?:,? ?(?:of )?(?P<year>[0-9]{{4}}))?"
)
_ISO = re.compile(r"\b([0-9]{4})-([01][0-9])(?:-([0-3][0-9]))?")

ASKS_WHEN = re.compile(
    r"\s*(?:when|how long|(?:since|until) when|(?:in |on )?(?:what|which) (?:year|month|date|day))\b", re.I
)
TIME_WORDS = frozenset(
    """yesterday today tonight tomorrow ago recently last next since weekend week weeks month months year years
    monday tuesday wednesday thursday friday saturday sunday""".split()  # noqa: SIM905
)
OWN_WORDS = frozenset(["i", "me", "my", "we", "our"])


class Period(NamedTuple):
    """A month, perhaps of a known year, and perhaps a day of it."""

    year: int | None
    month: int
    day: int | None


def periods(question: str) -> list[Period]:
    found = [Period(int(year), int(month), int(day) if day else None) for year, month, day in _ISO.findall(question)]
    for match in _WRITTEN.finditer(question):
        name, day, year = match["name"], match["before"] or match["after"], match["year"]
        # "may" and "march" are also verbs, so those two need their capital, or a number beside them.
        if day or year or not (name in ("may", "march") or (name == "May" and not match.start())):
            found.append(
                Period(int(year) if year else None, _MONTHS.index(name.title()) + 1, int(day) if day else None)
            )
    return [period for period in found if 1 <= period.month <= 12]


def day_number(period: Period) -> int | None:
    """In days since 1970, if the period is one whole date."""
    with suppress(ValueError):
        if period.year and period.day:
            return (date(period.year, period.month, period.day) - date(1970, 1, 1)).days
    return None
