"""Retracting and moving, and how they meet erasure and expiry."""

from functools import partial

import pytest

from memories import limits
from orgtree.tenants.settings import change_caps
from tests.cast import FORBIDDEN, answer, at_once, embed_all, faulty_fields

EARLY, LATE = "Stand-up is at 09:00", "Stand-up is at 10:30"
FAR_AHEAD = "2999-01-01"
SECRET = "ghp_" + "a1" * 18


def send(api, verb, memory, **body):
    return api.request("POST", f"/memories/{memory['id']}/{verb}", body or None)


def erase_token(control, api, **fields):
    return control.ok("POST", "/erase", {"token": api.token_id, **fields})["erased"]


@pytest.fixture(autouse=True)
def derived_rows_match_the_current_versions(database, superuser_sql):
    yield
    of_memory = "WHERE tenant_id = m.tenant_id AND memory_id = m.id"
    shelves = """SELECT FROM memory_plugin.shelf s WHERE (memory_count, term_count) <> (
        SELECT count(*), coalesce(sum(length), 0) FROM memory_plugin.memory
        WHERE tenant_id = s.tenant_id AND shelf_id = s.id AND current)"""
    memories = f"""SELECT FROM memory_plugin.memory m WHERE (current AND retraction IS NOT NULL)
        OR current <> EXISTS (SELECT FROM memory_plugin.posting {of_memory})
        OR current <> (EXISTS (SELECT FROM memory_plugin.chunk {of_memory})
                       OR EXISTS (SELECT FROM memories_pendingembedding {of_memory}))"""
    assert [superuser_sql.execute(faults).rowcount for faults in (shelves, memories)] == [0, 0]


def test_a_retracted_memory_leaves_recall_and_stays_in_history(acme):
    seo, lead = acme.agent("seo"), acme.agent("lead")
    old = lead.commit(EARLY, scope="TEAM")
    new = lead.commit(LATE, supersedes=old["id"])
    embed_all()

    retracted = seo.retract(new, reason=f"quillfern {SECRET}")

    assert (retracted["id"], retracted["current"], retracted["redacted"]) == (new["id"], False, ["github_token"])
    retraction = retracted["retraction"]
    assert (retraction["by"]["home"], retraction["moved_to"]) == ("workspace:seo", None)
    assert retraction["reason"] == "quillfern [redacted:github_token]"
    assert lead.contents() == lead.contents("stand-up") == []
    history = lead.ok("GET", f"/memories/{old['id']}/history")["results"]
    assert [(version["content"], version["retraction"]) for version in history] == [(EARLY, None), (LATE, retraction)]
    [event] = acme.events(action="retract")
    assert (event.lasting, list(map(str, event.memory_ids))) == (True, [new["id"]])
    assert "quillfern" not in str([vars(event) for event in acme.events()])


def test_only_the_same_author_may_repeat_a_retraction(acme, stored):
    seo = acme.agent("seo")
    old = seo.commit(EARLY)
    new = seo.commit(LATE, supersedes=old["id"])
    first, second_token = send(seo, "retract", new), acme.agent("seo")
    before = stored()

    again = send(seo, "retract", new, reason="Another reason")

    assert (first.status_code, again.status_code, again.json()) == (200, 200, first.json())
    for response, message in (
        (send(second_token, "retract", new), "retracted"),
        (send(seo, "move", new, scope="TEAM"), "retracted"),
        (seo.request("POST", "/commit", {"content": "x", "supersedes": new["id"]}), "retracted"),
        (send(seo, "retract", old), "replaced"),
        (send(seo, "move", old, scope="TEAM"), "replaced"),
    ):
        assert (response.status_code, message in response.json()["error"]["message"]) == (409, True)
    assert stored() == before


def test_both_need_the_right_to_supersede(acme):
    note = acme.agent("lead").commit(EARLY, scope="TEAM")

    for api in (acme.agent("writer"), acme.auditor, acme.agent("seo", user="alice"), acme.agent("seo", project="api")):
        assert send(api, "retract", note).content == FORBIDDEN
        assert send(api, "move", note, scope="LOCAL").content == FORBIDDEN


def test_a_reason_stays_within_its_limit(acme):
    seo = acme.agent("seo")
    note = seo.commit(EARLY)

    for reason in ("x" * (limits.REASON + 1), "\0", 5):
        assert faulty_fields(send(seo, "retract", note, reason=reason)) == ["reason"]
    full = "db://u:pw1@host ".ljust(limits.REASON, "x")
    assert seo.retract(note, reason=full)["retraction"]["reason"] == full.replace("pw1", "*")


def test_a_move_copies_the_current_version_and_retracts_it(acme):
    seo, lead = acme.agent("seo"), acme.agent("lead")
    fields = {"tags": ["a"], "metadata": {"n": 1}, "occurred_at": "2025-03-01", "expires_at": FAR_AHEAD, "pinned": True}
    old = acme.agent("seo").commit(LATE, supersedes=seo.commit(EARLY)["id"], **fields)

    response = send(seo, "move", old, scope="TEAM")

    copy = response.json()
    assert (response.status_code, copy["namespace"], copy["supersedes"]) == (201, "team:growth", None)
    assert [copy[name] for name in fields] == [old[name] for name in fields]
    assert copy["author"]["token"] == seo.caller.actor.name
    assert (seo.contents(scope="LOCAL"), lead.contents("stand-up")) == ([], [LATE])
    assert len(lead.ok("GET", f"/memories/{copy['id']}/history")["results"]) == 1
    assert seo.read(old)["retraction"]["moved_to"] == copy["id"]
    again = send(seo, "move", old, namespace="team:growth")
    assert (again.status_code, again.json()) == (200, copy)
    assert send(seo, "move", old, scope={"project": "api"}).status_code == 409
    assert send(seo, "retract", old).status_code == 409
    assert list(map(str, acme.events(action="move")[0].memory_ids)) == [old["id"], copy["id"]]


def test_a_move_needs_another_place(acme):
    seo = acme.agent("seo")
    note = seo.commit(EARLY)

    for body in ({}, {"scope": {}}, {"scope": "LOCAL"}, {"namespace": "workspace:seo"}):
        assert faulty_fields(send(seo, "move", note, **body)) == ["scope"]


def test_a_users_memory_stays_that_users(acme):
    seo = acme.agent("seo")
    note = seo.commit("Prefers trains", scope={"user": "alice"})

    assert faulty_fields(send(seo, "move", note, namespace="team:growth", scope={"user": "bob"})) == ["scope.user"]
    assert faulty_fields(send(seo, "move", note, scope="LOCAL")) == ["scope"]
    assert seo.move(note, scope="TEAM")["scope"] == {"user": "alice", "organization": "acme"}
    assert acme.agent("lead").contents() == []


def test_a_move_to_a_hidden_place_looks_like_a_retraction(acme, mcp):
    seo, lead = acme.agent("seo"), acme.agent("lead")
    moved, retracted = lead.commit_all([EARLY, LATE], scope="TEAM")
    copy = seo.move(moved, scope="LOCAL")
    seo.retract(retracted)

    assert lead.read(moved)["retraction"] | {"at": ""} == lead.read(retracted)["retraction"] | {"at": ""}
    assert copy["id"] not in str(lead.ok("GET", f"/memories/{moved['id']}/history"))
    assert copy["id"] not in str(mcp(lead, "recall_memory", id=moved["id"]))
    assert answer(send(lead, "retract", moved)) == answer(send(lead, "retract", retracted))
    assert answer(send(lead, "move", moved, scope="LOCAL")) == answer(send(lead, "move", retracted, scope="LOCAL"))
    assert acme.auditor.read(moved)["retraction"]["moved_to"] == copy["id"]


def test_a_refused_move_changes_nothing(acme, stored):
    note = acme.control.commit(EARLY)
    acme.control.ok("PATCH", "/namespaces/incident:1", {"expires_at": "2020-01-01"})
    change_caps(acme.admin, max_memories=1)
    before = stored()

    for namespace, cause in (("team:growth", b"cap on stored"), ("incident:1", b"has expired")):
        response = send(acme.control, "move", note, namespace=namespace)
        assert (response.status_code, cause in response.content) == (409, True)
    assert stored() == before


def test_racing_moves_give_one_copy_and_opposite_ones_do_not_deadlock(acme):
    seo, other = acme.agent("seo"), acme.agent("seo")
    up, down = seo.commit("Up"), seo.commit("Down", scope="TEAM")
    moves = [partial(send, api, "move", up, scope="TEAM") for api in (seo, seo, other, other)]

    *raced, opposite = at_once(*moves, partial(send, seo, "move", down, scope="LOCAL"))

    assert (sorted(response.status_code for response in raced), opposite.status_code) == ([200, 201, 409, 409], 201)
    assert (seo.contents(scope="TEAM"), seo.contents(scope="LOCAL")) == (["Up"], ["Down"])


def test_erasing_by_token_undoes_its_retractions_and_moves(acme, stored):
    lead, poisoned = acme.agent("lead"), acme.agent("seo")
    retracted, moved, rightly = lead.commit_all([EARLY, "Lunch is at noon", "Wrong"], scope="TEAM")
    embed_all()
    poisoned.retract(retracted, reason="quillfern")
    poisoned.move(moved, scope="LOCAL")
    poisoned.retract(poisoned.commit("Its own"))
    lead.retract(rightly)
    before = stored()

    assert erase_token(acme.control, poisoned, dry_run=True) == 2
    assert stored() == before
    assert erase_token(acme.control, poisoned) == 2

    assert poisoned.contents() == ["Lunch is at noon", EARLY]
    assert lead.contents("stand-up")[0] == EARLY
    assert "quillfern" not in str(stored())
    detail = acme.events(action="erase")[0].detail
    assert (detail["retractions"], set(detail["restored"])) == (2, {retracted["id"], moved["id"]})


def test_a_deleted_token_that_only_retracted_is_undone_one_user_at_a_time(acme):
    lead, poisoned = acme.agent("lead"), acme.agent("seo")
    notes = [lead.commit(EARLY, namespace="team:growth", scope={"user": user}) for user in ("alice", "bob")]
    for note in notes:
        poisoned.retract(note)
    acme.control.ok("DELETE", "/nodes/workspace:seo")

    assert erase_token(acme.control.context(user="alice"), poisoned) == 0
    assert [lead.read(note)["current"] for note in notes] == [True, False]
    erase_token(acme.control, poisoned)
    assert [lead.read(note)["current"] for note in notes] == [True, True]


def test_erasing_a_token_whose_replacement_was_retracted_brings_back_the_original(acme):
    lead, poisoned = acme.agent("lead"), acme.agent("seo")
    lead.retract(poisoned.commit(LATE, supersedes=lead.commit(EARLY, scope="TEAM")["id"]))

    erase_token(acme.control, poisoned)

    assert lead.contents() == [EARLY]


@pytest.mark.parametrize("ending", ["expiry", "erasure"])
def test_a_memory_stays_retracted_when_its_last_version_goes(acme, expire, ending):
    lead, seo, retractor = acme.agent("lead"), acme.agent("seo"), acme.agent("seo")
    old = lead.commit(EARLY, scope="TEAM")
    new = seo.commit(LATE, supersedes=old["id"], expires_at=FAR_AHEAD)
    retraction = retractor.retract(new, reason="Not at 10:30")["retraction"]

    if ending == "expiry":
        expire(new)
    else:
        seo.ok("DELETE", f"/memories/{new['id']}")

    assert lead.contents() == []
    assert lead.read(old)["retraction"] == retraction | {"reason": None}
    erase_token(acme.control, retractor)
    assert lead.contents() == [EARLY]
