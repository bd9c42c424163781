"""Times as people write them. One that could mean two things is refused, never guessed."""

import contextlib
import re
from datetime import UTC, date, datetime, timedelta, timezone
from typing import Any

from dateutil import parser

from memories.transfer.readers.entries import Unsettled, shown
from orgtree.errors import Invalid

ORDERS = ("dmy", "mdy", "ymd")
_NUMERIC = re.compile(r"(\d{1,4})[./-] ?(\d{1,2})[./-] ?(\d{1,4})\.?(?=$|[ ,T])")
_CLOCK = re.compile(r"^[ ,T]+\d\d?(:\d\d| ?[ap]m)", re.IGNORECASE)
_MONTH_NAME = re.compile("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_NAMED_OFFSET = re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)")  # dateutil would reverse its sign, as POSIX does
_DAY = r"\d{1,4}[./-]\d\d?[./-]\d{1,4}|\d{8}|(?:\d\d?[ -][A-Za-z]+[ -]|[A-Za-z]+ \d\d?,? )\d{4}"
_DAY_WITH_OFFSET = re.compile(rf"({_DAY}) ?(?:GMT|UTC)? ?(?:\+\d\d?(?::?\d\d)?|-\d\d:\d\d)")
_TWO_DIGITS_AROUND_MONTH = re.compile(
    rf"(\d\d)[ ./-]?((?:{_MONTH_NAME.pattern})[a-z]*)\.?[ ./-]?(\d\d)(?=$|[ ,T])", re.IGNORECASE
)


def iso_time(field: str, value: Any, order: str) -> str:
    """ISO 8601, in UTC. A time with no offset is in UTC already."""
    try:
        if not isinstance(value, str) or len(value) > 100:
            raise ValueError
        moment = _read(field, " ".join(value.split()), order)
        return (moment.astimezone(UTC) if moment.tzinfo else moment).isoformat()
    except (ValueError, OverflowError):
        wanted = f"a date in the order {order}" if order else "a whole date"
        raise Invalid.field(
            field, f"{shown(value)} is not {wanted}. Write it like 2026-01-05 or 2026-01-05 09:30 +01:00."
        ) from None


def _read(field: str, text: str, order: str) -> datetime:
    if day_alone := _DAY_WITH_OFFSET.fullmatch(text):
        text = day_alone[1]  # its midnight would be another day in UTC
    if not text.isdigit() or len(text) == len("20260105"):
        with contextlib.suppress(ValueError):
            return datetime.fromisoformat(text)
    if numeric := _NUMERIC.match(text):
        days = _readings(numeric.groups(), order)
        if len(days) > 1:
            raise _ambiguous(field, text, days)
        [day] = days
        clock = text[numeric.end() :]
        if clock and not _CLOCK.search(clock):
            raise ValueError
        text = f"{day}{clock}"
    elif named := _TWO_DIGITS_AROUND_MONTH.match(text):
        parts = (named[1], str(parser.parse(named[2], default=datetime(2000, 1, 1)).month), named[3])  # noqa: DTZ001
        days = {day: name for name in ("ymd", "dmy") for day in _readings(parts, name)}
        # Spreadsheets write the day first. That reading is taken unless the other is the likelier: later, yet past.
        likeliest = max(days, key=lambda day: (day <= datetime.now(UTC).date(), day))
        if not order and len(days) > 1 and days[likeliest] != "dmy":
            raise _ambiguous(field, text, days)
        [day] = _readings(parts, "ymd" if order == "ymd" else "dmy" if order else days[likeliest])
        text = f"{day}{text[named.end() :]}"
    elif not _MONTH_NAME.search(text):
        raise ValueError
    # dateutil fills in what is missing from a default, which two different defaults bring to light.
    first, second = (
        parser.parse(_NAMED_OFFSET.sub("", text), default=datetime(year, month, month), tzinfos=_zone)  # noqa: DTZ001
        for year, month in ((2000, 1), (2004, 3))
    )
    if first != second:
        raise ValueError
    return first


def _ambiguous(field: str, text: str, days: dict[date, str]) -> Invalid:
    readings = " or ".join(f"{day} ({name})" for day, name in days.items())
    return Unsettled("date_order", f"{field}: {shown(text)} is ambiguous. It may be {readings}.")


def _readings(parts: tuple[str, ...], order: str) -> dict[date, str]:
    days = {}
    for candidate in ["ymd"] if len(parts[0]) == 4 else [order] if order else ORDERS:
        named = dict(zip(candidate, parts, strict=True))
        year = "%Y" if len(named["y"]) == 4 else "%y"
        with contextlib.suppress(ValueError):
            days[datetime.strptime("{y} {m} {d}".format(**named), f"{year} %m %d").date()] = candidate  # noqa: DTZ007
    return days


def _zone(name: str | None, offset: int | None) -> timezone | None:
    if name and offset is None:
        raise ValueError  # CST and IST are each several zones
    return None if offset is None else timezone(timedelta(seconds=offset))
