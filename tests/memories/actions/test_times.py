"""Queries about a time, and the zone that their days are in."""

import json
from datetime import datetime

import pytest
from django.utils import timezone

from tests.cast import embed_all, faulty_fields

LOS_ANGELES = "America/Los_Angeles"
DIARY = {  # newest first
    "12-24": "Deployed the billing service",
    "12-23": "The plants need water",
    "12-22": "We did two deploys of the search service, after a long review of its new index and of the fallback plan",
    "12-21": "A courier left a parcel",
    "12-20": "The car park flooded",
    "12-19": "On December 19 the deploys were paused",
    "12-18": "Deployed the mail service",
    "10-02": "Recent memories of what happened since Monday, last weekend and lately",
    "10-01": "Deploys have been slow since Monday",
}


@pytest.fixture
def clock(monkeypatch):
    return lambda moment: monkeypatch.setattr(timezone, "now", lambda: datetime.fromisoformat(moment))


@pytest.fixture(params=[{}, {"session": "s"}], ids=["notes", "one session"])
def diarist(acme, clock, request):
    seo = acme.agent("seo")
    for day, note in reversed(DIARY.items()):
        seo.commit(note, occurred_at=f"2025-{day}T12:00Z", scope=request.param)
    embed_all()
    clock("2025-12-24T15:00Z")  # a Wednesday
    return seo


def days(api, query, **fields):
    return " ".join(memory["occurred_at"][5:10] for memory in api.recall(query, min_relevance=0.3, **fields)["results"])


def test_a_time_alone_gives_those_days_newest_first_and_no_others(diarist):
    expected = {
        "recent memories": "12-24 12-23 12-22 12-21 12-20 12-19 12-18",
        "what happened since Monday?": "12-24 12-23 12-22",
        "last weekend": "12-21 12-20",
        "before December 19": "12-18 10-02 10-01",
        "Monday": "12-22",
        "what happened in November": "",
    }
    assert {query: days(diarist, query) for query in expected} == expected


def test_recent_means_the_newest_when_nothing_is_recent(diarist, clock):
    clock("2026-06-01T00:00Z")

    assert days(diarist, "recent memories", limit=2) == "12-24 12-23"


@pytest.mark.parametrize("diarist", [{}], indirect=True)
def test_a_topic_within_a_time_leads_the_same_words_outside_it(diarist):
    expected = {"deploys since Monday": "12-24 12-22", "deploys before December 19": "12-18"}

    assert {query: days(diarist, query)[: len(first)] for query, first in expected.items()} == expected
    assert "10-01" not in days(diarist, "recent deploys", limit=4)


def test_the_requests_zone_wins_and_then_the_tenants(acme, globex, clock):
    seo, outsider = acme.agent("seo"), globex.agent("seo")
    for agent in (seo, outsider):
        agent.commit("The printer jams", occurred_at="2025-06-17T17:00-07:00")
    clock("2025-06-18T15:00-07:00")

    def is_today(api, **zone):
        answers = {
            bool(days(api, "today", **zone)),
            not days(api, "yesterday", **zone),
            bool(api.contents(since="2025-06-18", **zone)),
            not api.contents(until="2025-06-17", **zone),
            not api.contents(until="2025-06-17T18:00", **zone),
        }
        assert len(answers) == 1 and api.contents(since="2025-06-18T00:00Z", **zone)
        return answers.pop()

    assert (is_today(seo), is_today(seo, time_zone=LOS_ANGELES)) == (True, False)
    acme.control.ok("PATCH", "/settings", {"time_zone": LOS_ANGELES})
    assert (is_today(seo), is_today(seo, time_zone="UTC"), is_today(outsider)) == (False, True, True)
    assert acme.control.ok("PATCH", "/settings", {"time_zone": None})["time_zone"] == "UTC"


def test_a_date_as_until_takes_in_a_last_hour_that_comes_twice(acme):
    seo = acme.agent("seo")
    seo.commit("Late", occurred_at="2025-04-05T23:30-04:00")

    assert seo.contents(since="2025-04-05", until="2025-04-05", time_zone="America/Santiago") == ["Late"]


@pytest.mark.parametrize("zone", [LOS_ANGELES, "Asia/Tokyo"])
def test_the_calendars_ends_have_a_day_in_every_zone(acme, mcp, zone):
    seo = acme.agent("seo")
    for moment in ("0001-01-01T00:00Z", "9999-12-31T23:00Z"):
        seo.commit("Note", occurred_at=moment)

    for filters, count in (({}, 2), ({"since": "0001-01-01", "until": "9999-12-31"}, 1)):
        assert len(mcp(seo, "recall_memory", time_zone=zone, **filters)["structuredContent"]["results"]) == count


def test_a_bad_zone_is_refused(acme):
    def refusal(name):
        return acme.control.request("POST", "/recall", {"time_zone": name})

    for name in ("../x", "/etc/localtime", "America", "localtime", "zone.tab", "right/UTC", "+02:00", " ", "a\0", 2):
        assert faulty_fields(refusal(name)) == ["time_zone"], name
    assert f"Write it as {LOS_ANGELES}" in refusal("america/los angeles").json()["error"]["message"]


def test_mcps_text_gives_dates_in_the_zone(acme, mcp, clock):
    seo = acme.agent("seo")
    for moment in ("2025-01-01T17:00-08:00", "2025-06-17T17:00-07:00"):
        seo.commit("Note", occurred_at=moment)
    clock("2025-06-18T15:00-07:00")

    result = mcp(seo, "recall_memory", time_zone=LOS_ANGELES)

    lines = result["content"][0]["text"].splitlines()[2:]
    assert [json.loads(line)["occurred_at"] for line in lines] == ["2025-06-17T17:00-07:00", "2025-01-01"]
    assert result["structuredContent"]["results"][0]["occurred_at"] == "2025-06-18T00:00:00Z"
    assert "briefing" in result["structuredContent"]
