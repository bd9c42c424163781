"""Finds the period that a query names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

DAY = timedelta(days=1)
# Things are often written down some days after they happen, and seldom before, time zones aside.
LEAD = DAY
MAX_LAG = 7 * DAY

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "few": 4}
_UNIT_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}

_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?(?: ?(?:-|\u2013|to|and) ?(?P<last_day>\d\d?)(?:st|nd|rd|th)?)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})"
_UNIT = r"(?P<unit>day|week|month|year)"
_PREPOSITION = r"(?:in|during|since|throughout|(?:start|beginning|middle|end|weeks?|half) of|early|late|mid|last|this)"
_QUANTITY = r"(?! ?(?:ms|[kmg]i?b|bytes?|bits?|(?:milli)?seconds?|steps?|rows?|lines?|files?|tokens?|chars?)\b)"


def _standalone(pattern: str) -> re.Pattern[str]:
    """Not part of a version, address, path or identifier."""
    return re.compile(rf"(?<![\w./:#-]){pattern}(?!\w|[./:-]\d)")


# Most specific first: a later pattern cannot claim text that an earlier one has.
_CALENDAR_PATTERNS = [
    _standalone(pattern)
    for pattern in (
        rf"{_YEAR}[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)(?:t[\d:.+z-]+)?",
        rf"(?P<either>\d\d?)/(?P<other>\d\d?)/{_YEAR}",
        rf"{_DAY}(?: of |[ -])?{_MONTH}(?:, ?|[ -]){_YEAR}",
        rf"{_MONTH} {_DAY}(?:, ?| ){_YEAR}",
        rf"{_MONTH}(?:, ?| of | ){_YEAR}",
        rf"{_YEAR}-(?P<month>\d\d)",
        rf"q(?P<quarter>[1-4]) {_YEAR}",
        rf"{_MONTH} {_DAY}",
        rf"{_DAY}(?: of)? (?!may [a-z]){_MONTH}",
        rf"(?:on|from|since|between) (?:the )?{_DAY}(?: of)? {_MONTH}",
        rf"(?:from|between) {_MONTH}(?= (?:to|and|until|through) )",
        rf"{_PREPOSITION}[ -](?<!this ){_MONTH}(?!'s)",
        rf"(?:{_PREPOSITION}|year|(?:spring|summer|autumn|fall|winter)(?: of)?)[ -]{_YEAR}{_QUANTITY}",
    )
]
_RELATIVE = _standalone(
    rf"(?:(?P<word>today|tonight|this (?:morning|afternoon|evening)|(?:day before )?yesterday|last night)"
    rf"|(?:last|on) (?P<weekday>{'|'.join(_WEEKDAYS)})"
    rf"|(?:(?P<which>this|last|past) )?(?:{_COUNT} )?{_UNIT}s?(?P<ago> ago)?)"
)
_YEAR_RANGE = _standalone(rf"(?:between|from) {_YEAR} (?:and|to) (?P<last_year>(?:19|20)\d\d){_QUANTITY}")
# Nearly every query has none of these, and is done with after one search.
_HINT = re.compile(rf"(?:19|20)\d\d|\b{_MONTH}|day|night|week|month|year|morning|afternoon|evening")
_MAX_QUERY_CHARACTERS = 2000


@dataclass(frozen=True)
class Period:
    """From `start` up to, but not including, `end`."""

    start: datetime
    end: datetime

    @property
    def window(self) -> tuple[datetime, datetime]:
        """The times at which a memory may be about this period."""
        return self.start - LEAD, self.end + min(MAX_LAG, (self.end - self.start) * 4)


def named_period(query: str, now: datetime) -> Period | None:
    """The span of all the dates in a query, in the time zone of `now`. A date with no year is the latest past one."""
    text = query[:_MAX_QUERY_CHARACTERS].lower()
    if not _HINT.search(text):
        return None
    text = " ".join(text.split())
    periods = list(_calendar_periods(text, now)) or list(_relative_periods(text, now))
    if not periods:
        return None
    start, end = min(period.start for period in periods), max(period.end for period in periods)
    return Period(start, max(end, now) if re.search(r"\bsince\b", text) and len(periods) == 1 else end)


def _calendar_periods(text: str, now: datetime) -> Iterator[Period]:
    if years := _YEAR_RANGE.search(text):
        for year in years.group("year", "last_year"):
            yield _months(int(year), 1, 12, now.tzinfo)
    dates: list[re.Match[str]] = []
    for pattern in _CALENDAR_PATTERNS:
        dates += pattern.finditer(text)
        text = pattern.sub(lambda match: "|" * len(match[0]), text)
    # A date with no year comes before the one that follows it, as in "from 3 May to 9 June 2023", or before now.
    latest = now
    for match in sorted(dates, key=re.Match.start, reverse=True):
        date = match.groupdict()
        try:
            period = _calendar_period(date, int(date.get("year") or latest.year), now.tzinfo)
            if "year" in date:
                latest = period.end - DAY
            elif period.start > latest:
                period = _calendar_period(date, latest.year - 1, now.tzinfo)
        except ValueError:  # no such day
            continue
        yield period


def _calendar_period(date: dict[str, str], year: int, zone: tzinfo | None) -> Period:
    if "quarter" in date:
        return _months(year, int(date["quarter"]) * 3 - 2, 3, zone)
    if "either" in date:  # month first, unless that is impossible
        month, day = int(date["either"]), int(date["other"])
        start = datetime(year, *((month, day) if month <= 12 else (day, month)), tzinfo=zone)
        return Period(start, start + DAY)
    if "month" not in date:
        return _months(year, 1, 12, zone)
    month = int(date["month"]) if date["month"].isdigit() else _MONTHS.index(date["month"][:3]) + 1
    if "day" not in date:
        return _months(year, month, 1, zone)
    first, last = sorted(
        datetime(year, month, int(d), tzinfo=zone) for d in (date["day"], date.get("last_day") or date["day"])
    )
    return Period(first, last + DAY)


def _months(year: int, month: int, count: int, zone: tzinfo | None) -> Period:
    years_on, end_month = divmod(month - 1 + count, 12)
    return Period(datetime(year, month, 1, tzinfo=zone), datetime(year + years_on, end_month + 1, 1, tzinfo=zone))


def _relative_periods(text: str, now: datetime) -> Iterator[Period]:
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    for match in _RELATIVE.finditer(text):
        if match["word"]:
            days_back = {"yesterday": 1, "last night": 1, "day before yesterday": 2}.get(match["word"], 0)
            yield _calendar_unit("day", today - days_back * DAY)
        elif match["weekday"]:
            days_back = (today.weekday() - _WEEKDAYS.index(match["weekday"])) % 7 or 7
            yield _calendar_unit("day", today - days_back * DAY)
        elif match["ago"] and match["count"]:
            half_unit = _UNIT_DAYS[match["unit"]] // 2 * DAY
            then = today - _duration(match)
            yield Period(then - half_unit, then + half_unit + DAY)
        elif match["which"] == "past" or (match["which"] and match["count"]):
            yield Period(today - _duration(match), today + DAY)
        elif match["which"] and not text.startswith(" of ", match.end()):  # not "the last week of term"
            current = _calendar_unit(match["unit"], today)
            yield current if match["which"] == "this" else _calendar_unit(match["unit"], current.start - DAY)


def _duration(match: re.Match[str]) -> timedelta:
    count = match["count"] or "one"
    return (int(count) if count.isdigit() else _COUNTS[count]) * _UNIT_DAYS[match["unit"]] * DAY


def _calendar_unit(unit: str, day: datetime) -> Period:
    """The day, week, month or year that holds a day."""
    if unit == "day":
        return Period(day, day + DAY)
    if unit == "week":
        monday = day - day.weekday() * DAY
        return Period(monday, monday + 7 * DAY)
    return _months(day.year, day.month, 1, day.tzinfo) if unit == "month" else _months(day.year, 1, 12, day.tzinfo)
