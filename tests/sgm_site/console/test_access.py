"""What the console says of access, against what agents really get."""

import random

import pytest

from memories.actions.access import NONE, READ, WRITE
from orgtree.models import Token
from orgtree.tokens.actions import revoke_token
from orgtree.tree.grants import create_grant
from orgtree.tree.nodes import change_node
from tests.cast import embed_all
from tests.sgm_site.console.visitors import text_of

WORKSPACES = ["lead", "seo", "writer", "closer", "solo"]
SHARED = ["org:acme", "team:growth", "team:content", "team:sales", "incident:42"]


def grant_at_random(acme, seed):
    choose = random.Random(seed).choice
    nodes = [*SHARED[:4], *(f"workspace:{slug}" for slug in WORKSPACES)]
    for (namespace, node), access in {
        (choose(SHARED), choose(nodes)): choose(["read", "write"]) for _ in "1234"
    }.items():
        create_grant(acme.admin, namespace, node, access)


@pytest.mark.parametrize("seed", range(3))
def test_who_can_read_is_who_does(acme, admin, seed):
    grant_at_random(acme, seed)
    settings = [{}, {"user": "alice"}, {"project": "api"}, {"cross_scope": True}]
    tokens = [acme.control, acme.auditor, *(acme.agent(slug, **some) for slug in WORKSPACES for some in settings)]
    revoke_token(acme.admin, tokens[2].token_id)
    for namespace in (*SHARED, "workspace:seo"):
        for scope in ({}, {"user": "bob"}, {"user": "alice", "project": "site"}):
            memory = acme.control.commit("A fact", namespace=namespace, scope=scope)
            if namespace == "workspace:seo":
                change_node(acme.admin, "team:content", archived=True)
            allowed = admin.page(f"memories/{memory['id']}/").context["allowed"]
            said = {reader.actor.id for _, readers in allowed for reader in readers}
            path = f"/memories/{memory['id']}"
            assert said == {token.token_id for token in tokens if token.request("GET", path).status_code == 200}


def test_each_reader_has_its_reason_and_recalls_are_counted(acme, admin):
    create_grant(acme.admin, "team:growth", "team:sales", "read")
    writer, closer, _ = acme.agent("writer"), acme.agent("closer"), acme.agent("solo", cross_scope=True)
    memory = acme.agent("lead").commit("We deploy on Fridays", scope="TEAM")
    for agent in (writer, writer, closer):
        assert agent.contents("deploy") == [memory["content"]]
    page = admin.page(f"memories/{memory['id']}/").context
    assert {reason: [reader.home for reader in readers] for reason, readers in page["allowed"]} == {
        "A grant to team:sales": ["workspace:closer"],
        "At home below team:growth": ["workspace:lead", "workspace:writer"],
        "Has the cross-scope right": ["workspace:solo"],
        "The auditor role reads the whole tenant": ["org:acme"],
        "The control role reads the whole tenant": ["org:acme"],
    }
    readers = [(reader.id, reader.times) for *_, reader in page["readers"]]
    assert readers == [(str(admin.person.pk), 1), (closer.token_id, 1), (writer.token_id, 2)]


@pytest.mark.parametrize(
    ("seed", "node", "parent"),
    [
        (0, "workspace:seo", "team:sales"),
        (1, "team:content", "team:sales"),
        (2, "team:growth", "team:sales"),
        (3, "workspace:writer", "org:acme"),
        (4, "workspace:writer", "team:growth"),
    ],
)
def test_a_move_changes_just_what_its_preview_said(acme, admin, seed, node, parent):
    grant_at_random(acme, seed)
    agents = {f"workspace:{slug}": acme.agent(slug) for slug in WORKSPACES}
    for namespace in SHARED:
        acme.control.commit("A fact", namespace=namespace)

    def access():
        found = {}
        for home, agent in agents.items():
            recalled = {memory["namespace"] for memory in agent.recall("fact", limit=100)["results"]}
            for namespace in SHARED:
                written = agent.request("POST", "/commit", {"content": "A fact", "namespace": namespace})
                found[home, namespace] = WRITE if written.status_code < 300 else READ if namespace in recalled else NONE
        return found

    before = access()
    changes = admin.page(f"tree/{node}/move/", parent=parent).context["preview"].changes
    assert access() == before
    admin.submit(f"tree/{node}/move/", parent=parent, previewed=True)
    said = {(home, change.namespace): change[1:3] for change in changes for home in change.workspaces}
    assert said
    assert said == {key: (before[key], now) for key, now in access().items() if now != before[key]}


def test_recall_as_gives_what_the_agent_gets_under_the_persons_name(acme, auditor):
    seo = acme.agent("seo")
    seo.commit_all(["We deploy on Fridays", "Lunch is at noon"])
    seo.commit("Alice deploys by hand", scope={"user": "alice"})
    acme.agent("closer").commit("We deploy the price list monthly")
    embed_all()
    used = Token.objects.filter(id=seo.token_id).update(last_used_at=None)
    response = auditor.submit("recall/", token=seo.token_id, query="how to deploy", user="alice")
    assert used and Token.objects.get(id=seo.token_id).last_used_at is None
    [event] = acme.events(action="recall")
    assert (event.actor_name, event.detail["as_token"]) == ("otto", seo.token_id)
    real = seo.context(user="alice").recall("how to deploy")["results"]
    shown = [(hit.record.content, hit.score) for hit in response.context["recalled"].hits]
    assert shown == [(memory["content"], memory["score"]) for memory in real]
    assert len(shown) == 3


def test_recall_as_shows_a_denial_and_does_not_blame_the_token(acme, admin):
    pinned = acme.agent("seo", user="alice")
    assert "pinned to another user" in text_of(admin.post("recall/", token=pinned.token_id, user="bob"))
    assert [event.actor_name for event in acme.events(outcome="denied")] == ["ada"]
    revoke_token(acme.admin, pinned.token_id)
    assert "the token is revoked" in text_of(admin.post("recall/", token=pinned.token_id))
