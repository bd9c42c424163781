"""Named memories, and commits that are sent again."""

from functools import partial

import pytest

from memories.storage import records, shelves
from tests.cast import at_once, faulty_fields

LATER, MUCH_LATER = "2200-01-01T00:00:00Z", "2300-01-01T00:00:00Z"


def history(api, memory):
    return [(it["content"], it["current"]) for it in api.ok("GET", f"/memories/{memory['id']}/history")["results"]]


def test_a_key_is_put_got_and_erased(acme):
    seo = acme.agent("seo")
    first = seo.commit("Prefers trains", key="profile")
    second = seo.commit("Prefers boats", key="profile")
    seo.commit("Unnamed")

    assert (second["key"], second["supersedes"]) == ("profile", first["id"])
    assert seo.request("POST", "/commit", {"content": "Prefers boats", "key": "profile"}).status_code == 200
    assert seo.contents(key="profile") == ["Prefers boats"]
    assert seo.commit("Prefers trains", key="profile")["supersedes"] == second["id"]
    assert seo.ok("POST", "/erase", {"key": "profile"}) == {"erased": 3}
    assert (seo.contents(key="profile"), seo.contents()) == ([], ["Unnamed"])
    assert "profile" not in str([vars(event) for event in acme.events()])


def test_sixteen_racing_writers_leave_one_current_version(acme):
    writers = [acme.agent(workspace) for workspace in ("seo", "lead") * 8]

    put = at_once(*(partial(it.commit, f"Draft {n}", key="plan", scope="TEAM") for n, it in enumerate(writers)))

    versions = history(writers[0], put[0])
    assert [current for _, current in versions] == [False] * 15 + [True]
    assert writers[0].contents(key="plan", scope="TEAM") == [versions[-1][0]]


def test_a_get_during_a_put_finds_a_version(acme, monkeypatch):
    seo, by_id = acme.agent("seo"), records.by_id
    seo.commit("Old", key="plan")

    def after_a_put(*arguments):
        monkeypatch.undo()
        at_once(partial(seo.commit, "New", key="plan"))
        return by_id(*arguments)

    monkeypatch.setattr(records, "by_id", after_a_put)

    assert seo.contents(key="plan") == ["Old"]


def test_a_get_gives_the_nearest_first_and_nothing_narrower(acme):
    seo = acme.agent("seo")
    places = {"task": {"project": "api", "task": "t"}, "project": {"project": "api"}, "LOCAL": "LOCAL", "TEAM": "TEAM"}
    for content, scope in places.items():
        seo.commit(content, key="style", scope=scope)
    acme.control.commit("GLOBAL", key="style")
    seo.commit("alice", key="style", scope={"user": "alice"})

    assert seo.contents(key="style") == ["LOCAL", "TEAM", "GLOBAL"]
    assert seo.contents(key="style", scope={"project": "api"}) == ["project"]
    assert seo.contents(key="style", scope={"project": "api"}, inherit=True) == ["project", "LOCAL", "TEAM", "GLOBAL"]
    assert seo.context(user="alice").contents(key="style", limit=2) == ["alice", "LOCAL"]
    assert len(acme.auditor.contents(key="style", cross_scope=True)) == 6
    assert acme.agent("closer").contents(key="style") == ["GLOBAL"]
    assert seo.ok("POST", "/erase", {"key": "style", "scope": "LOCAL"}) == {"erased": 1}


def test_a_later_draft_of_a_batch_supersedes_an_earlier_one(acme):
    seo = acme.agent("seo")
    seo.commit("a", key="k")

    batch = seo.commit_all(["b", "a", "c"], key="k")

    assert [memory["current"] for memory in batch] == [False, False, True]
    assert history(seo, batch[0]) == [("a", False), ("b", False), ("a", False), ("c", True)]


def test_superseding_by_id_keeps_or_changes_the_key_but_takes_nobodys(acme):
    seo = acme.agent("seo")
    seo.commit("Other", key="taken")
    kept = seo.commit("Two", supersedes=seo.commit("One", key="old")["id"])

    refused = seo.request("POST", "/commit", {"content": "Three", "supersedes": kept["id"], "key": "taken"})
    seo.commit("Three", supersedes=kept["id"], key="new")

    assert (kept["key"], refused.status_code) == ("old", 409)
    assert seo.ok("POST", "/erase", {"key": "old"}) == {"erased": 0}
    assert [seo.contents(key=key) for key in ("old", "new", "taken")] == [[], ["Three"], ["Other"]]


def test_a_move_takes_the_key_along_unless_it_is_held_there(acme):
    seo = acme.agent("seo")
    assert seo.move(seo.commit("One", key="k"), scope="TEAM")["key"] == "k"
    second = seo.commit("Two", key="k")

    assert seo.request("POST", f"/memories/{second['id']}/move", {"scope": "TEAM"}).status_code == 409
    assert seo.contents(key="k") == ["Two", "One"]


def test_an_expired_holder_gives_up_its_key_before_any_sweep(acme, expire):
    seo, lead = acme.agent("seo"), acme.agent("lead")
    expire(seo.commit("Brief", key="own"))
    rule = lead.commit("Rule", key="shared", scope="TEAM")
    expire(seo.commit("Exception", key="shared", scope="TEAM"))

    assert seo.commit("Fresh", key="own")["supersedes"] is None
    assert seo.commit("New rule", key="shared", scope="TEAM")["supersedes"] == rule["id"]


def test_a_version_comes_back_without_a_key_that_another_has_taken(acme):
    seo, lead = acme.agent("seo"), acme.agent("lead")
    first = lead.commit("First", key="k", scope="TEAM")
    seo.retract(first)
    lead.commit("Second", key="k", scope="TEAM")

    acme.control.ok("POST", "/erase", {"token": seo.token_id})

    assert (lead.read(first)["current"], lead.read(first)["key"]) == (True, None)
    lead.commit("First", key="k", scope="TEAM")
    assert lead.contents(key="k") == ["First"]


@pytest.mark.parametrize("key", ["", " ", 7, "k" * 201])
def test_a_bad_key_never_counts_as_none(acme, key):
    for path, body in (("/commit", {"content": "x"}), ("/recall", {}), ("/erase", {"scope": "LOCAL"})):
        assert faulty_fields(acme.agent("seo").request("POST", path, body | {"key": key})) == ["key"]


def test_an_erasure_takes_no_null_key_and_no_key_beside_a_token(acme):
    assert faulty_fields(acme.control.request("POST", "/erase", {"scope": "GLOBAL", "key": None})) == ["key"]
    assert faulty_fields(acme.control.request("POST", "/erase", {"token": acme.control.token_id, "key": "k"})) == [
        "token"
    ]


def test_an_idempotency_key_keeps_a_late_retry_from_undoing_what_came_after(acme):
    seo, lead = acme.agent("seo"), acme.agent("lead")
    put = partial(seo.commit, "Mine", key="k", scope="TEAM", idempotency_key="1")
    first = put()
    later = lead.commit("Later", key="k", scope="TEAM")

    again = put()

    assert (again["id"], again["current"], again["replaced_by"]) == (first["id"], False, later["id"])
    assert seo.contents(key="k") == ["Later"]
    assert put(idempotency_key="2")["current"]


def test_a_retry_of_what_was_a_repeat_at_first_undoes_nothing(acme):
    seo = acme.agent("seo")
    seo.commit("x", key="k")

    for _ in range(2):
        seo.commit_all(["x", "y"], key="k", idempotency_key="1")

    assert seo.contents(key="k") == ["y"]


def test_a_batch_may_rename_a_memory_and_reuse_its_key(acme):
    seo = acme.agent("seo")
    renamed = {"content": "Old", "supersedes": seo.commit("Old", key="a")["id"], "key": "b"}

    seo.ok("POST", "/commit/batch", {"memories": [renamed, {"content": "New", "key": "a"}]})

    assert (seo.contents(key="a"), seo.contents(key="b")) == (["New"], ["Old"])


def test_a_version_that_comes_back_takes_its_key_from_an_expired_holder(acme, expire):
    seo, lead = acme.agent("seo"), acme.agent("lead")
    seo.retract(lead.commit("First", key="k", scope="TEAM"))
    expire(lead.commit("Brief", key="k", scope="TEAM"))

    acme.control.ok("POST", "/erase", {"token": seo.token_id})

    assert lead.contents(key="k") == ["First"]


def test_a_renewal_does_not_revive_what_gave_way_while_it_waited(acme, expire, monkeypatch):
    seo, lead, lock = acme.agent("seo"), acme.agent("lead"), shelves.lock_to_commit
    seo.commit("Rule", key="k", scope="TEAM")
    brief = lead.commit("Exception", key="k", scope="TEAM", expires_at=LATER)

    def after_its_expiry(*arguments):
        expire(brief)
        at_once(seo.recall)
        return lock(*arguments)

    monkeypatch.setattr(shelves, "lock_to_commit", after_its_expiry)

    assert lead.request("POST", f"/memories/{brief['id']}/renew", {"expires_at": MUCH_LATER}).status_code == 404
    assert seo.contents() == ["Rule"]


def test_a_retry_does_not_tell_where_the_memory_was_moved(acme):
    seo = acme.agent("seo")
    note = seo.commit("Note", scope="TEAM", idempotency_key="1")
    acme.control.move(note, namespace="team:sales")

    assert seo.commit("Note", scope="TEAM", idempotency_key="1")["retraction"]["moved_to"] is None


def test_renewing_only_puts_off_an_expiry_that_is_there(acme):
    seo = acme.agent("seo")
    brief, lasting = seo.commit("Brief", expires_at=LATER), seo.commit("Lasting")

    def renewed(memory, until):
        return seo.ok("POST", f"/memories/{memory['id']}/renew", {"expires_at": until})["expires_at"]

    assert [renewed(brief, MUCH_LATER), renewed(brief, LATER), renewed(lasting, LATER)] == [
        MUCH_LATER,
        MUCH_LATER,
        None,
    ]
    assert seo.read(brief)["expires_at"] == MUCH_LATER
    assert len(acme.events(action="renew")) == 3
