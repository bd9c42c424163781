"""Correcting, erasing and expiring memories from the console."""

import html
import re
from datetime import UTC, datetime

import pytest

from sgm_site.console.pages import namespaces
from tests.sgm_site.console.tabs import Tab
from tests.sgm_site.console.visitors import text_of

EVERY_WORD = {"plain", "site", "visit", "loose", "alice", "team", "teamalice", "org", "custom"}


def remaining(acme):
    return set(acme.control.contents(cross_scope=True, limit=100))


def confirm(visitor, counted, slug="acme"):
    """Sends the confirmation form as a browser would."""
    hidden = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', text_of(counted))
    fields = {name: html.unescape(value) for name, value in hidden}
    return visitor.post(counted.request["PATH_INFO"], **fields, confirm=slug)


@pytest.fixture
def stocked(acme):
    seo = acme.agent("seo")
    seo.commit("plain")
    seo.commit("site", scope={"project": "site"})
    seo.commit("visit", scope={"project": "site", "session": "s1"})
    seo.commit("loose", scope={"session": "s1"})
    seo.commit("alice", scope={"user": 'Alice "A" '})
    seo.commit("team", scope="TEAM")
    seo.commit("teamalice", namespace="team:growth", scope={"user": 'Alice "A" '})
    acme.control.commit("org", scope="GLOBAL")
    acme.control.commit("custom", namespace="incident:42")


def test_a_correction_keeps_the_place_and_traits_and_reports_secrets(acme, admin):
    seo = acme.agent("seo")
    traits = {"tags": ["a, b"], "metadata": {"k": 1}, "occurred_at": "2024-03-01", "expires_at": "2999-01-01"}
    old = seo.commit("Stand-up is at 10", scope={"user": "alice", "project": "site"}, **traits)
    form = admin.page(f"memories/{old['id']}/correct/").context["form"]
    typed = {field.name: field.value() for field in form} | {"content": f"At 10:30\r\n{seo.secret}"}

    assert "replaced: sgm_token" in text_of(admin.submit(f"memories/{old['id']}/correct/", **typed))

    [new] = seo.recall(scope={"user": "alice"})["results"]
    assert (new["content"], new["author"]["home"]) == ("At 10:30\n[redacted:sgm_token]", "org:acme")
    assert all(new[name] == old[name] for name in ("scope", *traits))
    late = admin.post(f"memories/{old['id']}/correct/", content="At eleven")
    assert late.status_code == 400
    assert "already been replaced" in text_of(late) and "At eleven" in text_of(late)


@pytest.mark.parametrize(
    ("path", "form", "erased"),
    [
        ("", {"namespace": "team:growth", "whose": "nobody", "depth": "any"}, "team"),
        ("", {"namespace": "org:acme", "whose": "nobody", "depth": "any"}, "org"),
        ("", {"namespace": "incident:42", "whose": "everybody", "depth": "any"}, "custom"),
        ("", {"namespace": "team:growth", "whose": "user", "user": 'Alice "A" ', "depth": "any"}, "teamalice"),
        ("", {"namespace": "workspace:seo", "whose": "user", "user": 'Alice "A" ', "depth": "any"}, "alice"),
        ("", {"namespace": "team:growth", "whose": "everybody", "depth": "project", "project": "site"}, "site visit"),
        ("", {"namespace": "workspace:seo", "whose": "everybody", "depth": "session", "session": "s1"}, "loose"),
        ("user/", {"user": 'Alice "A" '}, "alice teamalice"),
        ("everything/", {}, " ".join(sorted(EVERY_WORD))),
    ],
)
def test_an_erase_counts_then_asks_then_gives_its_receipt(acme, stocked, admin, path, form, erased):
    counted = admin.submit(f"erase/{path}", **form)
    assert counted.context["expected"].erased == len(erased.split())
    unconfirmed = confirm(admin, counted, "acm")
    assert (unconfirmed.status_code, remaining(acme)) == (400, EVERY_WORD)

    receipt = confirm(admin, unconfirmed)

    assert remaining(acme) == EVERY_WORD - set(erased.split())
    [event] = acme.events(action="erase")
    assert receipt.redirect_chain == [(admin.url(f"audit/{event.id}/"), 302)]
    assert (receipt.context["event"].detail["erased"], event.actor_name) == (len(erased.split()), "ada")


BAD_SELECTORS = [
    ("user/", {"user": ""}, "user"),
    ("user/", {"user": "  "}, "user"),
    ("", {"namespace": " "}, "namespace"),
    ("", {"whose": ""}, "whose"),
    ("", {"whose": "user"}, "user"),
    ("", {"user": "alice"}, "user"),
    ("", {"depth": ""}, "depth"),
    ("", {"depth": "project", "project": " "}, "project"),
    ("", {"depth": "session", "project": "site"}, "session"),
    ("", {"depth": "project", "project": "site", "task": "t"}, "task"),
    ("", {"project": "site"}, "project"),
    ("", {"namespace": "workspace:seo", "whose": "nobody"}, "whose"),
]


def test_a_blank_or_unused_selector_never_widens_an_erase(acme, stocked, admin):
    for path, form, faulty in BAD_SELECTORS:
        typed = {"namespace": "team:growth", "whose": "everybody", "depth": "any"} | form
        shown = admin.post(f"erase/{path}", **typed, confirm="acme").context["form"]
        assert list(shown.errors) == [faulty], form
        assert all(field.value() == typed.get(field.name) for field in shown)
        assert remaining(acme) == EVERY_WORD


def test_erasing_a_revoked_tokens_memories_brings_back_what_it_replaced(acme, admin):
    poisoned = acme.agent("seo")
    poisoned.commit("false", supersedes=acme.agent("lead").commit("true", scope="TEAM")["id"])
    path = f"tokens/{poisoned.token_id}/"
    admin.submit(f"{path}revoke/")
    assert f"{path}erase/" in text_of(admin.page(path))
    counted = admin.submit(f"{path}erase/")
    assert (counted.context["expected"].erased, remaining(acme)) == (1, {"false"})
    confirm(admin, counted)
    assert remaining(acme) == {"true"}


def test_what_a_deleted_token_wrote_is_erased_from_one_of_its_memories(acme, admin):
    gone = acme.agent("seo")
    memory = gone.commit("left behind", scope="TEAM")
    acme.control.ok("DELETE", "/nodes/workspace:seo")
    path = f"tokens/{gone.token_id}/erase/"
    assert path in text_of(admin.page(f"memories/{memory['id']}/"))
    confirm(admin, admin.submit(path))
    assert remaining(acme) == set()


def test_a_namespaces_expiry_is_set_shown_and_lifted(acme, stocked, admin, auditor):
    def expiring():
        return auditor.page("namespaces/", expiring="on").context["rows"]

    past = admin.post("namespaces/expiry/", namespace="incident:42", expires_at="2001-01-01")
    assert (list(past.context["form"].errors), expiring()) == (["expires_at"], [])
    assert 'value="2001-01-01"' in text_of(past)
    Tab.of(admin, "namespaces/expiry/").then(namespace="incident:42", expires_at="2999-01-01").send()
    assert expiring() == [("incident:42", 1, datetime(2999, 1, 1, tzinfo=UTC), False)]
    assert 'value="2999-01-01 00:00:00"' in text_of(admin.page("namespaces/expiry/", namespace="incident:42"))
    Tab.of(admin, "namespaces/expiry/").then(namespace="incident:42").send()
    assert expiring() == []


def test_paging_gives_each_namespace_once(acme, auditor, monkeypatch):
    monkeypatch.setattr(namespaces, "SHOWN", 2)
    pages = [auditor.page("namespaces/", search="TEAM:").context]
    while pages[-1]["next"]:
        pages.append(auditor.client.get(auditor.url("namespaces/") + pages[-1]["next_url"]).context)
    assert [row[0] for page in pages for row in page["rows"]] == ["team:content", "team:growth", "team:sales"]


def test_an_auditor_is_refused_and_the_attempt_is_recorded(acme, auditor):
    seo = acme.agent("seo")
    attempts = {
        f"memories/{seo.commit('kept')['id']}/correct/": "commit",
        **dict.fromkeys(["erase/", "erase/user/", "erase/everything/", f"tokens/{seo.token_id}/erase/"], "erase"),
        "namespaces/expiry/": "namespace.change",
        "settings/change/": "settings.change",
        "settings/caps/": "caps.change",
    }
    assert {auditor.post(path, content="changed", confirm="acme").status_code for path in attempts} == {403}
    assert [event.action for event in acme.events(outcome="denied")] == list(attempts.values())
    assert remaining(acme) == {"kept"}
