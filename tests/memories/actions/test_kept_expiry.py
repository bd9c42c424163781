"""A correction keeps the expiry of what it replaces, at every door, unless it gives one or null."""

import json

import pytest

from memories.mcp.calls import call_tool
from sgm_client import SGM
from tests.memories.transfer.conftest import run_import  # noqa: F401

OLD, NEW = "2200-01-01T00:00:00Z", "2300-01-01T00:00:00Z"
MEANINGS = [({}, OLD), ({"expires_at": NEW}, NEW), ({"expires_at": None}, None)]


@pytest.fixture
def seo(acme):
    return acme.agent("seo")


def expiries(api):
    return {memory["content"]: memory["expires_at"] for memory in api.ok("POST", "/recall", {})["results"]}


@pytest.mark.parametrize("door", ["commit", "batch", "client", "import", "proposal"])
def test_a_correction_keeps_the_expiry_unless_it_says_otherwise(acme, seo, site, run_import, door):  # noqa: F811
    corrections, expected = [], {}
    for number, (given, expiry) in enumerate(MEANINGS * 2):
        old = seo.commit(f"Old {number}", key=f"k{number}", expires_at=OLD, scope="TEAM")
        names = {"key": old["key"]} if number < len(MEANINGS) else {"supersedes": old["id"]}
        corrections.append({"content": f"New {number}", "namespace": "team:growth", **names, **given})
        expected[f"New {number}"] = expiry

    if door == "commit":
        for correction in corrections:
            seo.commit(**correction)
    elif door == "batch":
        seo.ok("POST", "/commit/batch", {"memories": corrections})
    elif door == "client":
        SGM("http://localhost", seo.secret, http=site).commit_many(corrections)
    elif door == "import":
        assert not run_import(acme, json.dumps(corrections)).failure
    else:
        acme.control.ok("PATCH", "/namespaces/team:growth", {"review": True})
        for proposal in seo.ok("POST", "/commit/batch", {"memories": corrections})["memories"]:
            acme.control.ok("POST", f"/proposals/{proposal['id']}/approve")

    assert expiries(seo) == expected


def test_a_batch_hands_an_expiry_on(seo):
    drafts = [{"content": "Old", "key": "k", "expires_at": OLD}, {"content": "New", "key": "k"}]

    seo.ok("POST", "/commit/batch", {"memories": drafts})

    assert expiries(seo) == {"New": OLD}
    assert seo.request("POST", "/commit", drafts[1]).status_code == 200


def test_over_mcp_null_leaves_the_expiry_out(seo):
    seo.commit("Old", key="k", expires_at=OLD)

    call_tool(seo.caller, {}, "commit_memory", {"content": "New", "key": "k", "expires_at": None})

    assert expiries(seo) == {"New": OLD}


def test_a_blank_cell_lifts_the_expiry(acme, seo, run_import):  # noqa: F811
    seo.commit("Old", key="k", expires_at=OLD)

    run_import(acme, "content,key,expires_at\nNew,k,\n", "--namespace", "workspace:seo")

    assert expiries(seo) == {"New": None}


def test_a_second_import_leaves_the_correction_of_a_row_that_kept_an_expiry(acme, seo, run_import):  # noqa: F811
    seo.commit("Old", key="k", expires_at=OLD)
    run_import(acme, "content,key\nImported,k\n", "--namespace", "workspace:seo")
    seo.commit("Corrected", key="k")

    run_import(acme, "content,key\nImported,k\n", "--namespace", "workspace:seo")

    assert expiries(seo) == {"Corrected": OLD}


def test_a_late_retry_is_a_repeat_though_the_expiry_has_changed(seo):
    seo.commit("First", key="k", expires_at=OLD)
    second = seo.commit("Second", key="k", idempotency_key="once")
    seo.commit("Third", key="k", expires_at=NEW)

    assert seo.commit("Second", key="k", idempotency_key="once")["id"] == second["id"]
    assert expiries(seo) == {"Third": NEW}
