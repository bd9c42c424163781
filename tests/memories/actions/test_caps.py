"""An operator's caps on a tenant's stored and pending memories."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from memories.storage.caps import require_room
from orgtree.tenants.settings import change_caps
from tests.cast import embed_all


def status(api, content, **fields):
    return api.request("POST", "/commit", {"content": content, **fields}).status_code


def test_at_the_stored_cap_only_new_memories_are_refused(acme, globex):
    change_caps(acme.admin, max_memories=2)
    seo = acme.agent("seo")
    acme.agent("lead").commit("one")
    two = seo.commit("two")

    refusal = seo.request("POST", "/commit", {"content": "three"})

    assert refusal.status_code == 409
    assert re.fullmatch(r"\D*cap on stored memories\D*", refusal.json()["error"]["message"])
    assert (status(seo, "two"), status(globex.agent("seo"), "three")) == (200, 201)
    seo.ok("DELETE", f"/memories/{two['id']}")
    assert status(seo, "three") == 201


def test_old_versions_count_and_a_refused_replacement_changes_nothing(acme):
    change_caps(acme.admin, max_memories=2)
    seo = acme.agent("seo")
    two = seo.commit("two", supersedes=seo.commit("one")["id"])

    assert status(seo, "three", supersedes=two["id"]) == 409
    assert seo.contents() == ["two"]


def test_a_batch_that_does_not_fit_stores_nothing(acme):
    change_caps(acme.admin, max_memories=2)
    seo = acme.agent("seo")

    response = seo.request("POST", "/commit/batch", {"memories": [{"content": word} for word in "abc"]})

    assert (response.status_code, seo.contents()) == (409, [])


def test_simultaneous_commits_to_different_places_do_not_pass_the_cap(acme):
    change_caps(acme.admin, max_memories=3)
    seo = acme.agent("seo")

    with ThreadPoolExecutor(8) as pool:
        statuses = sorted(pool.map(lambda number: status(seo, "note", scope={"project": f"p{number}"}), range(16)))

    assert statuses == [201] * 3 + [409] * 13


def test_at_the_pending_cap_commits_wait_for_the_worker(acme):
    change_caps(acme.admin, max_pending=2)
    seo = acme.agent("seo")
    seo.commit_all(["one", "two"])

    refusal = seo.request("POST", "/commit", {"content": "three"})

    assert (refusal.status_code, refusal.headers["Retry-After"], status(seo, "two")) == (429, "5", 200)
    embed_all()
    assert status(seo, "three") == 201


def test_an_uncapped_tenant_pays_no_query(acme):
    caller = acme.agent("seo").caller

    with CaptureQueriesContext(connection) as queries:
        require_room(caller, 500)

    assert len(queries) == 0


def test_the_command_sets_shows_and_lifts_caps(acme, capsys):
    call_command("limits", "acme", "--memories", "10", "--pending", "4")
    call_command("limits", "acme", "--pending", "none")
    capsys.readouterr()
    call_command("limits", "acme")

    assert capsys.readouterr().out == "memories: 10\npending: none\n"
    assert [event.detail["after"]["max_pending"] for event in acme.events(action="caps.change")] == [4, None]
    for bad in ("-1", "many", "9" * 30):
        with pytest.raises(CommandError, match="number"):
            call_command("limits", "acme", f"--memories={bad}")
