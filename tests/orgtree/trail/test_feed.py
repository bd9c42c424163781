import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from django.db import connection

from orgtree.acting import audit
from orgtree.trail.sealing import seal_all
from tests.cast import at_once, faulty_fields


class Follower:
    def __init__(self, api, query=""):
        self.api, self.query, self.cursor, self.events = api, query, "start", []

    def catch_up(self):
        while True:
            page = self.api.ok("GET", f"/audit?after={self.cursor}{self.query}")
            self.events += page["results"]
            if self.cursor == page["next"]:
                return [event["id"] for event in self.events]
            self.cursor = page["next"]


def ids(events):
    return sorted(str(event.id) for event in events)


def test_the_feed_misses_and_repeats_nothing_under_concurrent_writers(acme, globex):
    followers = [Follower(acme.auditor, "&limit=7"), Follower(acme.control)]

    def write(agent):
        for number in range(15):
            agent.commit(f"Note {number}")

    def keep_on(step):
        for _ in range(8):
            step()

    writers = [partial(write, agent) for agent in (*map(acme.agent, ("seo", "lead", "solo")), globex.agent("seo"))]
    steps = [partial(seal_all, acme.tenant.pk), *(follower.catch_up for follower in followers)]
    at_once(*writers, *(partial(keep_on, step) for step in steps))

    assert followers[0].catch_up() == followers[1].catch_up()
    assert sorted(followers[0].catch_up()) == ids(acme.events())
    assert followers[0].events[0]["action"] == "tenant.create"


def test_an_event_that_commits_late_is_not_passed(acme):
    seo, follower, recorded, may_commit = (
        acme.agent("seo"),
        Follower(acme.auditor),
        threading.Event(),
        threading.Event(),
    )

    def slowly():
        with audit.acting(acme.admin, "export"):
            event = audit.record(acme.admin, "export")
            recorded.set()
            may_commit.wait(30)
        connection.close()
        return event

    with ThreadPoolExecutor() as pool:
        late = pool.submit(slowly)
        recorded.wait(30)
        seo.commit("Begun later, committed sooner")
        follower.catch_up()
        may_commit.set()

    assert follower.catch_up()[-1] == str(late.result())


def test_filters_and_a_users_pin_hold_beyond_one_window(acme, monkeypatch):
    monkeypatch.setattr("orgtree.trail.events.FEED_WINDOW", 3)
    seo = acme.agent("seo")
    note = seo.commit("Hers", scope={"user": "alice"})
    seo.commit("His", scope={"user": "bob"})

    assert Follower(acme.auditor, "&action=commit").catch_up() == ids(acme.events(action="commit"))
    for follower in (Follower(acme.auditor.context(user="alice")), Follower(acme.auditor, f"&memory={note['id']}")):
        follower.catch_up()
        assert [event["memory_ids"] for event in follower.events] == [[note["id"]]]


def test_only_those_who_oversee_follow_and_only_their_own_trail(acme, globex):
    far = f"99.{'0' * 32}"

    assert acme.agent("seo").request("GET", "/audit?after=start").status_code == 403
    assert acme.auditor.request("GET", f"/audit?after={far}").status_code == 409
    assert sorted(Follower(globex.auditor).catch_up()) == ids(globex.events())


@pytest.mark.parametrize(
    "query", ["after=", "after=7", "action=recal", "outcome=refused", f"after=start&cursor={'0' * 32}"]
)
def test_an_unknown_value_is_refused(acme, query):
    assert faulty_fields(acme.auditor.request("GET", f"/audit?{query}")) == [query.rpartition("&")[2].partition("=")[0]]
    assert acme.auditor.ok("GET", "/audit?action=tenant.suspend")["results"] == []
