"""My memories holds all the text that is stored under a member's user."""

import json

import pytest
from django.core.management import call_command

from tests.sgm_site.console.tabs import Tab
from tests.sgm_site.console.visitors import Visitor, text_of, words_of


def retracted(api, expire):
    return api.retract(api.commit("A private note", supersedes=api.commit("An earlier text")["id"]))


def proposed(api, expire):
    return api.commit("A private note", scope="TEAM")


def outlived(api, expire):
    note = api.commit("A private note")
    expire(api.commit("A correction that expires", supersedes=note["id"]))
    return note


@pytest.fixture
def mia(acme):
    acme.control.ok("PATCH", "/namespaces/team:growth", {"review": True})
    return Visitor.of(acme, "mia", "member", user="mia")


@pytest.mark.parametrize("store", [retracted, proposed, outlived])
def test_what_is_out_of_recall_is_listed_exported_and_erasable(acme, mia, expire, stored, store):
    note = store(acme.agent("seo", user="mia"), expire)
    erase = f"my/memories/{note['id']}/erase/"

    page = mia.page("my/memories/")
    assert words_of(page).count("A private note") == text_of(page).count(erase) == 1
    assert "No memories" not in words_of(page)
    assert "An earlier text" not in words_of(page)
    assert "A private note" in text_of(mia.submit("my/memories/export/"))
    assert "Erased" in words_of(Tab.of(mia, erase).send())
    assert "A private note" not in str(stored())


def test_nobody_elses_proposal_shows_or_goes(acme, mia):
    others = [proposed(api, None) for api in (acme.agent("seo", user="bo"), acme.agent("seo"))]
    acme.agent("seo", user="mia").commit("Hers")

    assert "private" not in words_of(mia.page("my/memories/")) + text_of(mia.submit("my/memories/export/"))
    assert [mia.post(f"my/memories/{other['id']}/erase/").status_code for other in others] == [404, 404]


def test_an_export_with_proposals_imports_without_them(acme, globex, mia, tmp_path, monkeypatch):
    monkeypatch.setattr("memories.actions.review.USER_PAGE", 2)
    hers = acme.agent("seo", user="mia")
    hers.commit("Stored")
    hers.commit_all(["One", "Two", "Three"], scope="TEAM")
    (file := tmp_path / "mia.jsonl").write_text(text_of(acme.control.request("GET", "/export?user=mia")))

    lines = list(map(json.loads, file.read_text().splitlines()))
    assert [line["content"] for line in lines if line["type"] == "proposal"] == ["One", "Two", "Three"]
    call_command("import", str(file), "--tenant=globex")
    assert globex.control.contents(cross_scope=True) == ["Stored"]
