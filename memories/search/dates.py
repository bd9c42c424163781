"""Reads what a query says about time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

from memories.search.terms import word_term

DAY = timedelta(days=1)
# Things are often written down some days after they happen, and seldom before, time zones aside.
LEAD = DAY
MAX_LAG = 7 * DAY

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_NUMBERS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_COUNTS = {"half an": 0.5, "a": 1, "an": 1, "couple": 2, "few": 4} | {word: n for n, word in enumerate(_NUMBERS, 1)}
_UNITS = {
    **dict.fromkeys(("minute", "min"), timedelta(minutes=1)),
    **dict.fromkeys(("hour", "hr", "h"), timedelta(hours=1)),
    "day": DAY,
    "week": 7 * DAY,
    "fortnight": 14 * DAY,
    "month": 30 * DAY,
    "year": 365 * DAY,
}
_CALENDAR_UNITS = ("day", "week", "month", "year")
# With these and stop words alone, a query asks for whatever is there. "Commit" and "store" may well be its topic.
_GENERAL_WORDS = frozenset(
    """
    add added all any anything can committed done entries entry everything fact facts find get give going happen
    happened happening happens item items know learn learned learnt list made memories memory new note noted notes one
    please recall recorded remember remembered said save saved say show something stored stuff tell thing things told
    up us down work worked write written wrote
    """.split()  # noqa: SIM905
)

_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?(?: ?(?:-|\u2013|to|and) ?(?P<last_day>\d\d?)(?:st|nd|rd|th)?)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?:a (?=couple|few))?(?P<count>\d{{1,3}}|(?:{'|'.join(_COUNTS)})\b)(?:(?<=couple) of)?"
_UNIT = rf"(?P<unit>{'|'.join(_UNITS)})"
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
    rf"|(?P<within>(?:in|over|during|within|for|from) the (?=last ))?"
    rf"(?:(?P<which>this|last|past) )?(?:{_COUNT} ?)?{_UNIT}s?(?P<ago> ago)?)"
)
_YEAR_RANGE = _standalone(rf"(?:between|from) {_YEAR} (?:and|to) (?P<last_year>(?:19|20)\d\d){_QUANTITY}")
# What comes before "last" as a verb, as in "do sessions last 30 minutes".
_SUBJECT = re.compile(r"\b(?:does|do|will|should|must)(?: (?!i |we |you )\w+){1,3}(?<! the)(?<! in)(?<! from) $")
# An idiom ends its clause: "at first, we" and "by noon at the latest", not "at first boot" or "look at the latest run".
_CLAUSE_END = r"(?! (?!(?:i|we|you|he|she|it|they|the|and|but|or|for|if|so|to)\b)\w)"
_NEWEST = re.compile(
    r"(?<![\w:@/=.`-])(?:most recent(?:ly)?|newest"
    rf"|(?!(?:(?<=at the )|(?<=at the very ))latest{_CLAUSE_END})latest"
    r"|last(?= (?:\w+ )??(?:notes?|memory|memories|entry|entries|things?)\b)(?! (?:names?|of) )"
    r"|(?:(?<=\bi )|(?<=\bwe )|(?<=\byou ))last(?= (?:noted?|write|wrote|saved?|commit|committed|learn|learned)\b)"
    r"|(?:(?<=note )|(?<=save )|(?<=write )|(?<=commit )|(?<=learn )|(?<=happened ))last(?! \w)"
    r")(?![\w`-]|[./:]\w)"
)
_PAST = re.compile(
    rf"\b(?:originally|previously|formerly|at first{_CLAUSE_END}"
    r"|before (?:the change|(?:it|that|this|they|we) (?:was |were )?changed)"
    # Not "the key used to sign" or "get used to it".
    r"|(?:(?<=\bi )|(?<=\bwe )|(?<=\byou )|(?<=\bhe )|(?<=\bshe )|(?<=\bthey )|(?<=\bwho ))used to"
    r"|used? to(?= (?:be|have)\b)"
    r"|(?:(?<=\bthe )|(?<=\bour )|(?<=\bmy ))(?:old|former)(?= \w)"
    r"|(?:(?<=\bwas the )|(?<=\bwere the ))(?:previous|original|earlier)(?= \w)"
    r")(?![\w-])"
)
# A cut is marked with a NUL, and takes with it the words that led up to it.
_CUT = re.compile(
    r"(?:\b(?:in|on|at|from|since|during|over|within|for|between|and|to|until|of|the) ){0,3}\0+(?:['\u2019]s\b)?",
    re.IGNORECASE,
)
_WORD = re.compile(r"(?<!\w['\u2019])\b\w+")  # less the tail of "what's"
# Nearly every query has none of these, and is done with at once.
_HINTS = frozenset(
    """
    january february march april june july august sept september october november december
    today tonight yesterday morning afternoon evening day week month year last past ago
    recent recently latest newest originally previously formerly change changed old former previous original earlier
    """.split()  # noqa: SIM905
).union(_MONTHS, _WEEKDAYS)
_LETTERS = re.compile(r"[a-z]+")
_OTHER_HINTS = re.compile(r"19\d\d|20\d\d|used?\s+to\b|at\s+first")
_MAX_QUERY_CHARACTERS = 2000


@dataclass(frozen=True)
class Period:
    """From `start` up to, but not including, `end`."""

    start: datetime
    end: datetime

    @property
    def window(self) -> tuple[datetime, datetime]:
        """The times at which a memory may be about this period."""
        slack = (self.end - self.start) * 4
        return self.start - min(LEAD, slack), self.end + min(MAX_LAG, slack)


@dataclass(frozen=True)
class QueryTime:
    """What a query says about time, and what else it says."""

    period: Period | None
    wants_newest: bool
    about_past: bool  # it asks for an earlier state, and gives no date
    topic: str  # the query less its time words; empty if that leaves nothing to search for


_Span = tuple[int, int]


def read_time(query: str, now: datetime) -> QueryTime:
    """The period spans all the query's dates, in the time zone of `now`. A date with no year is the latest past one."""
    head = query[:_MAX_QUERY_CHARACTERS]
    text = head.lower()
    if _HINTS.isdisjoint(_LETTERS.findall(text)) and not _OTHER_HINTS.search(text):
        return QueryTime(None, False, False, query)
    head = re.sub(r"\s+", " ", head)
    text = head.replace("\u0130", "I").lower()  # the one letter that grows, which would shift every span
    calendar, relative = dict(_calendar_periods(text, now)), dict(_relative_periods(text, now))
    period = _whole_period(list((calendar or relative).values()), text, now)
    # The "last" of "last week's notes" is taken.
    undated = _blank(text, [*calendar, *relative])
    newest, past = ([match.span() for match in pattern.finditer(undated)] for pattern in (_NEWEST, _PAST))
    spans = [*calendar, *relative, *newest, *past]
    topic = _topic(_blank(head, spans) + query[_MAX_QUERY_CHARACTERS:]) if spans else query
    return QueryTime(period, bool(newest), bool(past) and not period, topic)


def _whole_period(periods: list[Period], text: str, now: datetime) -> Period | None:
    if not periods:
        return None
    start, end = min(period.start for period in periods), max(period.end for period in periods)
    return Period(start, max(end, now) if re.search(r"\bsince\b", text) and len(periods) == 1 else end)


def _blank(text: str, spans: list[_Span]) -> str:
    for start, end in spans:
        text = text[:start] + "\0" * (end - start) + text[end:]
    return text


def _topic(blanked: str) -> str:
    topic = re.sub(r" (?=[?!.,;](?!\w))", "", " ".join(_CUT.sub(" ", blanked).split())).strip(" ,;:")
    words = _WORD.findall(topic)
    if topic.isupper() and len(words) > 2:  # in a shouted query, capitals mark no acronym
        words = [word.lower() for word in words]
    return topic if any(map(_is_topical, words)) else ""


def _is_topical(word: str) -> bool:
    if word.lower() in _GENERAL_WORDS:
        return False
    return word_term(word.lower()) is not None or (len(word) > 1 and word.isupper())


def _calendar_periods(text: str, now: datetime) -> Iterator[tuple[_Span, Period]]:
    if years := _YEAR_RANGE.search(text):
        for group in ("year", "last_year"):
            yield (years.start(), years.end(group)), _months(int(years[group]), 1, 12, now.tzinfo)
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
        yield match.span(), period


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


def _relative_periods(text: str, now: datetime) -> Iterator[tuple[_Span, Period]]:
    for match in _RELATIVE.finditer(text):
        if period := _relative_period(match, now):
            yield match.span(), period


def _relative_period(match: re.Match[str], now: datetime) -> Period | None:
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if match["word"]:
        days_back = {"yesterday": 1, "last night": 1, "day before yesterday": 2}.get(match["word"], 0)
        return _calendar_unit("day", today - days_back * DAY)
    if match["weekday"]:
        days_back = (today.weekday() - _WEEKDAYS.index(match["weekday"])) % 7 or 7
        return _calendar_unit("day", today - days_back * DAY)
    which, count, unit = match.group("which", "count", "unit")
    length = _UNITS[unit] * (int(count) if count and count.isdigit() else _COUNTS[count or "one"])
    if not length:
        return None
    if match["ago"] and count:
        margin = _UNITS[unit] * (2 if count == "few" else 0.5)
        if _UNITS[unit] < DAY:  # "40 minutes ago" is a round figure
            margin = max(margin, length / 4)
            return Period(now - length - margin, now - length + margin)
        then, days = today - length.days * DAY, margin.days * DAY
        return Period(then - days, then + days + DAY)
    if not which or _is_no_time(match):
        return None
    if which == "past" or count or match["within"] or unit not in _CALENDAR_UNITS:
        return Period(now - length, now + timedelta.resolution)  # which takes in this very moment
    current = _calendar_unit(unit, today)
    return current if which == "this" else _calendar_unit(unit, current.start - DAY)


def _is_no_time(match: re.Match[str]) -> bool:
    """Whether it is like "do keys last 24 hours", "the last week of term" or "a last minute change"."""
    if match["count"]:
        before = match.string[max(match.start() - 80, 0) : match.start()]
        return match[0].startswith("last") and bool(_SUBJECT.search(before))
    return match[0] == "last minute" or (match["which"] != "past" and match.string.startswith(" of ", match.end()))


def _calendar_unit(unit: str, day: datetime) -> Period:
    """The day, week, month or year that holds a day."""
    if unit == "day":
        return Period(day, day + DAY)
    if unit == "week":
        monday = day - day.weekday() * DAY
        return Period(monday, monday + 7 * DAY)
    return _months(day.year, day.month, 1, day.tzinfo) if unit == "month" else _months(day.year, 1, 12, day.tzinfo)
