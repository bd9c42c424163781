"""No hint, link, count or relevance depends on a hidden memory. MODEL_SEEDS plays more histories."""

import os
import random

import pytest

from memories.actions import upkeep
from memories.search.judging import Earlier, judge
from memories.storage import evidence
from orgtree.storage.sql import fetch, number_array
from tests.model.twins import GLOBAL, OWN, SIBLING, TEAM, Leak, Observer, Twins, at


def grant(control):
    control.ok("POST", "/grants", {"node": "workspace:seo", "namespace": "incident:7", "access": "read"})


def withdraw_grant(control):
    [granted] = control.ok("GET", "/grants")["results"]
    control.ok("DELETE", f"/grants/{granted['id']}")


def put_under(team):
    return lambda control: control.ok("PATCH", "/nodes/workspace:seo", {"parent": team})


def pinned_to(level):
    mine, other = {level: "mine"}, {level: "other"}
    return Observer(
        mine,
        visible=(at("workspace:seo", **mine), at("team:growth", **mine), OWN, TEAM, GLOBAL),
        hidden=(
            at("workspace:seo", **other),
            at("workspace:lead", **mine),
            at("team:growth", **other),
            at("workspace:seo", **other, session="s1"),
        ),
    )


OBSERVERS = {
    "plain": Observer(),
    "pinned to a user": pinned_to("user"),
    "pinned to a project": pinned_to("project"),
    "inherit off": Observer({"inherit": False}, visible=(OWN, OWN, OWN, TEAM, GLOBAL)),
    "granted": Observer(
        visible=(OWN, TEAM, GLOBAL, at("incident:7")),
        hidden=(SIBLING, at("incident:70"), at("team:sales"), at("incident:8")),
        before=grant,
    ),
    "grant withdrawn": Observer(before=grant, after=withdraw_grant),
    "moved": Observer(before=put_under("team:content"), after=put_under("team:growth")),
}


@pytest.mark.parametrize("seed", range(int(os.environ.get("MODEL_SEEDS", "1"))))
@pytest.mark.parametrize("observer", OBSERVERS)
def test_hidden_memories_change_no_answer(observer, seed, mcp):
    seen = Twins(OBSERVERS[observer], random.Random(f"{observer} {seed}"), mcp).play()

    assert all(seen[shown] for shown in ("outdated", "copies", "hinted", "pending", "briefed", "strong", "none")), seen


def _judge_all_shelves_together(note, nearby, calibration):
    verdicts = judge(note.content, [Earlier(other.content, calibration.of_note(other.cosine)) for other in nearby])
    return {other.id: verdict for other, verdict in zip(nearby, verdicts, strict=True) if verdict}


def _holders_in_the_tenant(selection, terms):
    sql = "SELECT term, count(*) FROM memory_plugin.posting WHERE term = ANY(%(terms)s::bigint[]) GROUP BY term"
    return dict(fetch(sql, terms=number_array(terms)))


FAULTS = {
    "hidden notes crowd out a link": (upkeep, "_verdicts", _judge_all_shelves_together),
    "hidden notes mend a typo": (evidence, "holders", _holders_in_the_tenant),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_twins_catch_a_leak(fault, monkeypatch, mcp):
    monkeypatch.setattr(*FAULTS[fault])

    with pytest.raises(Leak):
        Twins(OBSERVERS["plain"], random.Random("plain 0"), mcp).play()
