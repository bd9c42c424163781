"""The policy's second look at a recall's results, which only a slip in the SQL would otherwise put to the test."""

import pytest

from memories import policy
from memories.places import Place, Region
from orgtree.callers import Actor, Caller

pytestmark = pytest.mark.pure

LINEAGE = ("org:acme", "team:growth", "workspace:seo")
EVERYTHING = policy.Reach(Place("org:acme"), (Region(None, None),))


def agent(**settings):
    return Caller(1, "acme", Actor("token", "1", "seo"), "agent", 3, LINEAGE, **settings)


@pytest.mark.parametrize(
    ("caller", "place", "shown"),
    [
        (agent(), Place("team:growth"), True),
        (agent(), Place("workspace:lead"), False),
        (agent(cross_scope=True), Place("workspace:lead"), True),
        (agent(cross_scope=True), Place("incident:7"), False),
        (agent(grants={"incident:7": "read"}), Place("incident:7"), True),
        (agent(user="alice"), Place("workspace:seo", "alice"), True),
        (agent(user="alice"), Place("workspace:seo", "bob"), False),
        (agent(project="site"), Place("workspace:seo", project="ads"), False),
    ],
)
def test_a_reach_that_is_too_wide_shows_only_what_the_caller_may_read(caller, place, shown):
    assert policy.may_show(caller, EVERYTHING, place, pinned=False) is shown


def test_a_readable_memory_outside_the_reach_is_not_shown():
    own, organization = (Region(frozenset({name}), frozenset({""})) for name in ("workspace:seo", "org:acme"))
    reach = policy.Reach(Place("workspace:seo"), (own,), if_pinned=(organization,))

    assert not policy.may_show(agent(), reach, Place("team:growth"), pinned=True)
    assert not policy.may_show(agent(), reach, Place("org:acme"), pinned=False)
    assert policy.may_show(agent(), reach, Place("org:acme"), pinned=True)
