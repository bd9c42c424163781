from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from memories.search.dates import BEGINNING, Period, QueryTime, read_time

pytestmark = pytest.mark.pure

NOW = datetime(2025, 3, 12, 15, 30, tzinfo=UTC)  # a Wednesday


@pytest.mark.parametrize(
    ("query", "first", "last"),
    [
        ("what broke on 2024-05-08?", "2024-05-08", "2024-05-08"),
        ("at 2024-05-08T10:00:00Z", "2024-05-08", "2024-05-08"),
        ("on 8 May, 2024", "2024-05-08", "2024-05-08"),
        ("the 8th of May 2024", "2024-05-08", "2024-05-08"),
        ("Sept. 3rd, 2024", "2024-09-03", "2024-09-03"),
        ("25/12/2024", "2024-12-25", "2024-12-25"),
        ("May 3-5, 2024", "2024-05-03", "2024-05-05"),
        ("between August 11 and August 15 2023", "2023-08-11", "2023-08-15"),
        ("from May to July 2023", "2023-05-01", "2023-07-31"),
        ("from 20 December to 5 January 2024", "2023-12-20", "2024-01-05"),
        ("December 2023", "2023-12-01", "2023-12-31"),
        ("the last week of May 2023", "2023-05-01", "2023-05-31"),
        ("Q4 2024", "2024-10-01", "2024-12-31"),
        ("in May", "2024-05-01", "2024-05-31"),
        ("on March 3", "2025-03-03", "2025-03-03"),
        ("in 2022", "2022-01-01", "2022-12-31"),
        ("between 2021 and 2023", "2021-01-01", "2023-12-31"),
        ("since the release on January 1", "2025-01-01", "2025-03-12"),
        ("yesterday", "2025-03-11", "2025-03-11"),
        ("last Friday", "2025-03-07", "2025-03-07"),
        ("last week", "2025-03-03", "2025-03-09"),
        ("last month", "2025-02-01", "2025-02-28"),
        ("three days ago", "2025-03-09", "2025-03-09"),
        ("twelve days ago", "2025-02-28", "2025-02-28"),
        ("a couple of days ago", "2025-03-10", "2025-03-10"),
        ("a few days ago", "2025-03-06", "2025-03-10"),
        ("a fortnight ago", "2025-02-19", "2025-03-05"),
        ("the past 2 weeks", "2025-02-26", "2025-03-12"),
    ],
)
def test_named_periods(query, first, last):
    period = read_time(query, NOW).period
    assert (str(period.start.date()), str((period.end - timedelta(seconds=1)).date())) == (first, last)
    assert period.window[0] < period.start < period.end < period.window[1]


@pytest.mark.parametrize(
    "query",
    [
        "",
        "where is the key",
        "this may fail",
        "May I march on?",
        "step 3 may fail",
        "what did April say",
        "upgrade to 2023.1.4",
        "in 2023.1",
        "port 2022 on host:2023",
        "CVE-2021-12 and CVE-2021-44228",
        "times out in 2000 ms",
        "2024-13-45",
        "30 February 2024",
        "a day off each week",
        "the last week of term",
        "in the last hour of the meeting",
        "keys are kept for 24 hours",
        "do sessions last 30 minutes?",
        "a last minute change",
        "the Monday stand-up",
        "every Friday",
        "next Monday",
        "plans for this Friday",
        "weekend support rota",
        "the new office",
        "least recently used",
        "what broke after April joined",
        "throttled after 2000 requests",
        "after the 3rd retry",
        "what runs at the start of the day",
    ],
)
def test_no_period(query):
    assert read_time(query, NOW).period is None


@pytest.mark.parametrize(
    ("query", "hours"),
    [
        ("last 24 hours", 24),
        ("last 24h", 24),
        ("past hour", 1),
        ("what did I do in the last 30 minutes", 0.5),
        ("the last couple of hours", 2),
        ("in the last week", 7 * 24),
        ("the last fortnight", 14 * 24),
    ],
)
def test_periods_that_run_up_to_now(query, hours):
    assert read_time(query, NOW).period == Period(NOW - timedelta(hours=hours), NOW + timedelta.resolution)


@pytest.mark.parametrize(
    ("query", "first", "last"),
    [("2 hours ago", "13:00", "14:00"), ("an hour ago", "14:00", "15:00"), ("20 minutes ago", "15:05", "15:15")],
)
def test_hours_and_minutes_ago(query, first, last):
    period = read_time(query, NOW).period
    assert (f"{period.start:%d %H:%M}", f"{period.end:%d %H:%M}") == (f"12 {first}", f"12 {last}")


@pytest.mark.parametrize("now", [NOW, NOW.replace(hour=0, minute=10)])
@pytest.mark.parametrize(("query", "days"), [("what did I note yesterday", 1), ("3 days ago", 3), ("last 24 hours", 0)])
def test_a_period_holds_one_of_a_fortnights_daily_notes(now, query, days):
    asked = read_time(query, now)
    notes = [now - timedelta(days=n, minutes=5) for n in range(14)]
    assert [note for note in notes if asked.period.start <= note < asked.period.end] == [notes[days]]
    assert asked.topic == ""


@pytest.mark.parametrize(
    ("query", "topic"),
    [
        ("most recent", ""),
        ("What's the latest?", ""),
        ("my last note", ""),
        ("the last thing I saved", ""),
        ("what did I save last?", ""),
        ("newest Redis version", "Redis version"),
        ("look at the latest run", "look run"),
    ],
)
def test_asking_for_the_newest(query, topic):
    assert read_time(query, NOW) == QueryTime(None, True, False, topic)


@pytest.mark.parametrize(
    ("query", "topic"),
    [
        ("What was the cap originally?", "What was the cap?"),
        ("where we used to deploy", "where we deploy"),
        ("what did the limit use to be", "what did the limit be"),
        ("At first, who owned billing", "who owned billing"),
        ("timeout before the change", "timeout"),
        ("the old office address", "office address"),
    ],
)
def test_asking_about_the_past(query, topic):
    assert read_time(query, NOW) == QueryTime(None, False, True, topic)


@pytest.mark.parametrize(
    "query",
    [
        "what did I  note",
        "Dana's last name",
        "never ship :latest",
        "runs on ubuntu-latest",
        "due by noon at the latest",
        "which key is used to sign builds",
        "what runs at first boot",
        "how old is the cluster",
        "what to do before the migration",
    ],
)
def test_a_query_with_no_time_words_is_its_own_topic(query):
    assert read_time(query, NOW) == QueryTime(None, False, False, query)


@pytest.mark.parametrize(
    ("query", "topic"),
    [
        ("What broke in İzmir on 8 May, 2024?", "What broke in İzmir?"),
        ("outages between August 11 and August 15 2023", "outages"),
        ("the old cap in March", "cap"),
        ("last week's notes", ""),
        ("what happened in the last 30 minutes?", ""),
        ("what did IT say yesterday", "what did IT say"),
        ("yesterday 盘点", "盘点"),
    ],
)
def test_the_topic_of_a_dated_query(query, topic):
    asked = read_time(query, NOW)
    assert asked.period
    assert (asked.wants_newest, asked.about_past, asked.topic) == (False, False, topic)


@pytest.mark.parametrize("topic", ["", "did we deploy"])
@pytest.mark.parametrize(
    ("words", "first", "last"),
    [
        ("since Monday", "03-10", "03-12"),
        ("ever since last Friday", "03-07", "03-12"),
        ("since Sat", "03-08", "03-12"),
        ("after Monday's", "03-10", "03-12"),
        ("before March 20", None, "03-19"),
        ("since Tues", "03-11", "03-12"),
        ("since Monday morning", "03-10", "03-12"),
        ("since yesterday", "03-11", "03-12"),
        ("since the weekend", "03-08", "03-12"),
        ("since the 3rd", "03-03", "03-12"),
        ("since the start of the month", "03-01", "03-12"),
        ("since February", "02-01", "03-12"),
        ("from Monday onwards", "03-10", "03-12"),
        ("from March 3 until now", "03-03", "03-12"),
        ("after Monday", "03-11", "03-12"),
        ("after February", "03-01", "03-12"),
        ("after mid-February", "02-01", "03-12"),
        ("after 3 March", "03-04", "03-12"),
        ("before February 19", None, "02-18"),
        ("before 2025-02-19", None, "02-18"),
        ("before February", None, "01-31"),
        ("before the end of February", None, "02-28"),
        ("before yesterday", None, "03-10"),
        ("before Monday", None, "03-09"),
        ("prior to last week", None, "03-02"),
        ("more than 3 days ago", None, "03-08"),
        ("until Monday", None, "03-10"),
        ("up to yesterday", None, "03-11"),
        ("after March 3 and before March 7", "03-04", "03-06"),
        ("since March 3 until yesterday", "03-03", "03-11"),
        ("between March 3 and yesterday", "03-03", "03-11"),
        ("between Monday and Wednesday", "03-10", "03-12"),
        ("since Monday until Tuesday", "03-10", "03-11"),
        ("from Monday to Friday", "03-03", "03-07"),
        ("last weekend", "03-08", "03-09"),
        ("this weekend", "03-08", "03-09"),
        ("over the weekend", "03-08", "03-09"),
        ("the weekend before last", "03-01", "03-02"),
        ("the week before last", "02-24", "03-02"),
        ("this Monday", "03-10", "03-10"),
        ("Monday last week", "03-03", "03-03"),
        ("on Monday, March 3", "03-03", "03-03"),
        ("on the 20th", "02-20", "02-20"),
        ("yesterday afternoon", "03-11", "03-11"),
        ("the day before yesterday", "03-10", "03-10"),
        ("the week before March 3", "02-24", "03-02"),
        ("the day after March 3", "03-04", "03-04"),
        ("the Friday before March 3", "02-28", "02-28"),
        ("recently", "02-26", "03-12"),
        ("lately", "02-26", "03-12"),
        ("in recent weeks", "02-12", "03-12"),
    ],
)
def test_the_days_that_words_name(topic, words, first, last):
    asked = read_time(f"{topic or 'what happened'} {words}?", NOW)

    start, end = asked.period.start, asked.period.end - timedelta.resolution
    assert (None if start == BEGINNING else f"{start:%F}", f"{end:%F}") == (first and f"2025-{first}", f"2025-{last}")
    assert asked.topic.strip("?,") == topic


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("Monday", "03-10"),
        ("what did we do Monday?", "03-10"),
        ("Monday's notes", "03-10"),
        ("February", "02-01"),
        ("what was I up to yesterday", "03-11"),
        ("what's new?", "02-26"),
        ("recent memories", "02-26"),
        ("what changed since Monday", "03-10"),
    ],
)
def test_a_question_about_nothing_but_a_time(query, first):
    asked = read_time(query, NOW)
    assert (f"{asked.period.start:%m-%d}", asked.is_only_time) == (first, True)


@pytest.mark.parametrize("today", [15, 16])
def test_on_a_weekend_this_one_is_not_the_last(today):
    starts = [read_time(f"{which} weekend", NOW.replace(day=today)).period.start.day for which in ("this", "last")]
    assert starts == [15, 8]


@pytest.mark.parametrize("query", ["what is due before March 20", "closed until March 20"])
def test_a_deadline_rules_nothing_out(query):
    assert read_time(query, NOW).period.edges == "soft"


@pytest.mark.parametrize("bound", ["after Thursday", "before the weekend", "until Friday"])
def test_a_weekday_in_a_question_about_every_week_is_no_date(bound):
    query = f"who approves deploys {bound}?"

    assert read_time(query, NOW) == QueryTime(None, False, False, query)
    assert read_time(bound, NOW).is_only_time


@pytest.mark.parametrize(("month", "day", "hours"), [(3, 9, 23), (11, 2, 25)])
def test_days_on_which_the_clocks_change(month, day, hours):
    now = datetime(2025, month, day, 12, tzinfo=ZoneInfo("America/Los_Angeles"))
    today, last_day, earlier = (read_time(query, now).period for query in ("today", "last 24 hours", "12 hours ago"))

    assert today.end.timestamp() - today.start.timestamp() == hours * 3600
    assert now.timestamp() - last_day.start.timestamp() == 24 * 3600
    assert now.timestamp() - earlier.start.timestamp() == 15 * 3600
