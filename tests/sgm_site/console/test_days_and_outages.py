"""What one visit cannot show: the Overview over many days, and pages while the model or the worker is down."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from memories.embedding import serving
from memories.embedding.encoders import ModelUnavailable
from orgtree.trail import activity
from tests.cast import embed_all
from tests.sgm_site.console.tabs import Tab
from tests.sgm_site.console.test_walk import filled, plant, routes
from tests.sgm_site.console.visitors import Visitor, text_of, words_of

MIDNIGHT = datetime(2100, 3, 1, tzinfo=UTC)  # later than the events of the fixtures, as the trail expects
MOMENT = timedelta(milliseconds=2)


@pytest.fixture
def set_clock(monkeypatch):
    def set_to(moment):
        monkeypatch.setattr(timezone, "now", lambda: moment)

    return set_to


def charts(acme):
    """Commits, recalls and denials by day, as a screen reader is told them."""
    page = text_of(Visitor.of(acme, "ada", "admin").page(""))
    labels = re.findall(r'class="bars" role="img" aria-label="([^"]*)"', page)
    return [{day: int(count) for day, count in re.findall(r"(\d+ \w+): (\d+)", label)} for label in labels]


def busy_days(acme):
    return [{day: count for day, count in chart.items() if count} for chart in charts(acme)]


@pytest.mark.parametrize("worker", ["up", "down"])
def test_each_event_is_charted_on_its_utc_day_for_14_days(acme, set_clock, worker):
    seo = acme.agent("seo")
    moments = [MIDNIGHT - timedelta(13), MIDNIGHT - timedelta(2, hours=12), MIDNIGHT - MOMENT, MIDNIGHT]
    for number, moment in enumerate([moments[0] - MOMENT, *moments]):
        set_clock(moment)
        if worker == "up":
            activity.roll_up(acme.tenant.pk)
        seo.commit(f"Note {number}")
        for _ in range(number):
            seo.recall()
    seo.request("POST", "/recall", {"scope": "GLOBAL"})

    set_clock(MIDNIGHT + timedelta(hours=23, minutes=59))
    commits = {"16 Feb": 1, "26 Feb": 1, "28 Feb": 1, "1 Mar": 1}
    recalls = {"16 Feb": 1, "26 Feb": 2, "28 Feb": 3, "1 Mar": 4}
    assert busy_days(acme) == [commits, recalls, {"1 Mar": 1}]
    assert list(charts(acme)[0]) == [*(f"{day} Feb" for day in range(16, 29)), "1 Mar"]

    set_clock(MIDNIGHT + timedelta(1))
    if worker == "up":
        activity.roll_up(acme.tenant.pk)
    del commits["16 Feb"], recalls["16 Feb"]
    assert busy_days(acme) == [commits, recalls, {"1 Mar": 1}]
    assert list(charts(acme)[0].items())[-1] == ("2 Mar", 0)


def test_with_the_worker_down_pages_say_what_waits_and_still_find_it(acme, admin, monkeypatch):
    seo = acme.agent("seo")
    note = seo.commit("The sitemap is stale")
    assert "Waiting to be embedded 1 The oldest was queued" in words_of(admin.page(""))
    assert "Embedded not yet" in words_of(admin.page(f"memories/{note['id']}/"))
    assert "sitemap" in words_of(admin.page("memories/", query="stale")).partition("Search")[2]
    with monkeypatch.context() as patch:
        patch.setattr(activity, "LIVE_EVENTS", 2)
        assert "check that the worker and beat are running" in words_of(admin.page(""))

    embed_all()
    assert "Every memory can be found by meaning" in words_of(admin.page(""))


@pytest.fixture
def stop_model(monkeypatch):
    def load(name, cache):
        raise ModelUnavailable("Its files are damaged.")

    def stop():
        for name, value in {"_load": load, "_models": {}, "_retry_at": {}}.items():
            monkeypatch.setattr(serving.encoder, name, value)

    return stop


def test_with_the_model_down_searches_say_so_and_facts_are_still_written(acme, admin, stop_model):
    seo = acme.agent("seo")
    stop_model()
    assert "Committed" in words_of(Tab.of(admin, "memories/new/").send(content="The sitemap is stale"))
    for path, query in (("memories/", {}), ("recall/", {"token": seo.token_id})):
        words = words_of(admin.page(path, query="sitemap", **query))
        assert ("The sitemap is stale" in words, "keyword only" in words) == (True, True), path
    member = Visitor.of(acme, "mo", "member", ["workspace:seo"])
    assert "keyword only" in words_of(member.page("my/memories/", query="sitemap"))


def test_with_the_model_down_no_page_fails(acme, admin, stop_model):
    ids = plant(acme, "homely")
    stop_model()
    for url, page in routes(ids):
        values = filled(getattr(page, "form_class", None), ids)
        search = {name: values[name] for name in ("token", "query") if name in values}
        assert admin.client.get(url, search).status_code < 500, url
    for url, page in routes(ids):
        assert admin.post(url, previewed=True, **filled(getattr(page, "form_class", None), ids)).status_code < 500, url
