"""Dates as people and programs write them.

The patterns decide what is a date, and pandas reads it. Left to itself, pandas takes May, T1 and 3/4 for
dates, refuses SAS's 31JAN2024:09:30:00, and swaps day and month from one cell to the next.
"""

from __future__ import annotations

import datetime
import re
from contextlib import suppress

import pandas as pd

ORDERS = ("dmy", "mdy", "ymd")
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:n]: i for i, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, 9)}
_ZONE = r"Z|UTC|[+-]\d\d:?(?:\d\d)?"
_TIME = rf"(?:(?:[T:]|,? +)(?P<time>\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[AP]M)? ?(?:{_ZONE})?))?"
_SPELLINGS = [
    re.compile(spelling + _TIME, re.IGNORECASE | re.ASCII)
    for spelling in (
        r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",
        r"(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)",
        r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<m>[a-z]{3,9})[.,]?[-/ ]?(?P<y>\d{4}|\d\d)",
        r"(?P<m>[a-z]{3,9})\.? (?P<d>\d\d?)(?:st|nd|rd|th)?,? (?P<y>\d{4})",
    )
]
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d{1,9})?)?", re.ASCII)
_ANY_ORDER = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)" + _TIME, re.IGNORECASE | re.ASCII)


def date_readings(text: str) -> dict[str, pd.Timestamp]:
    """The date that a text means under each order of day, month and year that can read it."""
    text = text.strip()
    if _ISO.fullmatch(text):  # by far the commonest, and quick to read
        with suppress(ValueError):
            return dict.fromkeys(ORDERS, pd.Timestamp(text))
    if match := _ANY_ORDER.fullmatch(text):
        a, b, c, time = match.group(1, 3, 4, "time")
        dates = {"dmy": _date(c, b, a, time), "mdy": _date(c, a, b, time), "ymd": _date(a, b, c, time)}
        return {order: date for order, date in dates.items() if date is not None}
    for spelling in _SPELLINGS:
        if (match := spelling.fullmatch(text)) and (date := _date(**match.groupdict())) is not None:
            return dict.fromkeys(ORDERS, date)
    return {}


def is_plain_date(text: str) -> bool:
    """Whether a text is the same date in every order, as 2024-01-31 and 31JAN2024 are."""
    dates = date_readings(text)
    return len(dates) == len(ORDERS) and len(set(dates.values())) == 1


def in_zone(date: pd.Timestamp, zone: datetime.tzinfo | None) -> pd.Timestamp:
    """The same instant in that time zone or, if either has no zone, the same time on the clock."""
    if date.tzinfo and zone:
        return date.tz_convert(zone)
    return (
        date.tz_localize(zone, ambiguous=True, nonexistent="shift_forward") if date.tzinfo or zone else date
    )


def _date(y: str, m: str, d: str, time: str | None) -> pd.Timestamp | None:
    month = int(m) if m.isdigit() else _MONTH_NUMBERS.get(m.lower(), 0)
    year = int(y) if len(y) == 4 else int(y) + (2000 if int(y) < 69 else 1900)  # as strptime does
    if len(y) > 1 and len(d) <= 2:
        with suppress(ValueError, OverflowError):
            return pd.Timestamp(f"{datetime.date(year, month, int(d))} {time or '00:00'}")
    return None
