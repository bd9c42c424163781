"""Who could read a memory at a past moment. tests/model compares many more histories."""

import io
from datetime import UTC, datetime, timedelta

from django.core.management import call_command

from orgtree.tenants.actions import set_suspended
from tests.cast import TESTER, Organization, faulty_fields
from tests.sgm_site.console.visitors import Visitor, words_of


def now(**offset):
    return (datetime.now(UTC) + timedelta(**offset)).replace(tzinfo=None).isoformat()


def readers(organization, memory, at):
    return organization.auditor.ok("GET", f"/memories/{memory['id']}/readers?at={at}")


def agents(organization, memory, at):
    found = readers(organization, memory, at)["results"]
    return {reader["home"]: reader["why"] for reader in found if reader["home"].startswith("workspace:")}


def test_the_answer_holds_across_moves_grants_revocations_and_deleted_nodes(acme):
    control, seo, closer = acme.control, acme.agent("seo"), acme.agent("closer", user="alice")
    acme.agent("lead", user="bob")
    note = seo.commit("Hers", namespace="team:growth", scope={"user": "alice"})
    moments = [now()]
    for request in (
        ("POST", "/grants", {"namespace": "team:growth", "node": "team:sales", "access": "read"}),
        ("PATCH", "/nodes/workspace:seo", {"parent": "org:acme"}),
        ("DELETE", f"/tokens/{closer.token_id}"),
        ("DELETE", "/nodes/workspace:seo"),
    ):
        control.ok(*request)
        moments.append(now())

    below, granted = {"workspace:seo": "At home below team:growth"}, {"workspace:closer": "A grant to team:sales"}
    assert [agents(acme, note, moment) for moment in moments] == [below, below | granted, granted, {}, {}]


def test_a_token_counts_until_its_expiry_even_if_that_was_put_off_later(acme, superuser_sql):
    note, seo = acme.control.commit("Fact"), acme.agent("seo")
    path = f"/tokens/{seo.token_id}"
    acme.control.ok("PATCH", path, {"expires_at": now(days=-1)})
    expired = now()
    acme.control.ok("PATCH", path, {"expires_at": None})

    assert (list(agents(acme, note, expired)), list(agents(acme, note, now()))) == ([], ["workspace:seo"])


def test_it_says_why_nobody_could(acme):
    unwritten, note = now(), acme.control.commit("Fact", namespace="incident:1")
    set_suspended(TESTER, acme.tenant, True)
    suspended = now()
    set_suspended(TESTER, acme.tenant, False)
    acme.control.ok("PATCH", "/namespaces/incident:1", {"expires_at": "2020-01-01"})
    hidden = now()
    acme.control.ok("PATCH", "/namespaces/incident:1", {"expires_at": None})

    for moment, known, words in (
        ("2020-01-01", False, "does not reach back"),
        (unwritten, True, "not been committed"),
        (suspended, True, "suspended"),
        (hidden, True, "expired"),
    ):
        answer = readers(acme, note, moment)
        assert (answer["results"], answer["known"], words in answer["note"]) == ([], known, True)
    for moment in (now(days=1), "", "March"):
        assert faulty_fields(acme.auditor.request("GET", f"/memories/{note['id']}/readers?at={moment}")) == ["at"]


def test_the_record_of_an_imported_memory_begins_with_its_import(acme, globex, tmp_path):
    copy, note = Organization("initech"), acme.control.commit("Fact")
    before = now()
    (tmp_path / "export").write_bytes(acme.control.request("GET", "/export").getvalue())
    call_command("import", tmp_path / "export", "--tenant", "initech", stdout=io.StringIO())

    assert (readers(copy, note, before)["known"], len(readers(copy, note, now())["results"])) == (False, 2)
    assert globex.auditor.request("GET", f"/memories/{note['id']}/readers").status_code == 404


def test_the_console_shows_the_tokens_and_people_of_the_time(acme):
    note, seo, otto = acme.control.commit("Fact"), acme.agent("seo"), Visitor.of(acme, "otto", "auditor")
    name, then = seo.caller.actor.name, now()
    acme.control.ok("DELETE", "/nodes/workspace:seo")
    Visitor.of(acme, "ada", "admin")

    page = words_of(otto.submit(f"memories/{note['id']}/readers/", at=then))

    assert (name in page, "otto (auditor)" in page, "ada" in page) == (True, True, False)
    assert name not in words_of(otto.page(f"memories/{note['id']}/readers/"))
