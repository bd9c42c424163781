"""Reads what a query says about time."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal, NamedTuple

from memories.search.terms import word_term

DAY = timedelta(days=1)
# Things are often written down some days after they happen, and seldom before, time zones aside.
LEAD = DAY
MAX_LAG = 7 * DAY
RECENT = 14 * DAY
BEGINNING = datetime.min.replace(tzinfo=UTC) + LEAD  # of a period that has only an end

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
    activity catch changed changes earlier far got just miss missed news occurred recap summarise summarize updates went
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
# An idiom ends its clause: "at first, we" and "by noon at the latest", not "at first boot" or "look at the latest run".
_CLAUSE_END = r"(?! (?!(?:i|we|you|he|she|it|they|the|and|but|or|for|if|so|to)\b)\w)"
_BOUNDING = "(?:before|after|until|till|prior to)"
_DATE_END = rf"(?:{_CLAUSE_END}|(?= (?:{_BOUNDING}|what|did|was|were)\b))"
_WEEKDAY = (
    rf"(?:{'|'.join(_WEEKDAYS)}|weekend|mon|tues?|wed|thu(?:rs?)?|fri"
    rf"|(?:(?<=since )|(?<=before )|(?<=after )|(?<=until )|(?<=on ))s(?:at|un){_DATE_END})"
)
_PART_OF_DAY = "(?: (?:morning|afternoon|evening|night))?"
_JOINER = r"(?: (?:to|and|until|till|through) | ?[-\u2013] ?)"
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
        rf"(?:on|from|since|between|{_BOUNDING}) (?:the )?{_DAY}(?: of)? {_MONTH}",
        rf"(?:from|between) {_MONTH}(?= (?:to|and|until|through) )",
        rf"{_PREPOSITION}[ -](?<!this ){_MONTH}(?!'s)",
        rf"{_BOUNDING} {_MONTH}(?!'s){_DATE_END}",  # not "after April joined"
        rf"{_BOUNDING} {_YEAR}{_DATE_END}",  # nor "after 2000 requests"
        rf"(?:{_PREPOSITION}|year|(?:spring|summer|autumn|fall|winter)(?: of)?)[ -]{_YEAR}{_QUANTITY}",
    )
]
_RELATIVE = _standalone(
    rf"(?:(?P<word>today|tonight|this (?:morning|afternoon|evening)|(?:day before )?yesterday|last night){_PART_OF_DAY}"
    rf"|(?P<within>(?:in|over|during|within|for|from) the (?=last ))?"
    rf"(?:(?P<which>this|last|(?:this )?past|(?<!most )recent|(?<=start of )the|(?<=beginning of )the) )?"
    rf"(?:{_COUNT} ?)?{_UNIT}s?(?P<ago> ago| before last{_CLAUSE_END})?)"
)
_NAMED_DAYS = _standalone(
    rf"(?:(?P<lead>(?:this )?past|last|this|on|from|(?:over|during|from) the"
    rf"|(?:since|between)(?= {_WEEKDAY}{_JOINER}{_WEEKDAY})) )?"
    rf"(?:(?:(?P<first>{_WEEKDAY}){_JOINER})?(?P<name>{_WEEKDAY}){_PART_OF_DAY}"
    rf"(?: (?:of )?(?P<week>this|last) week\b|(?P<twice> before last{_CLAUSE_END}))?"
    rf"|the (?P<day>\d\d?)(?:st|nd|rd|th){_DATE_END}|^{_MONTH}(?=(?: notes| memories)?\W*$))"
)
# What makes a date one end of a period. With a `step`, as in "the week before May 3", the other end is near.
_BOUND = re.compile(
    r"\b(?:(?:was|were|been|get|got)(?: \w+){0,2} up to"  # "what was I up to yesterday" has none
    rf"|(?P<step>(?<!this )(?<!last )(?<!past )(?:(?:{_COUNT} )?{_UNIT}s?|(?P<name>{_WEEKDAY})) (?=before|after))?"
    r"(?:(?P<since>(?:ever )?since|starting(?: from| on)?)|(?P<after>after|later than)"
    r"|(?P<before>before|prior to|earlier than|more than)|(?P<until>(?:up )?(?:until|till)|up to))"
    r"(?: the)? (?:(?P<part>start|beginning|middle|end|early|late|mid)(?: of |[ -]))?)"
)
_ONWARDS = re.compile(r" (?:onwards?\b|on(?=\W*$)|(?:to|until|till|and) now\b)")
_DEADLINE = re.compile(r"\b(?:due|deadlines?|must|needs?|should|will|ha(?:ve|s) to)\b")
_LOOKS_BACK = re.compile(r"\b(?:did|was|were|had|happened|since)\b|day['\u2019]s\b")
_RECENTLY = _standalone(r"(?<!most )(?<!least )(?:recent(?:ly)?|lately|of late(?! \w)|the other day|(?P<new>new))(?!-)")
_YEAR_RANGE = _standalone(rf"(?:between|from) {_YEAR} (?:and|to) (?P<last_year>(?:19|20)\d\d){_QUANTITY}")
# What comes before "last" as a verb, as in "do sessions last 30 minutes".
_SUBJECT = re.compile(r"\b(?:does|do|will|should|must)(?: (?!i |we |you )\w+){1,3}(?<! the)(?<! in)(?<! from) $")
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
    weekend days weeks months mon tue tues wed thu thur thurs fri sat sun lately late new
    recent recently latest newest originally previously formerly change changed old former previous original earlier
    """.split()  # noqa: SIM905
).union(_MONTHS, _WEEKDAYS)
_LETTERS = re.compile(r"[a-z]+")
_OTHER_HINTS = re.compile(r"19\d\d|20\d\d|used?\s+to\b|at\s+first|\d(?:st|nd|rd|th)\b")
_MAX_QUERY_CHARACTERS = 2000


@dataclass(frozen=True)
class Period:
    """From `start` up to, but not including, `end`."""

    start: datetime
    end: datetime
    # "In March" is soft. "Since March" is firm: it rules the rest out. "Lately" is vague: it may mean longer ago.
    edges: Literal["soft", "firm", "vague"] = "soft"

    @property
    def window(self) -> tuple[datetime, datetime]:
        """The times at which a memory may be about this period."""
        slack = (self.end - self.start) * (0 if self.edges == "firm" else 4)
        first = BEGINNING if self.edges == "vague" else self.start - min(LEAD, slack)
        return first, self.end + min(MAX_LAG, slack)


@dataclass(frozen=True)
class QueryTime:
    """What a query says about time, and what else it says."""

    period: Period | None
    wants_newest: bool
    about_past: bool  # it asks for an earlier state, and gives no date
    topic: str  # the query less its time words; empty if that leaves nothing to search for

    @property
    def is_only_time(self) -> bool:
        return not self.topic and bool(self.period or self.wants_newest)


_Span = tuple[int, int]


def read_time(query: str, now: datetime) -> QueryTime:
    """The period spans all the query's dates, in the time zone of `now`. A date with no year is the latest past one."""
    text = query[:_MAX_QUERY_CHARACTERS].lower()
    if _HINTS.isdisjoint(_LETTERS.findall(text)) and not _OTHER_HINTS.search(text):
        return QueryTime(None, False, False, query)
    asked = _read(query, now, loosely=True)
    return _read(query, now, loosely=False) if asked.topic else asked


def _read(query: str, now: datetime, loosely: bool) -> QueryTime:
    """`loosely` takes in words that name a time only if nothing else is asked: not those of "the new Friday rota"."""
    head = re.sub(r"\s+", " ", query[:_MAX_QUERY_CHARACTERS])
    text = head.replace("\u0130", "I").lower()  # the one letter that grows, which would shift every span
    calendar = dict(_calendar_periods(text, now))
    days = dict(_named_days(_blank(text, calendar), now, loosely))
    dates = calendar | days | dict(_relative_periods(_blank(text, days), now))
    bounds = _bounds(text, dates)
    # The "last" of "last week's notes" is taken.
    spans = [*dates, *(bound.span() for bound in bounds.values())]
    undated = _blank(text, spans)
    newest, past = ([match.span() for match in pattern.finditer(undated)] for pattern in (_NEWEST, _PAST))
    recent = [match.span() for match in _RECENTLY.finditer(undated) if loosely or not match["new"]]
    onwards = [match.span() for _, end in dates if (match := _ONWARDS.match(text, end))]

    # Beside a calendar date, "last week" or "Friday" only describes it, unless it is the other end of a range.
    periods = [
        _bounded(period, bounds.get(span), text.startswith(("'s", "\u2019s"), span[1]))
        for span, period in dates.items()
        if (not calendar or span in calendar or span in bounds or _is_joined(text, span, calendar))
        and not any(bound["step"] and bound.start() < span[1] <= bound.end("step") for bound in bounds.values())
    ]
    # As in "since the release on 3 May".
    runs_on = bool(onwards) or (len(periods) == 1 and bool(re.search(r"\bsince\b", undated)))
    period = _whole_period(periods, now, runs_on, bool(_DEADLINE.search(text))) if periods else None
    if recent and not period:
        period = _up_to(now, RECENT, "vague")
    spans += [*newest, *past, *recent, *onwards]
    topic = _topic(_blank(head, spans) + query[_MAX_QUERY_CHARACTERS:]) if spans else query
    wants_newest = bool(newest or recent or onwards) or any(not bound["step"] for bound in bounds.values())
    return QueryTime(period, wants_newest, bool(past) and not period, topic)


def _bounds(text: str, dates: Iterable[_Span]) -> dict[_Span, re.Match[str]]:
    """The words that lead up to each date, if they bound a period."""
    return {
        span: bound
        for bound in _BOUND.finditer(text)
        if bound.lastgroup
        for span in dates
        if max(bound.start(), bound.end("step")) <= span[0] <= bound.end()
        and not re.search(f"{_WEEKDAY}{_JOINER}", text[slice(*span)])  # which has both its ends
    }


def _is_joined(text: str, span: _Span, others: Iterable[_Span]) -> bool:
    return any(re.fullmatch(_JOINER, text[min(span[1], end) : max(span[0], start)]) for start, end in others)


class _Ends(NamedTuple):
    start: datetime | None
    end: datetime | None
    is_firm: bool = False


def _bounded(date: Period, bound: re.Match[str] | None, is_event: bool) -> _Ends:
    """`is_event` is for "after Monday's deploy", which leaves some of that day on either side."""
    if not bound:
        return _Ends(date.start, date.end)
    if bound["step"]:
        if bound["name"]:
            named = _last_named(bound["name"], date.start - DAY if bound["before"] else date.end + 6 * DAY)
            return _Ends(named.start, named.end)
        length = _length(bound)
        return _Ends(date.start - length, date.start) if bound["before"] else _Ends(date.end, date.end + length)
    part = "middle" if is_event else bound["part"]
    if bound["since"] or bound["after"]:
        return _Ends(date.end if bound["after"] and part in (None, "end") else date.start, None, True)
    # "Until Friday" often tells of a Friday that is yet to come, so it rules nothing out.
    leaves_out = part in ("start", "beginning") or (bound["before"] and not part)
    return _Ends(None, date.start if leaves_out else date.end, bool(bound["before"]))


def _whole_period(dates: list[_Ends], now: datetime, runs_on: bool, is_deadline: bool) -> Period:
    starts, ends = [date.start for date in dates if date.start], [date.end for date in dates if date.end]
    # A bound overrides a plain date, as in "in May, after May 9".
    start = max((date.start for date in dates if date.start and not date.end), default=min(starts, default=BEGINNING))
    end = min((date.end for date in dates if date.end and not date.start), default=max(ends, default=start))
    if runs_on or not ends:
        end = max(end, now + timedelta.resolution)
    if start > end:  # they are no range
        return Period(min(starts + ends), max(starts + ends))
    return Period(start, end, "firm" if any(date.is_firm for date in dates) and not is_deadline else "soft")


def _blank(text: str, spans: Iterable[_Span]) -> str:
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
    whole = text
    for pattern in _CALENDAR_PATTERNS:
        dates += pattern.finditer(text)
        text = pattern.sub(lambda match: "|" * len(match[0]), text)
    # A date with no year comes before the one that follows it, as in "from 3 May to 9 June 2023", or before now.
    latest = now
    for match in sorted(dates, key=re.Match.start, reverse=True):
        date = match.groupdict()
        # On December 20, "before December 25" is not about last year.
        is_end = latest is now and re.search(
            r"\b(?:before|until|till) ", whole[max(match.start() - 11, 0) : match.end()]
        )
        limit = now + 31 * DAY if is_end else latest
        try:
            period = _calendar_period(date, int(date.get("year") or limit.year), now.tzinfo)
            if "year" in date:
                latest = period.end - DAY
            elif period.start > limit:
                period = _calendar_period(date, limit.year - 1, now.tzinfo)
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


def _named_days(text: str, now: datetime, loosely: bool) -> Iterator[tuple[_Span, Period]]:
    """Weekdays, weekends, "the 19th" and a month alone."""
    matches = {match.span(): match for match in _NAMED_DAYS.finditer(text)}
    bounds = _bounds(text, matches) if matches else {}
    for span, match in matches.items():
        # "Who approves deploys after Thursday?" is about every week.
        is_one_day = span in bounds and (match["day"] or _LOOKS_BACK.search(text))
        if loosely or match["lead"] or match["week"] or match["twice"] or is_one_day:
            with suppress(ValueError):  # no such day
                if period := _named_day(match, _midnight(now), span in bounds and bool(bounds[span]["until"])):
                    yield span, period


def _named_day(match: re.Match[str], today: datetime, may_be_today: bool) -> Period | None:
    if match["month"]:
        month = _MONTHS.index(match["month"][:3]) + 1
        return _months(today.year - (month > today.month), month, 1, today.tzinfo)
    if match["day"]:
        in_month = today if int(match["day"]) <= today.day else today.replace(day=1) - DAY
        return _calendar_unit("day", in_month.replace(day=int(match["day"])))
    name, lead, sunday = match["name"], match["lead"] or "", today + (6 - today.weekday()) * DAY
    if match["week"]:
        latest = sunday - 7 * DAY * (match["week"] == "last")
    elif name == "weekend":  # on a Sunday, "last weekend" is not this one
        latest = sunday - 7 * DAY if lead.endswith(("last", "past")) or match["twice"] else today
    elif lead == "this":
        latest = sunday
    else:
        latest = today if may_be_today or match["first"] else today - DAY
    period = _last_named(name, latest - 7 * DAY * bool(match["twice"]))
    first = _last_named(match["first"], period.start - DAY) if match["first"] else period
    return Period(first.start, period.end) if first.start <= today else None


def _last_named(name: str, latest: datetime) -> Period:
    """The last such weekday or weekend that begins no later than a day."""
    weekday, days = (5, 2) if name == "weekend" else ([day[:3] for day in _WEEKDAYS].index(name[:3]), 1)
    start = _midnight(latest) - (latest.weekday() - weekday) % 7 * DAY
    return Period(start, start + days * DAY)


def _midnight(moment: datetime) -> datetime:
    return moment.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)


def _up_to(now: datetime, length: timedelta, edges: Literal["soft", "vague"] = "soft") -> Period:
    """It takes in this very moment. In UTC, since a zone's own sums skip or repeat the hour when clocks change."""
    return Period(now.astimezone(UTC) - length, now.astimezone(UTC) + timedelta.resolution, edges)


def _length(match: re.Match[str]) -> timedelta:
    count = match["count"] or "one"
    return _UNITS[match["unit"]] * (int(count) if count.isdigit() else _COUNTS[count])


def _relative_periods(text: str, now: datetime) -> Iterator[tuple[_Span, Period]]:
    for match in _RELATIVE.finditer(text):
        if period := _relative_period(match, now):
            yield match.span(), period


def _relative_period(match: re.Match[str], now: datetime) -> Period | None:
    today = _midnight(now)
    if match["word"]:
        days_back = {"yesterday": 1, "last night": 1, "day before yesterday": 2}.get(match["word"], 0)
        return _calendar_unit("day", today - days_back * DAY)
    which, count, unit = match.group("which", "count", "unit")
    if not (length := _length(match)):
        return None
    if match["ago"] == " before last" and unit in _CALENDAR_UNITS:
        return _calendar_unit(unit, _calendar_unit(unit, _calendar_unit(unit, today).start - DAY).start - DAY)
    if match["ago"] and count:
        margin = _UNITS[unit] * (2 if count == "few" else 0.5)
        if _UNITS[unit] < DAY:  # "40 minutes ago" is a round figure
            margin = max(margin, length / 4)
            then = now.astimezone(UTC) - length
            return Period(then - margin, then + margin)
        then, days = today - length.days * DAY, margin.days * DAY
        return Period(then - days, then + days + DAY)
    if not which or _is_no_time(match) or (which == "the" and not _BOUND.search(match.string, 0, match.start())):
        return None
    if which == "recent":
        return _up_to(now, length if count else length * _COUNTS["few"], "vague")
    if which.endswith("past") or count or match["within"] or unit not in _CALENDAR_UNITS:
        return _up_to(now, length)
    current = _calendar_unit(unit, today)
    return _calendar_unit(unit, current.start - DAY) if which == "last" else current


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
