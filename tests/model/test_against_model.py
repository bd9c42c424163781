"""The product answers as the model does. `MODEL_SEEDS=100 ./sgm test tests/model` plays more histories."""

import os
from dataclasses import replace

import pytest

from memories import policy
from memories.places import Region
from orgtree.callers import Caller
from orgtree.tree.lookup import Tree
from tests.model.simulation import Disagreement, play

STEPS = 700
USUAL_SEEDS = 2  # each of these meets every outcome; a further one may miss a rare one
OUTCOMES = ("listed", "searched", "read", "imported", "pinned", "paged", "briefed", "hinted", "retracted", "moved")
DETAILS = ("replaced_by", "moved_to", "got", "filtered", "counted", "past readers", "in a repository")
GOVERNED = ("led", "kept in", "surveyed", "owned", "approve", "reject", "shared")


@pytest.mark.parametrize("seed", range(int(os.environ.get("MODEL_SEEDS", USUAL_SEEDS))))
def test_nothing_extra_and_nothing_missing(seed, superuser_sql, mcp):
    compared = play(seed, STEPS, superuser_sql, mcp)

    expected = (
        (*OUTCOMES, *DETAILS, *GOVERNED, 400, 403, 404, 409) if seed < USUAL_SEEDS else ("listed", "searched", 403)
    )
    assert all(compared[outcome] for outcome in expected), compared


def _wrapped(owner, name, fault):
    right = getattr(owner, name)
    return owner, name, lambda *arguments, **keywords: fault(right, *arguments, **keywords)


FAULTS = {
    "a read grant writes": _wrapped(
        policy, "writes", lambda right, caller, at: right(caller, at) or at in caller.grants
    ),
    "reads by id ignore pins": _wrapped(
        policy, "may_read", lambda right, caller, place: right(replace(caller, user="", project=""), place)
    ),
    "a place contains every user": (policy, "Region", lambda at, users, *path, **more: Region(at, None, *path, **more)),
    "a lead oversees the tenant": (Caller, "oversees", lambda caller, address: not caller.is_agent),
    "every client shares": _wrapped(
        policy, "is_shared", lambda right, caller, place: right(replace(caller, shares=bool(caller.person)), place)
    ),
    "a repository covers every project": (Region, "without_project", lambda region: replace(region, path=())),
    "review is skipped": (policy, "must_propose", lambda caller, is_reviewed: False),
    "agents address GLOBAL": (policy, "only_inherits", lambda caller, namespace: False),
    "only the nearest team is inherited": _wrapped(Tree, "lineage", lambda right, tree, at: right(tree, at)[-2:]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_comparison_catches_a_faulty_policy(fault, monkeypatch, superuser_sql, mcp):
    monkeypatch.setattr(*FAULTS[fault])

    with pytest.raises(Disagreement):
        play(0, STEPS * 4, superuser_sql, mcp)
