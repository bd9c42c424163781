"""Who sees an upload, and whose rights the worker has."""

from uuid import uuid4

import pytest

from orgtree.models import Membership
from orgtree.people.actions import remove_person
from orgtree.tenants.actions import set_suspended
from orgtree.tree.nodes import change_node, delete_node
from tests.cast import TESTER
from tests.memories.transfer.exports import stored
from tests.memories.uploads.steps import NOTES, ROWS, Sent, after_first_batch, send
from tests.sgm_site.console.visitors import Visitor, words_of
from tests.sweeps import run_uploads


@pytest.fixture
def lead(acme):
    return Visitor.of(acme, "lena", "lead", ["team:growth"])


@pytest.mark.parametrize(("role", "nodes"), [("auditor", []), ("member", ["workspace:seo"])])
def test_other_roles_neither_upload_nor_look(acme, admin, role, nodes):
    sent, visitor = Sent.checked(admin, ROWS), Visitor.of(acme, "otto", role, nodes)
    assert send(visitor, ROWS).status_code == 403
    assert {visitor.get(url).status_code for url in ("import/", sent.url, f"{sent.url}progress/")} == {403}


def test_a_lead_sees_only_its_own_uploads(acme, admin, lead):
    own = Sent.checked(lead, ROWS, "own.csv")
    for other in (admin, Visitor.of(acme, "leo", "lead", ["team:growth"])):
        url = Sent.checked(other, ROWS, "theirs.csv").url
        responses = [lead.get(url), lead.get(f"{url}progress/"), lead.post(url), lead.post(f"{url}discard/")]
        assert {response.status_code for response in responses} == {404}
    assert "theirs.csv" not in words_of(lead.page("import/"))
    assert "own.csv" in words_of(lead.page("import/"))
    assert "own.csv" in words_of(admin.page(own.url))

    Visitor.of(acme, "lena", "lead", ["team:sales"])
    assert lead.get(own.url).status_code == 404


def test_a_lead_imports_only_into_its_subtree(acme, lead):
    places = ["workspace:writer", "team:sales", "team:nowhere", "org:acme", "incident:7"]
    words = Sent.checked(lead, "\n".join(["content,namespace", *(f"A note,{place}" for place in places)])).run()
    assert all(f"{place}: no write access" in words for place in places[1:])
    assert stored(acme, "namespace") == [("workspace:writer",)]
    assert "team:sales: no write access" in Sent.checked(lead, ROWS, namespace="team:sales").words


def test_a_lead_cannot_tell_a_hidden_memory_from_none(acme, lead):
    hidden = acme.agent("closer").commit("Hidden.")["id"]
    words = Sent.checked(lead, f"content,supersedes\nA,{hidden}\nB,{uuid4()}").words
    assert words.count("no such memory in this subtree") == 2
    assert "closer" not in words


def test_a_lead_imports_no_export(acme, lead):
    export = acme.control.request("GET", "/export").getvalue()
    assert "only an admin can import one" in Sent.checked(lead, export, namespace="").words


def test_a_leads_dry_run_does_not_stand_for_an_admins(acme, admin, lead):
    sent = Sent.checked(lead, "content,namespace\nEveryone must read this,org:acme")
    sent.visitor = admin
    assert "Would add 1 memory" in sent.run()
    assert stored(acme) == []


ENDINGS = {
    "removed": lambda acme: remove_person(acme.admin, Membership.objects.get(person__username="lena").id),
    "demoted": lambda acme: Visitor.of(acme, "lena", "auditor"),
    "given another team": lambda acme: Visitor.of(acme, "lena", "lead", ["team:sales"]),
    "archived": lambda acme: change_node(acme.admin, "team:growth", archived=True),
    "suspended": lambda acme: set_suspended(TESTER, acme.tenant, True),
}


@pytest.mark.parametrize("batches", [0, 1])
@pytest.mark.parametrize("ending", ENDINGS)
def test_whoever_loses_their_role_imports_nothing_more(acme, lead, operator, monkeypatch, ending, batches):
    sent = Sent.checked(lead, ROWS)
    sent.press("import")
    if batches:
        after_first_batch(monkeypatch, lambda: ENDINGS[ending](acme))
    else:
        ENDINGS[ending](acme)
    run_uploads()

    assert "has changed or ended" in words_of(operator.page(sent.url))
    set_suspended(TESTER, acme.tenant, False)
    assert stored(acme) == NOTES[: 2 * batches]
    assert [event.actor_name for event in acme.events(action="import", outcome="denied")] == ["lena"]


def test_an_import_ends_with_its_leads_team(acme, admin):
    sent = Sent.checked(Visitor.of(acme, "sal", "lead", ["team:sales"]), ROWS, namespace="team:sales")
    sent.press("import")
    for address in ("workspace:closer", "team:sales"):
        delete_node(acme.admin, address)
    run_uploads()
    assert "has changed or ended" in words_of(admin.page(sent.url))


def test_a_node_that_leaves_the_subtree_gets_no_more_rows(acme, lead, monkeypatch):
    sent = Sent.checked(lead, ROWS, namespace="workspace:seo")
    after_first_batch(monkeypatch, lambda: acme.control.ok("PATCH", "/nodes/workspace:seo", {"parent": "team:sales"}))
    assert "Problems: 4" in sent.run()
    assert stored(acme) == NOTES[:2]


def test_each_step_is_in_the_trail_without_the_files_text(acme, admin):
    Sent.checked(admin, "content,occurred_at\nQuillmark,\nOther,quillmark", "quillmark.csv").run()
    events = acme.events(actor_name="ada")
    assert [event.detail.get("step", event.action) for event in events if event.action.startswith(("im", "com"))] == [
        *("uploaded", "import.dry_run", "report read", "report read", "report read"),
        *("import queued", "commit", "import", "report read"),
    ]
    assert "quillmark" not in str([vars(event) for event in events]).lower()
    assert "import queued" in words_of(admin.page("audit/"))
