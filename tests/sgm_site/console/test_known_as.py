"""The user that agents know a person as: it is theirs alone, and their memories follow it."""

from functools import partial

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.utils import timezone

from memories.actions.commit import commit
from memories.actions.drafts import Draft
from orgtree.errors import Invalid, Unauthenticated
from orgtree.models import Invitation, Membership
from orgtree.people import actions as people
from orgtree.people.connections import connect
from orgtree.tokens.authentication import authenticate_connection
from tests.cast import embed_all
from tests.races import Race
from tests.sgm_site.console.tabs import Tab
from tests.sgm_site.console.visitors import Visitor, words_of


@pytest.fixture
def mia(acme):
    return Visitor.of(acme, "mia", "member", ["workspace:seo"], "old")


@pytest.fixture
def seo(acme):
    return acme.agent("seo")


def change_page(admin, visitor):
    return Tab.of(admin, f"people/{Membership.objects.get(person=visitor.person).id}/change/")


def rename(acme, user):
    Visitor.of(acme, "mia", "member", ["workspace:seo"], user)


def caller_of(visitor):
    return people.enter(visitor.person, "acme")[1]


def test_all_that_is_theirs_follows_and_can_be_erased(acme, admin, mia, seo, stored, globex):
    old, new, outsider = seo.context(user="old"), seo.context(user="new"), globex.agent("seo").context(user="old")
    acme.control.ok("PATCH", "/settings", {"keep_missed_queries": True})
    old.recall("private question")
    old.retract(old.commit("private and retracted"))
    old.commit("private note")
    outsider.commit("Another tenant's")
    acme.control.ok("PATCH", "/namespaces/team:growth", {"review": True})
    old.commit("private proposal", scope="TEAM")

    preview = change_page(admin, mia).then(user="new")
    assert "3 memories under “old” will move to “new”" in words_of(preview.response)
    preview.send()

    assert (old.contents(), new.contents(), outsider.contents()) == ([], ["private note"], ["Another tenant's"])
    mia.submit("my/memories/erase/", confirm="acme")
    assert "private" not in str(stored())


def test_a_repeat_is_known_under_the_new_name_and_not_under_the_old(acme, mia, seo):
    old, new = seo.context(user="old"), seo.context(user="new")
    note = old.commit("A note", idempotency_key="k")
    acme.control.ok("PATCH", "/namespaces/team:growth", {"review": True})
    writes = [
        lambda api: api.commit("A note", idempotency_key="k"),
        lambda api: api.commit("It waits", scope="TEAM", tags=["a"]),
        lambda api: api.move(note, scope="TEAM"),
    ]
    before = [write(old)["id"] for write in writes]
    rename(acme, "new")

    assert [write(new)["id"] for write in writes] == before
    assert [write(old)["scope"]["user"] for write in writes[:2]] == ["old", "old"]


def test_they_join_what_the_new_name_holds_and_none_is_lost(acme, mia, seo):
    old, new = seo.context(user="old"), seo.context(user="new")
    first = old.commit("Likes buses", key="travel")
    old.commit("Likes trains", key="travel")
    old.commit("Eats no nuts", key="food")
    new.commit("Likes ferries", key="travel")
    embed_all()
    rename(acme, "new")
    embed_all()

    assert sorted(new.contents()) == ["Eats no nuts", "Likes ferries", "Likes trains"]
    assert (new.contents(key="travel"), new.contents(key="food")) == (["Likes ferries"], ["Eats no nuts"])
    assert new.contents("allergies")[0] == new.contents("nuts")[0] == "Eats no nuts"
    assert len(new.ok("GET", f"/memories/{first['id']}/history")["results"]) == 2
    assert [{*user.values()} for user in acme.control.ok("GET", "/users")["results"]] == [{"new", 3}]


def test_the_memories_of_a_mistaken_name_can_stay(admin, mia, seo):
    seo.context(user="old").commit("Somebody else's")
    preview = change_page(admin, mia).then(user="new", leave_memories="on")
    assert "will stay there" in words_of(preview.response)
    preview.send()

    assert (caller_of(mia).user, seo.context(user="old").contents()) == ("new", ["Somebody else's"])


def test_a_name_that_was_shared_keeps_its_memories(acme, mia, seo):
    Membership.objects.filter(person=Visitor.of(acme, "bo", "member").person).update(user="old")
    seo.context(user="old").commit("Either's")
    rename(acme, "new")

    assert seo.context(user="old").contents() == ["Either's"]


def test_a_clients_write_under_way_follows_and_the_client_ends(acme, admin, seo, superuser_sql):
    mia = Visitor.of(acme, "mia", "member", ["workspace:seo"])
    token = connect(caller_of(mia), "workspace:seo", "Editor", read_only=False)
    assert f"{token.name} loses its connection" in words_of(change_page(admin, mia).send(user="new"))
    client = partial(authenticate_connection, acme.tenant.pk, token.id)
    with Race() as race:
        race.stop(partial(commit, client(), [Draft("Their first")]), before="INSERT INTO orgtree_event")
        renaming = race.block(partial(rename, acme, "new"))

    renaming.result()
    assert seo.context(user="new").contents() == ["Their first"]
    with pytest.raises(Unauthenticated):
        client()


def test_who_could_read_it_before_goes_by_the_name_it_had_then(acme, mia, seo):
    pinned = {user: acme.agent("seo", user=user).token_id for user in ("old", "new")}
    note = seo.context(user="old").commit("A note")
    then = f"{timezone.now():%FT%T.%fZ}"
    rename(acme, "new")
    rename(acme, "newer")

    readers = acme.control.ok("GET", f"/memories/{note['id']}/readers?at={then}")
    assert {token["id"] for token in readers["results"]} & {*pinned.values()} == {pinned["old"]}
    assert {"person": "mia", "role": "member"} in readers["people"]


@pytest.mark.parametrize("holder", ["member", "default", "invitation"])
def test_a_name_in_use_is_refused_everywhere(acme, admin, mia, holder):
    bo = Visitor.of(acme, "bo", "member")
    people.invite(caller_of(admin), "Cy", "member", user="invited")
    name = {"member": "old", "default": f"person:{admin.person.pk}", "invitation": "invited"}[holder]

    assert change_page(admin, bo).send(user=name).status_code == 400
    assert Tab.of(admin, "people/invite/").send(name="Dee", user=name).status_code == 400
    with pytest.raises(CommandError):
        call_command("person", "add", "bo", "--tenant=acme", "--role=member", f"--user={name}")
    assert (caller_of(bo).user, Invitation.objects.count()) == (f"person:{bo.person.pk}", 1)


def test_an_earlier_invitation_to_a_name_in_use_is_refused_and_stays(admin, mia):
    secret = people.invite(caller_of(admin), "Cy", "member")
    Invitation.objects.update(user="old")

    with pytest.raises(Invalid):
        people.accept_invitation(secret, User(username="cy"))
    assert (Invitation.objects.count(), User.objects.filter(username="cy").count()) == (1, 0)


@pytest.mark.parametrize(("offered", "known_as"), [("", "old"), ("new", "new")])
def test_an_invitation_that_replaces_a_role_strands_nothing(admin, mia, seo, offered, known_as):
    seo.context(user="old").commit("A note")
    people.accept_invitation(people.invite(caller_of(admin), "Mia", "member", user=offered), mia.person, replacing=True)

    assert (caller_of(mia).user, seo.context(user=known_as).contents()) == (known_as, ["A note"])
