from datetime import UTC, datetime, timedelta

import pytest

from memories.search.dates import named_period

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
        ("since January", "2025-01-01", "2025-03-12"),
        ("yesterday", "2025-03-11", "2025-03-11"),
        ("last Friday", "2025-03-07", "2025-03-07"),
        ("last week", "2025-03-03", "2025-03-09"),
        ("last month", "2025-02-01", "2025-02-28"),
        ("three days ago", "2025-03-09", "2025-03-09"),
        ("the past 2 weeks", "2025-02-26", "2025-03-12"),
    ],
)
def test_named_periods(query, first, last):
    period = named_period(query, NOW)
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
    ],
)
def test_no_period(query):
    assert named_period(query, NOW) is None
