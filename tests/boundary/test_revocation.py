"""Once the end of a right is acknowledged, no write under it commits. Other writes do not notice."""

from datetime import timedelta
from functools import partial
from types import SimpleNamespace

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from memories.actions.commit import commit
from memories.actions.drafts import Draft
from orgtree.errors import Forbidden
from orgtree.models import Membership
from orgtree.people import actions as people
from orgtree.people.connections import connect, disconnect
from orgtree.tenants.actions import set_suspended
from orgtree.tokens.authentication import authenticate_connection
from tests.cast import FORBIDDEN, TESTER
from tests.database import count_locks
from tests.memories.uploads.steps import ROWS, Sent
from tests.races import Race
from tests.sgm_site.console.conftest import quick_passwords  # noqa: F401
from tests.sgm_site.console.tabs import Tab
from tests.sgm_site.console.visitors import Visitor, text_of
from tests.sweeps import run_uploads

EVENT = "INSERT INTO orgtree_event"  # a write has done its work by then
TURN = 'FROM "orgtree_tenant".*FOR NO KEY UPDATE'
GATE = "hold_rights"


@pytest.fixture
def race():
    return Race()


@pytest.fixture
def contents(superuser_sql):
    return lambda: sorted(text for (text,) in superuser_sql.execute("SELECT content FROM memory_plugin.memory"))


@pytest.fixture
def cast(acme):
    """workspace:writer, which has a grant on team:sales and one on a custom namespace."""
    ok, agent = acme.control.ok, acme.agent("writer")
    sales, incident = (
        "/grants/" + ok("POST", "/grants", {"namespace": namespace, "node": "team:growth", "access": "write"})["id"]
        for namespace in ("team:sales", "incident:7")
    )
    token = f"/tokens/{agent.token_id}"
    return SimpleNamespace(acme=acme, ok=ok, agent=agent, token=token, sales=sales, incident=incident)


def batch(api, *namespaces):
    memories = [{"content": f"Note for {namespace}", "namespace": namespace} for namespace in namespaces]
    return partial(api.request, "POST", "/commit/batch", {"memories": memories})


def revoke(organization, api):
    organization.control.ok("DELETE", f"/tokens/{api.token_id}")


ENDINGS = {
    "revoked": (401, lambda it: it.ok("DELETE", it.token)),
    "rotated": (401, lambda it: it.ok("POST", f"{it.token}/rotate", {})),
    "suspended": (401, lambda it: set_suspended(TESTER, it.acme.tenant, True)),
    "home archived": (401, lambda it: it.ok("PATCH", "/nodes/team:growth", {"archived": True})),
    "target archived": (403, lambda it: it.ok("PATCH", "/nodes/team:sales", {"archived": True})),
    "moved": (403, lambda it: it.ok("PATCH", "/nodes/workspace:writer", {"parent": "team:growth"})),
    "team moved": (403, lambda it: it.ok("PATCH", "/nodes/team:content", {"parent": "org:acme"})),
    "grant withdrawn": (403, lambda it: it.ok("DELETE", it.sales)),
    "grant narrowed": (403, lambda it: it.ok("PATCH", it.sales, {"access": "read"})),
    "read-only": (403, lambda it: it.ok("PATCH", it.token, {"read_only": True})),
    "pinned to a user": (403, lambda it: it.ok("PATCH", it.token, {"user": "alice"})),
    "pinned to a project": (403, lambda it: it.ok("PATCH", it.token, {"project": "site"})),
    "needs a user": (403, lambda it: it.ok("PATCH", it.token, {"require_user": True})),
    "put under review": (403, lambda it: it.ok("PATCH", "/namespaces/team:sales", {"review": True})),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_batch_is_refused_if_its_right_ends_while_it_runs(cast, race, contents, ending):
    status, end = ENDINGS[ending]
    cast.agent.commit("Earlier", namespace="team:sales")
    with race:
        writing = race.stop(batch(cast.agent, "team:content", "team:sales"), before=EVENT)
        end(cast)  # without waiting for the batch

    assert (writing.result().status_code, contents()) == (status, ["Earlier"])
    assert [event.action for event in cast.acme.events(outcome="denied")] == ["commit"]
    assert len(cast.acme.events(action="commit", outcome="allowed")) == 1


def test_changes_that_leave_its_right_do_not_fail_a_write(cast, race, contents):
    ok, other = cast.ok, cast.acme.agent("writer")
    ok("PATCH", cast.token, {"require_user": True})
    with race:
        writing = race.stop(batch(cast.agent.context(user="alice"), "workspace:writer", "team:sales"), before=EVENT)
        revoke(cast.acme, other)
        ok("DELETE", cast.incident)
        ok("PATCH", cast.token, {"name": "renamed", "user": "alice", "require_user": False, "inherit": False})
        ok("POST", f"{cast.token}/rotate", {"grace_seconds": 600})
        ok("PATCH", "/nodes/workspace:writer", {"parent": "team:growth"})
        ok("PATCH", "/nodes/team:content", {"archived": True})
        ok("PATCH", "/namespaces/team:growth", {"review": True})
        ok("DELETE", "/nodes/workspace:solo")

    assert (writing.result().status_code, len(contents())) == (201, 2)


def test_a_repeat_in_a_namespace_long_under_review_survives_another_change(cast, race):
    cast.agent.commit("Note for team:sales", namespace="team:sales")
    cast.ok("PATCH", "/namespaces/team:sales", {"review": True})
    with race:
        writing = race.stop(batch(cast.agent, "team:sales"), before=EVENT)
        cast.ok("DELETE", cast.incident)

    assert writing.result().status_code == 200


def test_a_revocation_waits_for_a_write_that_is_committing_so_an_erase_finds_it(cast, race, contents, globex):
    outsider = globex.agent("seo")
    with race:
        writing = race.stop(batch(cast.agent, "team:content", "team:sales"), after=GATE)
        revoking = race.block(partial(revoke, cast.acme, cast.agent))
        outsider.commit("Another tenant does not wait")

    revoking.result()
    assert writing.result().status_code == 201
    assert cast.ok("POST", "/erase", {"token": cast.agent.token_id})["erased"] == 2
    assert contents() == ["Another tenant does not wait"]


def test_a_write_that_waited_for_a_revocation_to_commit_sees_it(cast, race, contents):
    innocent = cast.acme.agent("seo")
    for api in (cast.agent, innocent):
        api.recall()  # a token's first use writes to its row
    with race:
        race.stop(partial(revoke, cast.acme, cast.agent), after=GATE)
        doomed = race.block(batch(cast.agent, "workspace:writer"))
        spared = race.block(batch(innocent, "workspace:seo"))
        assert innocent.contents() == []  # a read does not wait

    assert (doomed.result().status_code, spared.result().status_code) == (401, 201)
    assert contents() == ["Note for workspace:seo"]


@pytest.mark.parametrize("change", [("PATCH", "", {"read_only": False}), ("POST", "/rotate", {})], ids=str)
def test_a_change_that_waited_for_a_revocation_leaves_the_token_revoked(cast, race, change):
    method, path, body = change
    other = cast.acme.token("control", "org:acme")
    with race:
        race.stop(partial(revoke, cast.acme, cast.agent), before=EVENT)
        changing = race.block(partial(other.request, method, cast.token + path, body))

    assert (changing.result().status_code, cast.agent.request("GET", "/whoami").status_code) == (409, 401)


def test_of_two_tokens_that_revoke_each_other_one_stays(acme, race):
    first, second = acme.token("control", "org:acme"), acme.token("control", "org:acme")
    for api in (first, second):
        api.ok("GET", "/whoami")
    with race:
        late = race.stop(partial(second.request, "DELETE", f"/tokens/{first.token_id}"), before="FOR NO KEY UPDATE")
        first.ok("DELETE", f"/tokens/{second.token_id}")

    assert (late.result().status_code, first.request("GET", "/whoami").status_code) == (401, 200)


def test_a_change_is_refused_if_its_token_is_revoked_during_its_turn(acme, race, stored):
    control = acme.token("control", "org:acme")
    with race:
        issuing = race.stop(partial(control.request, "POST", "/tokens", {"name": "x", "role": "control"}), before=GATE)
        revoke(acme, control)
        before = stored()

    assert (issuing.result().status_code, stored()) == (401, before)


def test_no_lock_outlasts_its_transaction(cast):
    """Behind PgBouncer it would pass to another client."""
    cast.agent.commit("A note")
    revoke(cast.acme, cast.agent)

    assert count_locks("locktype = 'advisory'") == 0


def days(number):
    return (timezone.now() + timedelta(days=number)).isoformat()


def test_every_write_of_memories_is_refused(acme, stored, superuser_sql):
    seo = acme.agent("seo")
    note = "/memories/" + seo.commit("A note", expires_at=days(1))["id"]
    acme.control.ok("PATCH", "/namespaces/team:growth", {"review": True})
    proposal = "/proposals/" + seo.commit("It waits", scope="TEAM")["id"]
    agent, lead = partial(acme.agent, "seo"), partial(acme.token, "lead", "team:growth")
    writes = [
        (agent, "POST", "/commit", {"content": "New"}),
        (agent, "POST", "/commit", {"content": "Proposed", "scope": "TEAM"}),
        (agent, "POST", f"{note}/retract", {}),
        (agent, "POST", f"{note}/move", {"scope": {"project": "site"}}),
        (agent, "POST", f"{note}/renew", {"expires_at": days(2)}),
        (agent, "DELETE", note, None),
        (agent, "POST", "/erase", {"scope": "LOCAL"}),
        (lead, "POST", "/erase", {"token": seo.token_id}),
        (lead, "POST", f"{proposal}/approve", {}),
        (lead, "POST", f"{proposal}/reject", {}),
    ]
    for issue, *request in writes:
        api = issue()
        with Race() as race:
            writing = race.stop(partial(api.request, *request), before=EVENT)
            revoke(acme, api)
            before = stored()

        assert (writing.result().status_code, stored()) == (401, before), request


def test_every_change_by_control_or_a_lead_is_refused(cast, stored, superuser_sql):
    acme = cast.acme
    changes = [
        ("POST", "/nodes", {"kind": "workspace", "slug": "new"}),
        ("PATCH", "/nodes/workspace:seo", {"archived": True}),
        ("DELETE", "/nodes/workspace:seo", None),
        ("POST", "/tokens", {"name": "a way back in", "home": "workspace:seo"}),
        ("POST", f"{cast.token}/rotate", {}),
        ("POST", "/grants", {"namespace": "team:content", "node": "workspace:seo", "access": "write"}),
        ("PATCH", "/namespaces/team:content", {"review": True}),
    ]
    for holder in (("control", "org:acme"), ("lead", "team:growth")):
        for request in changes:
            api = acme.token(*holder)
            with Race() as race:
                changing = race.stop(partial(api.request, *request), before=TURN)
                revoke(acme, api)
                before = stored()

            assert (changing.result().status_code, stored()) == (401, before), (holder, request)


def test_a_token_revokes_itself_even_after_another_change(cast, race):
    control = cast.acme.token("control", "org:acme")
    with race:
        revoking = race.stop(partial(control.request, "DELETE", f"/tokens/{control.token_id}"), before=EVENT)
        cast.ok("DELETE", cast.incident)

    assert (revoking.result().status_code, control.request("GET", "/whoami").status_code) == (204, 401)


def test_control_commits_nothing_to_a_node_that_is_archived_meanwhile(acme, race, contents):
    with race:
        writing = race.stop(batch(acme.control, "workspace:closer"), before=EVENT)
        acme.control.ok("PATCH", "/nodes/team:sales", {"archived": True})

    assert (writing.result().content, contents()) == (FORBIDDEN, [])


def test_a_lead_erases_nothing_in_a_node_that_leaves_its_subtree_meanwhile(acme, race, contents):
    lead, seo = acme.token("lead", "team:growth"), acme.agent("seo")
    seo.commit("A note")
    with race:
        erasing = race.stop(partial(lead.request, "POST", "/erase", {"token": seo.token_id}), before=EVENT)
        acme.control.ok("PATCH", "/nodes/workspace:seo", {"parent": "team:sales"})

    assert (erasing.result().content, contents()) == (FORBIDDEN, ["A note"])


def test_a_recall_leaves_no_missed_query_after_its_token_is_revoked(cast, race, superuser_sql):
    cast.ok("PATCH", "/settings", {"keep_missed_queries": True})
    with race:
        recalling = race.stop(partial(cast.agent.recall, "apple trees"), before=GATE)
        revoke(cast.acme, cast.agent)

    assert recalling.result()["results"] == []
    assert superuser_sql.execute("SELECT FROM memory_plugin.miss").rowcount == 0


def remove(organization, name):
    people.remove_person(organization.admin, Membership.objects.get(person__username=name).id)


@pytest.mark.parametrize("how", ["disconnected", "person removed"])
def test_a_connected_clients_write_is_refused(acme, race, contents, how):
    person = people.enter(Visitor.of(acme, "mia", "member", ["workspace:seo"]).person, "acme")[1]
    token = connect(person, "workspace:seo", "Editor", read_only=False)
    client = authenticate_connection(acme.tenant.pk, token.id)
    with race:
        writing = race.stop(partial(commit, client, [Draft("A note")]), before=EVENT)
        disconnect(person, token.id) if how == "disconnected" else remove(acme, "mia")

    assert (writing.exception().status, contents()) == (401, [])


PERSON_ENDINGS = {
    "removed": lambda acme: remove(acme, "ada"),
    "demoted": lambda acme: Visitor.of(acme, "ada", "auditor"),
    "suspended": lambda acme: set_suspended(TESTER, acme.tenant, True),
}


@pytest.mark.parametrize("how", PERSON_ENDINGS)
def test_a_browser_imports_batch_is_refused(acme, race, contents, how):
    Sent.checked(Visitor.of(acme, "ada", "admin"), ROWS).press("import")
    with race:
        importing = race.stop(run_uploads, after="INSERT INTO memory_plugin.memory")
        PERSON_ENDINGS[how](acme)

    importing.result()
    assert contents() == []
    assert acme.events(action="import")[-1].detail["finished"] is False


def test_a_console_form_is_refused_and_does_not_claim_success(acme, race, contents):
    seo, admin = acme.agent("seo"), Visitor.of(acme, "ada", "admin")
    seo.commit("A note")
    confirming = Tab.of(admin, f"tokens/{seo.token_id}/erase/").then()
    with race:
        erasing = race.stop(partial(confirming.send, confirm="acme"), after="DELETE FROM memory_plugin.memory")
        Visitor.of(acme, "ada", "auditor")

    assert (erasing.result().status_code, contents()) == (403, ["A note"])
    assert "Erased 1" not in text_of(erasing.result()) + text_of(admin.page(""))


def test_a_removed_admin_invites_nobody(acme):
    waiting = people.enter(Visitor.of(acme, "ada", "admin").person, "acme")[1]
    remove(acme, "ada")

    with pytest.raises(Forbidden):
        people.invite(waiting, "myself", "admin")


def test_an_invitation_is_not_accepted_after_a_suspension(acme, race):
    secret = people.invite(people.enter(Visitor.of(acme, "ada", "admin").person, "acme")[1], "Bo", "admin")
    with race:
        joining = race.stop(partial(people.accept_invitation, secret, User(username="bo")), before=TURN)
        set_suspended(TESTER, acme.tenant, True)

    assert (joining.exception().status, Membership.objects.count()) == (409, 1)
