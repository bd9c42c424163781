"""Agents' writes to a namespace under review wait until they are decided."""

import io
import threading
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from memories import limits
from memories.actions import review
from memories.storage import proposals
from orgtree.tenants.actions import delete_tenant
from tests.cast import FORBIDDEN, NOT_FOUND, TESTER, Organization, at_once, embed_all
from tests.sweeps import erase_expired


@pytest.fixture
def lead(acme):
    lead = acme.token("lead", "team:growth")
    assert lead.ok("PATCH", "/namespaces/team:growth", {"review": True})["review"] is True
    return lead


@pytest.fixture
def seo(acme):
    return acme.agent("seo")


@pytest.fixture
def waiting(superuser_sql):
    return lambda: superuser_sql.execute("SELECT count(*) FROM memory_plugin.proposal").fetchone()[0]


def decide(api, proposal, verb="approve", **body):
    return api.request("POST", f"/proposals/{proposal['id']}/{verb}", body)


def queue(api):
    return api.ok("GET", "/proposals")["results"]


def test_a_commit_waits_and_is_then_the_agents(acme, lead, seo):
    response = seo.request("POST", "/commit", {"content": "Ship on Fridays.", "scope": "TEAM", "tags": ["rule"]})
    proposal, teammate = response.json(), acme.agent("lead")
    embed_all()

    assert (response.status_code, proposal["status"], proposal["replaces"]) == (202, "proposed", None)
    for api in (seo, teammate, lead):
        assert api.contents("ship") == api.contents() == []
        assert api.request("GET", f"/memories/{proposal['id']}").content == NOT_FOUND
    assert [len(queue(api)) for api in (seo, teammate, lead, acme.auditor)] == [1, 0, 1, 1]

    memory = decide(lead, proposal).json()

    assert (memory["author"], memory["tags"]) == (proposal["author"], ["rule"])
    assert teammate.contents("ship") == ["Ship on Fridays."]
    assert seo.commit("Ship on Fridays.", scope="TEAM", tags=["rule"])["id"] == memory["id"]
    assert queue(lead) == []
    [event] = acme.events(action="proposal.approve")
    assert (event.actor_id, event.detail["proposed_by"]["id"]) == (lead.token_id, seo.token_id)


def test_a_rejected_proposal_leaves_no_text_or_name(lead, seo, stored):
    proposal = seo.commit("quillmark", namespace="team:growth", scope={"user": "quillmark"})

    assert decide(lead, proposal, "reject").json() == {"id": proposal["id"], "status": "rejected"}
    assert "quillmark" not in str(stored())
    assert decide(lead, proposal).content == NOT_FOUND


def test_a_repeat_is_the_same_proposal_and_secrets_never_wait(lead, seo, stored):
    secret = "AKIA" + "A1B2C3D4E5F6G7H8"
    first, again = (seo.commit(f"The key is {secret}", scope="TEAM") for _ in range(2))

    assert (first["id"], bool(first["redacted"])) == (again["id"], True)
    assert secret not in str(stored())


def test_of_two_corrections_the_second_can_only_be_rejected(acme, lead, seo):
    rule = lead.commit("Ship on Mondays.")
    first, second = (api.commit(day, supersedes=rule["id"]) for api, day in ((seo, "Tue"), (acme.agent("lead"), "Wed")))

    assert [it["replaces"]["content"] for it in queue(lead)] == ["Ship on Mondays."] * 2
    assert decide(lead, first).json()["supersedes"] == rule["id"]
    assert decide(lead, second).status_code == 409
    assert decide(lead, second, "reject").status_code == 200
    assert seo.contents() == ["Tue"]


def test_a_key_replaces_what_holds_it_when_approved(lead, seo):
    first = lead.commit("Mondays", key="day")
    seo.commit("Tuesdays", scope="TEAM", key="day")
    proposal = seo.commit("Wednesdays", scope="TEAM", key="day")
    later = lead.commit("Thursdays", key="day")

    assert [(it["content"], it["replaces"]["id"]) for it in queue(lead)] == [("Wednesdays", later["id"])]
    assert decide(lead, proposal, replaces=first["id"]).status_code == 409
    assert decide(lead, proposal, replaces=later["id"]).status_code == 200
    assert seo.contents() == ["Wednesdays"]


def test_a_memory_locked_meanwhile_stays(lead, seo):
    proposal = seo.commit("Tuesdays", scope="TEAM", key="day")
    lead.commit("Mondays", key="day", locked=True)

    assert decide(lead, proposal).status_code == 409
    assert seo.contents() == ["Mondays"]


def test_retractions_and_moves_wait(acme, lead, seo):
    wrong, private, own = lead.commit("Wrong."), lead.commit("Private."), seo.commit("Mine.")
    proposals = [seo.retract(wrong, reason="stale"), seo.move(private, scope="LOCAL"), seo.move(own, scope="TEAM")]
    teammate = acme.agent("lead")

    assert [it["action"] for it in proposals] == ["retract", "move", "move"]
    assert sorted(teammate.contents()) == ["Private.", "Wrong."]
    assert [decide(lead, it).status_code for it in proposals] == [200] * 3
    assert teammate.contents() == ["Mine."]
    assert teammate.read(wrong)["retraction"]["reason"] == "stale"


def test_a_move_across_the_subtrees_edge_is_for_control(acme, lead, seo):
    acme.control.ok("POST", "/grants", {"namespace": "team:sales", "node": "workspace:seo", "access": "write"})
    proposal = seo.move(lead.commit("Ours."), namespace="team:sales")

    assert (queue(lead), decide(lead, proposal).content) == ([], NOT_FOUND)
    assert decide(acme.control, proposal).json()["namespace"] == "team:sales"


def test_an_agent_can_neither_decide_nor_erase_nor_renew_there(lead, seo):
    proposal = seo.commit("Soon over.", scope="TEAM", expires_at="2200-01-01")
    assert decide(seo, proposal).content == FORBIDDEN
    memory = decide(lead, proposal).json()

    assert seo.request("DELETE", f"/memories/{memory['id']}").content == FORBIDDEN
    assert seo.request("POST", "/erase", {"scope": "TEAM"}).content == FORBIDDEN
    assert seo.request("POST", f"/memories/{memory['id']}/renew", {"expires_at": "2300-01-01"}).content == FORBIDDEN


def test_a_batch_stores_what_needs_no_review(lead, seo):
    batch = [{"content": "Mine."}, {"content": "Ours.", "scope": "TEAM"}]
    response = seo.request("POST", "/commit/batch", {"memories": batch})

    assert (response.status_code, [it.get("status") for it in response.json()["memories"]]) == (202, [None, "proposed"])
    assert seo.contents() == ["Mine."]


def test_mcp_says_that_nothing_has_changed(lead, seo, mcp):
    for arguments in ({"content": "Ours.", "scope": "TEAM"}, {"retracts": lead.commit("A rule.")["id"]}):
        answer = mcp(seo, "commit_memory", **arguments)["structuredContent"]
        assert (answer["status"], answer["created"], "retracted" in answer) == ("proposed", False, False)


def test_two_who_approve_at_once_make_one_memory(acme, lead, seo):
    proposal = seo.commit("Once.", scope="TEAM")

    responses = at_once(lambda: decide(lead, proposal), lambda: decide(acme.control, proposal))

    assert sorted(response.status_code for response in responses) == [200, 404]
    assert seo.contents() == ["Once."]


ERASURES = {
    "user": lambda acme, seo, old: acme.control.ok("POST", "/erase", {"scope": {"user": "al"}, "cross_scope": True}),
    "token": lambda acme, seo, old: acme.control.ok("POST", "/erase", {"token": seo.token_id}),
    "target": lambda acme, seo, old: acme.control.ok("DELETE", f"/memories/{old['id']}"),
    "the agent itself": lambda acme, seo, old: seo.ok("POST", "/erase", {"scope": {"user": "al"}}),
    "node": lambda acme, seo, old: acme.control.ok("DELETE", "/nodes/workspace:seo", {"confirm": "seo"}),
    "tenant": lambda acme, seo, old: delete_tenant(TESTER, acme.tenant, "acme"),
}


@pytest.mark.parametrize("erasure", ERASURES)
def test_a_proposal_is_erased_with_its(acme, seo, waiting, erasure):
    acme.control.ok("PATCH", "/namespaces/workspace:seo", {"review": True})
    old = acme.control.commit("Old.", namespace="workspace:seo", scope={"user": "al"})
    seo.commit("New.", supersedes=old["id"])
    if erasure != "target":
        seo.commit("Other.", scope={"user": "al", "session": "s"})

    ERASURES[erasure](acme, seo, old)

    assert waiting() == 0


@pytest.mark.parametrize("cause", ["expiry", "namespace", "retention"])
def test_the_sweep_takes_what_is_due(acme, lead, seo, superuser_sql, waiting, cause):
    seo.commit("Old.", scope="TEAM")
    erase_expired()
    assert waiting() == 1
    if cause == "namespace":
        lead.ok("PATCH", "/namespaces/team:growth", {"expires_at": "2001-01-01"})
    else:
        acme.control.ok("PATCH", "/settings", {"memory_retention_days": 30})
        column = "expires_at" if cause == "expiry" else "created_at"
        superuser_sql.execute(f"UPDATE memory_plugin.proposal SET {column} = %s", [timezone.now() - timedelta(31)])

    erase_expired()

    assert waiting() == 0


def test_a_token_cannot_flood_the_queue(monkeypatch, lead, seo):
    monkeypatch.setattr(limits, "PROPOSALS", 60)
    seo.commit_all([f"Note {number}" for number in range(60)], scope="TEAM")

    assert seo.request("POST", "/commit", {"content": "More.", "scope": "TEAM"}).status_code == 409
    first = lead.ok("GET", "/proposals")
    rest = lead.ok("GET", f"/proposals?cursor={first['next']}")
    assert [it["content"] for it in first["results"] + rest["results"]] == [f"Note {number}" for number in range(60)]


def test_an_export_keeps_the_review(acme, lead, tmp_path):
    (file := tmp_path / "acme.jsonl").write_bytes(acme.control.request("GET", "/export").getvalue())
    copy = Organization("copy")

    call_command("import", str(file), "--tenant", "copy", stdout=io.StringIO())

    assert copy.agent("seo").commit("Ours.", scope="TEAM")["status"] == "proposed"


@pytest.mark.parametrize("by", ["user", "token"])
def test_an_erasure_that_counts_a_proposal_leaves_no_memory_of_it(acme, lead, seo, monkeypatch, by):
    proposal = seo.commit("Alice is ill.", namespace="team:growth", scope={"user": "alice"})
    taken, counted = threading.Event(), threading.Event()
    carry_out, ids_in = review._carry_out, proposals.ids_in

    def paused(*args):
        taken.set()
        counted.wait(0.5)
        return carry_out(*args)

    def noted(*args):
        found = ids_in(*args)
        counted.set()
        return found

    monkeypatch.setattr(review, "_carry_out", paused)
    monkeypatch.setattr(proposals, "ids_in", noted)
    body = {"scope": {"user": "alice"}, "cross_scope": True} if by == "user" else {"token": seo.token_id}
    _, receipt = at_once(
        lambda: lead.request("POST", f"/proposals/{proposal['id']}/approve", {}),
        lambda: taken.wait(5) and acme.control.ok("POST", "/erase", body),
    )
    assert receipt == {"erased": 1}
    assert acme.control.contents(cross_scope=True) == []


def test_a_keyed_proposal_outlasts_the_expiry_of_a_holder(lead, seo, expire):
    old = lead.commit("On call: Ann.", key="oncall", expires_at="2200-01-01")
    seo.commit("On call: Bob.", key="oncall", scope="TEAM")
    lead.commit("On call: Cy.", key="oncall")
    assert queue(lead)[0]["replaces"]["content"] == "On call: Cy."
    expire(old)
    erase_expired()
    assert len(queue(lead)) == 1


def test_a_keyed_proposal_goes_with_the_memory_it_would_change(lead, seo):
    seo.commit("On call: Bob.", key="oncall", scope="TEAM")
    held = lead.commit("On call: Ann.", key="oncall")
    assert queue(lead)[0]["replaces"]["id"] == held["id"]
    lead.ok("DELETE", f"/memories/{held['id']}")
    assert queue(lead) == []


@pytest.mark.parametrize("who", ["seo", "lead"])
def test_the_queue_does_not_tell_a_move_from_a_retraction(acme, lead, seo, who):
    rule = lead.commit("A rule.")
    seo.commit("Better.", supersedes=rule["id"])
    acme.control.move(rule, namespace="team:sales")
    api = {"seo": seo, "lead": lead}[who]
    assert api.read(rule)["retraction"]["moved_to"] is None
    assert queue(api)[0]["replaces"]["retraction"]["moved_to"] is None


def test_deleting_a_node_with_proposals_asks_and_leaves_a_receipt(acme, lead, seo):
    lead.ok("PATCH", "/namespaces/workspace:seo", {"review": True})
    seo.commit("All my work.")
    assert lead.request("DELETE", "/nodes/workspace:seo").status_code == 409
    lead.ok("DELETE", "/nodes/workspace:seo?confirm=seo")
    assert [event.detail["proposals"] for event in acme.events(action="erase")] == [1]


def test_a_lead_does_not_count_a_proposal_it_may_not_see(acme, lead):
    acme.control.ok("POST", "/grants", {"namespace": "team:growth", "node": "team:sales", "access": "write"})
    closer = acme.agent("closer")
    closer.move(closer.commit("A deal.", scope={"user": "alice"}), namespace="team:growth")
    assert queue(lead) == []
    assert lead.ok("POST", "/erase", {"scope": {"user": "alice"}, "cross_scope": True, "dry_run": True})["erased"] == 0


def test_a_late_retry_does_not_remove_a_newer_proposal(acme, lead, seo):
    first = {"key": "oncall", "scope": "TEAM", "idempotency_key": "one"}
    lead.ok("POST", f"/proposals/{seo.commit('Ann.', **first)['id']}/approve", {})
    seo.commit("Bob.", key="oncall", scope="TEAM", idempotency_key="two")
    assert seo.request("POST", "/commit", {"content": "Ann.", **first}).status_code == 200
    assert [it["content"] for it in queue(lead)] == ["Bob."]
