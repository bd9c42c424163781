"""SGMStore gives back what was put, or raises; and one user's item never reaches another's recall."""

import json

import pytest

from memories.actions.expire import erase_due
from memories.mcp.calls import call_tool
from sgm_client import Invalid, Proposed, TooLarge
from sgm_client.langgraph import SGMStore
from tests.database import shift
from tests.memories.test_redaction import GITHUB, key_line, noise

ALICE, BOB = ("users", "alice"), ("users", "bob")
LONG = "The quokka naps at noon. " * 1000


@pytest.fixture
def seo(acme):
    return acme.agent("seo")


@pytest.fixture
def memory(seo, connect):
    return connect(seo)


def put_as_released(memory, namespace, key, value, **about):
    """As clients without `verbatim` or `user_at` do."""
    path = "".join(f"{label}/" for label in namespace)
    about = {"namespace": path, "key": key, "indexed": True, "ttl": None} | about
    kept = {} if about.get("in_content") else value
    memory.commit(json.dumps(value), key=f"langgraph/{path}{key}/", metadata={"langgraph": about, "value": kept})


@pytest.mark.parametrize("index", [None, False, ["title"]])
def test_a_large_value_comes_back_whole_and_only_its_indexed_fields_are_searched(memory, superuser_sql, index):
    store = SGMStore(client=memory)
    value = {
        "title": "Wombats",
        "begins": key_line("BEGIN", "PRIVATE KEY") + "\n",
        "site": "https://acme.example:",
        "text": LONG,
        "owner": "jane@acme.example",
        "ends": key_line("END", "PRIVATE KEY"),
    }

    store.put(("m",), "k", value, index=index)

    assert store.get(("m",), "k").value == value
    assert [item.value for item in store.search(("m",), query="quokka", filter={"title": "Wombats"})] == [value]
    [searched] = memory.recall()
    assert ("quokka" in searched.content, "Wombats" in searched.content) == (index is None, index is not False)


@pytest.mark.parametrize("index", [None, False])
@pytest.mark.parametrize("padding", ["", LONG], ids=["small", "large"])
def test_a_value_with_a_secret_is_refused_and_the_old_one_stays(acme, memory, index, padding):
    store = SGMStore(client=memory)
    store.put(("m",), "k", {"text": "Old"})

    for value in ({"env": [GITHUB], "text": padding}, {"password": "hunter2", "text": padding}):
        with pytest.raises(Invalid, match="secret") as refusal:
            store.put(("m",), "k", value, index=index)
        assert GITHUB not in str(refusal.value)
    assert store.get(("m",), "k").value == {"text": "Old"}

    acme.control.ok("PATCH", "/settings", {"redact_secrets": False})
    store.put(("m",), "k", value, index=index)
    assert store.get(("m",), "k").value == value


def test_what_cannot_be_stored_as_given_raises(memory):
    store = SGMStore(client=memory)

    with pytest.raises(TooLarge, match="Split it"):
        store.put(("m",), "k", {"blob": noise(30_000)}, index=False)
    with pytest.raises(Invalid, match="github_token"):
        store.put(("m",), GITHUB, {})
    with pytest.raises(ValueError, match="same in JSON"):
        store.put(("m",), "k", {1: "a", "1": "b"})
    for call in (
        lambda: store.put("notes", "k", {}),
        lambda: store.put(("m",), "k", {"text": "a"}, index="text"),
        lambda: store.search("notes"),
        lambda: store.list_namespaces(prefix="notes"),
        lambda: SGMStore(client=memory, index={"fields": "text"}),
    ):
        with pytest.raises(TypeError, match="tuple or list"):
            call()
    assert not memory.recall()


def test_items_of_earlier_clients_are_read(memory):
    put_as_released(memory, ("m",), "large", {"text": LONG}, in_content=True)
    put_as_released(memory, ("m",), GITHUB, {"token": GITHUB})
    store = SGMStore(client=memory)

    assert store.get(("m",), "large").value == {"text": LONG}
    assert store.get(("m",), GITHUB).value == {"token": "[redacted:github_token]"}
    assert [item.key for item in store.search(("m",))] == [GITHUB, "large"]


def test_under_review_a_put_and_a_delete_raise(acme, memory):
    store = SGMStore(client=memory, scope="TEAM")
    store.put(("m",), "k", {"text": "Old"})
    acme.control.ok("PATCH", "/namespaces/team:growth", {"review": True})

    with pytest.raises(Proposed):
        store.put(("m",), "k", {"text": "New"})
    with pytest.raises(Proposed):
        store.delete(("m",), "k")
    assert store.get(("m",), "k").value == {"text": "Old"}


@pytest.mark.parametrize("scope", [None, "TEAM"])
def test_no_user_inherits_an_item(seo, memory, scope):
    SGMStore(client=memory, scope=scope).put(ALICE, "diet", {"text": "Allergic to peanuts"})
    SGMStore(client=memory, scope=scope).put(ALICE, "k" * 300, {"text": "Also allergic to shellfish"})
    put_as_released(memory, ALICE, "old", {"text": "Was allergic to milk"})
    bob = memory.for_user("bob")

    over_mcp = call_tool(seo.caller, {"SGM-User": "bob"}, "recall_memory", {"query": "allergic"})
    assert over_mcp.structured_content["empty"] == "nothing_stored"

    shared = memory.commit("The canteen lists what people are allergic to", key="langgraph/canteen", scope=scope)
    for found in (bob.recall("allergic"), bob.recall(), memory.recall("allergic", scope={"user": "bob"}, inherit=True)):
        assert [each.id for each in found] == [shared.id]
    assert not bob.values("langgraph.namespace")
    assert not bob.get("langgraph/users/alice/diet/", inherit=True)
    assert {hint.id for hint in bob.commit("Allergic to peanuts", similar=True).similar} <= {shared.id}
    assert len(memory.recall("allergic")) == 4


@pytest.mark.parametrize("settings", [{}, {"require_user": True}])
@pytest.mark.parametrize("scope", [None, "TEAM"])
def test_with_user_at_an_item_is_its_users(acme, connect, scope, settings):
    memory = connect(acme.agent("seo", **settings))
    store = SGMStore(client=memory, scope=scope, user_at=1)
    store.put((*ALICE, "food"), "k", {"text": "Allergic to peanuts"}, ttl=10)
    store.put(BOB, "k", {"text": "Allergic to cats"})

    assert [found.content for found in memory.for_user("alice").recall("allergic")] == ["Allergic to peanuts"]
    assert [found.content for found in memory.for_user("bob").recall("allergic")] == ["Allergic to cats"]
    assert [item.namespace for item in store.search(ALICE, query="allergic")] == [(*ALICE, "food")]
    assert store.list_namespaces(prefix=ALICE) == [(*ALICE, "food")]
    with pytest.raises(ValueError, match="name one user"):
        store.search(("users",))

    acme.control.ok("POST", "/erase", {"scope": {"user": "alice"}, "cross_scope": True})

    assert (store.get((*ALICE, "food"), "k"), store.get(BOB, "k").value) == (None, {"text": "Allergic to cats"})


def test_a_pinned_token_keeps_its_users_items(acme, connect):
    store = SGMStore(client=connect(acme.agent("seo", user="alice")), user_at=1)
    store.put(ALICE, "k", {"n": 1})

    assert [item.value for item in store.search(ALICE)] == [{"n": 1}]


def test_user_at_reads_items_that_have_no_user_and_a_put_takes_them_over(acme, memory, superuser_sql):
    for key in ("kept", "changed", "deleted"):
        put_as_released(memory, ALICE, key, {"text": key})
    store = SGMStore(client=memory, user_at=1)

    store.put(ALICE, "changed", {"text": "new"})
    store.delete(ALICE, "deleted")

    assert (store.get(ALICE, "kept").value, store.get(ALICE, "deleted")) == ({"text": "kept"}, None)
    assert [store.search(ALICE, offset=at, limit=1)[0].value["text"] for at in (0, 1)] == ["new", "kept"]
    for item in store.search(ALICE, query="kept"):
        store.put(item.namespace, item.key, item.value)
    acme.control.ok("POST", "/erase", {"scope": {"user": "alice"}, "cross_scope": True})
    assert superuser_sql.execute("SELECT count(*) FROM memory_plugin.memory").fetchone() == (0,)


@pytest.mark.parametrize("swept", [False, True])
@pytest.mark.parametrize("puts", [1, 2])
def test_an_overwritten_item_is_gone_when_the_ttl_passes(acme, seo, connect, superuser_sql, swept, puts):
    ours, theirs = (SGMStore(client=connect(api), scope="TEAM") for api in (seo, acme.agent("lead")))
    theirs.put(("m",), "k", {"by": "lead"})
    for number in range(puts):
        ours.put(("m",), "k", {"by": "seo", "n": number}, ttl=5)

    superuser_sql.execute(f"UPDATE memory_plugin.memory SET {shift('expires_at', '%s')}", ["-6 min"])
    if swept:
        erase_due(seo.caller.tenant_id)

    assert (ours.get(("m",), "k"), theirs.get(("m",), "k"), theirs.search(())) == (None, None, [])
    acme.control.ok("POST", "/erase", {"token": seo.caller.actor.id})
    assert theirs.get(("m",), "k").value == {"by": "lead"}
