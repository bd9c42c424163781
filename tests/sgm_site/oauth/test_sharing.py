"""The third level of consent, as MCP clients meet it."""

import io
import json
from functools import partial
from uuid import UUID

import pytest
from django.core.management import call_command

from memories.actions.amend import renew
from memories.actions.commit import commit
from memories.actions.drafts import Draft
from memories.actions.erase import erase_memory, erase_place
from memories.places import NamedPlace
from orgtree.errors import Forbidden
from orgtree.models import Membership
from orgtree.people.actions import remove_person
from orgtree.tokens.authentication import authenticate_connection
from tests.cast import Api, Organization, embed_all
from tests.races import Race
from tests.sgm_site.console.visitors import words_of
from tests.sgm_site.oauth.flow import live_tokens, person_in

DENIED = "not permitted"


class Client:
    """A tool's answer, or its error's text."""

    def __init__(self, mcp, tokens, **headers):
        self.mcp, self.tokens, self.api = mcp, tokens, Api(tokens["access_token"]).context(**headers)

    def context(self, **headers):
        return Client(self.mcp, self.tokens, **headers)

    def use(self, tool, **arguments):
        result = self.mcp(self.api, tool, **arguments)
        return result["content"][0]["text"] if result.get("isError") else result["structuredContent"]

    def commit(self, content=None, **arguments):
        return self.use("commit_memory", content=content, **arguments)

    def contents(self, **arguments):
        return sorted(memory["content"] for memory in self.use("recall_memory", **arguments)["results"])


@pytest.fixture
def join(acme, app, mcp):
    """A member of workspace:seo, who connects a client."""

    def join(name, access="share", **asked):
        tokens = app.connect(person_in(acme, name, "member", "workspace:seo"), access=access, **asked)
        client = Client(mcp, tokens)
        client.token = live_tokens()[-1]
        return client

    return join


def is_shared(answer):
    assert ("private" in answer) == ("user" in answer["scope"]), answer
    return "private" not in answer


def test_a_team_commit_is_the_teams_under_the_persons_name(acme, join):
    mia, bob, reader = join("mia"), join("bob", "write"), join("rea", "read")

    note = mia.context(repository="shop").commit("Clear the cache", scope="TEAM")
    mine = mia.commit("I like tea")

    assert (note["scope"], "private" in mine) == ({"organization": "acme", "project": "shop"}, False)
    assert [it.contents() for it in (bob, reader)] == [["Clear the cache"]] * 2
    assert (mia.contents(scope="TEAM"), mia.contents(scope="LOCAL")) == (["Clear the cache"], ["I like tea"])
    assert acme.agent("lead").read(note)["author"] == {"token": None, "person": "mia", "home": "workspace:seo"}
    assert '"person":"mia"' in bob.mcp(bob.api, "recall_memory")["content"][0]["text"]
    assert acme.agent("seo").contents() == ["Clear the cache"]
    assert acme.agent("closer").contents() == []
    assert "Author mia" in words_of(person_in(acme, "ada", "admin").page(f"memories/{note['id']}/"))


@pytest.mark.parametrize(
    ("asked", "granted"),
    [(None, "read write"), ("read write", "read write"), ("write share", "read write share")],
)
def test_any_client_that_writes_can_share_after_a_refresh_too(asked, granted, app, join, mcp):
    tokens = join("mia", scope=asked).tokens
    assert tokens["scope"] == granted

    tokens = app.refresh(tokens, scope=granted).json()
    assert is_shared(Client(mcp, tokens).commit("Still shared", scope="TEAM"))
    assert Client(mcp, app.refresh(tokens, scope="read").json()).commit("Too late", scope="TEAM") == DENIED


def test_what_stays_private_says_so_and_how_to_share(acme, join, mcp):
    acme.control.ok("POST", "/grants", {"node": "workspace:seo", "namespace": "team:sales", "access": "write"})
    mia, bob = join("mia"), join("bob", "write")
    user = mia.token.user
    for client, place, advice in [
        (bob, {"scope": "TEAM"}, "connect this client again"),
        (mia.context(user=user), {"scope": "TEAM"}, "no SGM-User header"),
        (mia, {"namespace": "team:growth", "scope": {"user": user}}, "no user in the scope"),
        (mia, {"namespace": "team:sales"}, "only with its own team"),
    ]:
        for answer in (
            client.commit(f"Said: {advice}", **place),
            client.commit(moves=client.commit(f"Moved: {advice}")["id"], **place),
        ):
            assert not is_shared(answer)
            assert advice in answer["private"]
        assert "private" not in client.commit(retracts=answer["id"])
    assert acme.agent("lead").contents() == acme.agent("closer").contents() == []
    assert "connect this client again" in bob.commit(moves=bob.commit("Twice", scope="TEAM")["id"], scope="TEAM")

    for api in (acme.agent("seo", user="al"), acme.agent("seo").context(user="al")):
        answers = [
            api.commit("One", scope="TEAM"),
            *api.commit_all(["Two"], scope="TEAM"),
            api.move(api.commit("Three"), scope="TEAM"),
            mcp(api, "commit_memory", content="Four", scope="TEAM")["structuredContent"],
        ]
        assert all("commit it with no user" in answer["private"] for answer in answers)
    assert is_shared(acme.agent("seo").commit("Five", scope="TEAM"))


@pytest.mark.parametrize("level", ["read", "write", "share"])
def test_at_every_level_a_recall_in_team_finds_the_teams_notes_and_no_colleagues(level, acme, join):
    acme.agent("lead").commit("Lint first", scope="TEAM")
    join("bob", "write").commit("Private", scope="TEAM")

    assert join("mia", level).contents(scope="TEAM") == ["Lint first"]


def test_a_private_note_stays_so_when_corrected_and_is_shared_by_a_move(acme, join):
    before, mia = join("mia", "write"), join("mia")
    old = before.commit("Deploy on Monday", scope="TEAM")

    new = mia.commit("Deploy on Tuesday", supersedes=old["id"], scope="TEAM")
    assert not is_shared(new)
    moved = [mia.commit(moves=note["id"], scope="TEAM") for note in (new, mia.commit("Lint first"))]

    lead = acme.agent("lead")
    assert all(map(is_shared, moved))
    assert lead.contents() == ["Lint first", "Deploy on Tuesday"]
    history = lead.ok("GET", f"/memories/{moved[0]['id']}/history")["results"]
    assert [version["content"] for version in history] == ["Deploy on Tuesday"]
    assert not is_shared(before.commit("Agreed earlier", scope="TEAM"))


def test_a_sharer_corrects_the_teams_notes_and_nothing_else(acme, join):
    for namespace in ("team:sales", "incident:7"):
        acme.control.ok("POST", "/grants", {"node": "workspace:seo", "namespace": namespace, "access": "write"})
    mia, bob, lead = join("mia"), join("bob", "write"), acme.agent("lead")
    note = lead.commit("Port 80", scope="TEAM", key="port")
    assert bob.commit("Port 1", supersedes=note["id"]) == bob.commit(retracts=note["id"]) == DENIED
    assert mia.context(user=mia.token.user).commit("Port 2", supersedes=note["id"]) == DENIED

    note = mia.commit("Port 8080", supersedes=note["id"], scope="TEAM")
    note = mia.commit("Port 443", key="port", scope="TEAM")
    assert lead.contents() == ["Port 443"]
    assert mia.commit("Closed", retracts=note["id"], scope="TEAM")["retracted"]
    assert lead.read(note)["retraction"]["by"]["person"] == "mia"

    item = {"key": "langgraph/users/al", "metadata": {"langgraph": {}}}
    for other, refusal in [
        (acme.control.commit("Locked", namespace="team:growth", locked=True), DENIED),
        (acme.control.commit("About al", namespace="team:growth", **item), DENIED),
        *((acme.control.commit("Not hers", namespace=at), DENIED) for at in ("team:sales", "incident:7", "org:acme")),
        (acme.agent("seo").commit("The workspace's"), DENIED),
        (bob.commit("Bob's", scope="TEAM"), "not found"),
        (bob.commit("Bob's too"), "not found"),
    ]:
        attempts = [
            mia.commit("Mine", supersedes=other["id"]),
            mia.commit(retracts=other["id"]),
            mia.commit(moves=other["id"], scope="TEAM", project="p"),
        ]
        assert attempts == [refusal] * 3, other
    assert mia.commit("Over the item", scope="TEAM", key=item["key"]) == DENIED


def test_hints_and_links_show_no_private_note_to_others(acme, join):
    mia, bob = join("mia"), join("bob")
    item = {"key": "langgraph/users/al", "metadata": {"langgraph": {}}}
    acme.control.commit("The rate limit is 50 requests a minute", namespace="team:growth", **item)
    bob.commit("The rate limit is 75 requests a minute")
    own = mia.commit("The rate limit is 100 requests a minute")

    shared = mia.commit("The rate limit is 250 requests a minute", scope="TEAM")
    mia.commit("The rate limit is 600 requests a minute")
    embed_all()

    assert [hint["id"] for hint in shared["similar"]] == [own["id"]]
    seen = json.dumps(bob.use("recall_memory", query="rate limit", explain=True)["results"])
    assert ("is 250" in seen, "is 100" in seen, "is 600" in seen, own["id"] in seen) == (True, False, False, False)
    readers = [acme.control.ok("GET", f"/memories/{it['id']}/readers")["results"] for it in (shared, own)]
    assert [str(bob.token.id) in {reader["id"] for reader in some} for some in readers] == [True, False]


def test_review_holds_a_sharers_changes_and_keeps_each_persons_word(acme, join):
    mia, bob = join("mia"), join("bob")
    acme.control.ok("PATCH", "/namespaces/team:growth", {"review": True})

    answers = [
        mia.commit("Port 1", key="port", scope="TEAM"),
        mia.commit("Port 2", key="port", scope="TEAM"),
        bob.commit("Port 3", key="port", scope="TEAM"),
        mia.commit(moves=mia.commit("Lint first")["id"], scope="TEAM"),
    ]

    assert {answer["status"] for answer in answers} == {"proposed"}
    waiting = acme.control.ok("GET", "/proposals")["results"]
    told = [(it["content"], it["author"]["person"]) for it in waiting]
    assert told == [("Port 2", "mia"), ("Port 3", "bob"), ("Lint first", "mia")]
    assert acme.agent("seo").context(user=bob.token.user).ok("GET", "/proposals")["results"] == waiting[:2]
    assert acme.agent("lead").contents() == []
    assert acme.control.ok("POST", f"/proposals/{waiting[2]['id']}/approve")["author"]["person"] == "mia"
    assert acme.agent("lead").contents() == ["Lint first"]
    assert acme.control.ok("POST", "/erase", {"token": str(bob.token.id)})["erased"] == 1


def test_a_sharer_erases_none_of_the_teams_notes(acme, join):
    mia, bob = join("mia"), join("bob")
    caller = authenticate_connection(acme.tenant.pk, mia.token.id)
    notes = [client.commit(f"By {client.token.name}", scope="TEAM", expires_at="2999-01-01") for client in (mia, bob)]

    for note in notes:
        with pytest.raises(Forbidden):
            erase_memory(caller, UUID(note["id"]))
        with pytest.raises(Forbidden):
            renew(caller, UUID(note["id"]), mia.token.created_at)
    assert erase_place(caller, NamedPlace(shorthand="TEAM")).erased == 0


def test_shared_notes_outlast_the_person_until_erased_by_their_token(acme, join, tmp_path):
    mia, lead = join("mia"), acme.agent("lead")
    corrected, retracted = lead.commit_all(["Port 80", "Use tabs"], scope="TEAM")
    mia.commit("Port 443", supersedes=corrected["id"])
    mia.commit(retracts=retracted["id"])
    mia.commit("I like tea")

    assert acme.control.ok("POST", "/erase", {"scope": {"user": mia.token.user}, "cross_scope": True})["erased"] == 1
    remove_person(acme.admin, Membership.objects.get().id)

    (export := tmp_path / "acme.jsonl").write_bytes(acme.control.request("GET", "/export").getvalue())
    copy = Organization("copy")
    call_command("import", str(export), "--tenant", "copy", stdout=io.StringIO())
    for control in (acme.control, copy.control):
        [note] = control.recall(cross_scope=True)["results"]
        assert (note["content"], note["author"]["person"]) == ("Port 443", "mia")
    acme.control.ok("POST", "/erase", {"token": str(mia.token.id)})
    assert sorted(lead.contents()) == ["Port 80", "Use tabs"]


def test_sharing_stops_when_the_workspace_leaves_the_team(acme, join, superuser_sql):
    acme.control.ok("POST", "/grants", {"node": "workspace:seo", "namespace": "team:growth", "access": "write"})
    caller = authenticate_connection(acme.tenant.pk, join("mia").token.id)
    draft = Draft("A note", NamedPlace(shorthand="TEAM"))

    with (race := Race()):
        writing = race.stop(partial(commit, caller, [draft]), before="INSERT INTO orgtree_event")
        acme.control.ok("PATCH", "/nodes/workspace:seo", {"parent": "team:sales"})

    assert (writing.exception().status, acme.agent("lead").contents()) == (403, [])


def test_the_lists_show_each_level_and_nobody_can_raise_one(acme, join):
    tokens = [join("mia", access).token for access in ("read", "write", "share")]
    admin, levels = person_in(acme, "ada", "admin"), ("read only", "own notes only", "shares with the team")

    for token, level in zip(tokens, levels, strict=True):
        assert f"{token.name} pinned OAuth {level}" in words_of(admin.page("tokens/"))
        assert f"a person connected {level}" in words_of(admin.page(f"tokens/{token.id}/"))
        assert acme.control.ok("GET", f"/tokens/{token.id}")["shares"] == (level == levels[2])
        assert acme.control.request("PATCH", f"/tokens/{token.id}", {"shares": True}).status_code == 400
    assert [event.detail["after"].get("shares") for event in acme.events(action="token.create")][-3:] == [
        False,
        False,
        True,
    ]
