"""What was ended after a backup is ended again, and nothing else is."""

from datetime import timedelta
from uuid import UUID

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from memories.actions.amend import reinstate
from memories.models import Miss, Proposal
from memories.transfer.readers.entries import Options
from memories.uploads.actions import discard_upload, upload_file
from memories.uploads.models import State, Upload, UploadedFile
from orgtree.acting.endings import Kind
from orgtree.acting.tenancy import tenant_transaction
from orgtree.models import Ending, Grant, GroupMapping, Invitation, Membership, Node, Tenant
from orgtree.people import actions as people
from orgtree.people.roles import addresses_of, caller_of
from orgtree.sign_in import groups
from orgtree.tenants.actions import delete_tenant, find_tenant, set_suspended
from orgtree.trail.checks import verify
from orgtree.trail.sealing import seal_all
from orgtree.tree.grants import change_grant, create_grant, delete_grant
from orgtree.tree.nodes import change_node, create_node, delete_node
from sgm_site.backups.command import check_and_tell
from sgm_site.backups.replaying import REPLAYERS
from tests.cast import TESTER, Api, Organization

ALICE = {"user": "alice"}


def status(api):
    return api.request("POST", "/recall", {}).status_code


def rotate(organization, api, **body):
    return Api(organization.control.ok("POST", f"/tokens/{api.token_id}/rotate", body)["token"], api.token_id)


def erase_alice(organization):
    organization.control.ok("POST", "/erase", {"scope": ALICE, "cross_scope": True})


def count(organization, table):
    with tenant_transaction(organization.tenant.pk):
        return table.objects.filter(tenant=organization.tenant).count()


def person(organization, name, role, *nodes, user=""):
    account, _ = User.objects.get_or_create(username=name)
    people.give_role(organization.admin, account, role, nodes, user)
    return Membership.objects.get(person=account)


def test_every_kind_of_entry_can_be_replayed():
    assert {*REPLAYERS, Kind.CREDENTIAL_CHANGED} == set(Kind)


def test_erasures_of_every_sort_hold_and_leave_receipts(acme, globex, back_up, replay):
    seo, poisoner, other = acme.agent("seo"), acme.agent("seo"), globex.agent("seo")
    kept, withdrawn, single = seo.commit_all(["kept", "withdrawn by the poisoner", "single"])
    seo.commit("of alice", scope=ALICE), seo.commit("of a project", scope={"project": "p"})
    seo.commit("keyed", key="k"), other.commit("another alice", scope=ALICE)
    poisoner.commit("poison", supersedes=kept["id"]), poisoner.retract(withdrawn)
    restore = back_up()
    seo.commit("single, corrected", supersedes=single["id"])
    seo.ok("DELETE", f"/memories/{single['id']}")
    erase_alice(acme)
    for body in ({"scope": {"project": "p"}}, {"key": "k"}):
        seo.ok("POST", "/erase", body)
    acme.control.ok("POST", "/erase", {"token": poisoner.token_id})
    restore()
    assert seo.contents(scope=ALICE) == ["of alice"]

    replay()

    assert (sorted(seo.contents()), seo.contents(scope=ALICE)) == (["kept", "withdrawn by the poisoner"], [])
    assert other.contents(scope=ALICE) == ["another alice"]
    assert [event.detail["erased"] for event in acme.events(action="erase", actor_id="ledger")] == [1] * 5
    assert acme.events(action="ledger.replay")[0].detail["changed"]["erased"] == 5
    seal_all(acme.tenant.pk)
    assert verify(acme.admin).intact


def test_an_erased_user_keeps_no_proposal_miss_or_upload_even_one_that_had_gone_before(acme, back_up, replay):
    seo, admin = acme.agent("seo").context(user="alice"), person(acme, "ada", "admin")
    acme.control.ok("PATCH", "/namespaces/team:growth", {"review": True})
    acme.control.ok("PATCH", "/settings", {"keep_missed_queries": True})
    approved, _ = seo.commit("approved later", scope="TEAM"), seo.commit("waits", scope="TEAM")
    seo.recall("apple trees")
    ada = caller_of(acme.tenant, admin.person, admin)
    upload_file(ada, "alice.csv", b"content\nof alice", Options())
    restore = back_up()
    acme.control.ok("POST", f"/proposals/{approved['id']}/approve", {})
    erase_alice(acme)
    restore()
    upload_file(ada, "later.csv", b"content\nlater", Options())
    assert [count(acme, table) for table in (Proposal, Miss, UploadedFile)] == [2, 1, 2]

    replay()

    assert [count(acme, table) for table in (Proposal, Miss, UploadedFile)] == [0, 0, 1]


def test_what_was_made_after_an_act_stays_and_a_second_replay_does_nothing(acme, back_up, replay, stored):
    seo = acme.agent("seo")
    seo.commit("first", scope=ALICE)
    erase_alice(acme)
    delete_node(acme.admin, "workspace:solo"), create_node(acme.admin, "workspace", "solo")
    seo.commit("second", scope=ALICE)
    restore = back_up()
    erase_alice(acme)
    restore()
    seo.commit("after the restore", scope=ALICE)

    assert "New to this database: 2." in replay()
    once, events = stored(), acme.events()
    assert "New to this database: 0." in replay()

    assert (stored(), acme.events()) == (once, events)
    assert seo.contents(scope=ALICE) == ["after the restore"]
    assert Node.objects.filter(slug="solo").exists()


def test_revoked_tokens_and_replaced_secrets_stay_ended(acme, back_up, replay):
    revoked, first, graced, again = (acme.agent("seo") for _ in range(4))
    restore = back_up()
    acme.control.ok("DELETE", f"/tokens/{revoked.token_id}")
    second, third = rotate(acme, first), rotate(acme, first)
    after_grace, lost = rotate(acme, graced, grace_seconds=600), rotate(acme, again)
    restore()
    after_restore = rotate(acme, again)

    replay()

    assert [status(api) for api in (revoked, first, second, again, lost)] == [401] * 5
    assert [status(api) for api in (third, graced, after_grace, after_restore)] == [200] * 4


def test_a_narrowed_token_is_revoked_and_named_and_none_is_widened(acme, back_up, replay):
    soon, late = ((timezone.now() + timedelta(days=days)).isoformat() for days in (1, 9))
    narrow = {"read_only": True, "require_user": True, "inherit": False, "cross_scope": False}
    narrow |= {"user": "alice", "project": "p", "expires_at": soon}
    wide = {"read_only": False, "require_user": False, "inherit": True, "cross_scope": True}
    wide |= {"expires_at": late}
    narrowed = {name: acme.agent("seo", cross_scope=True) for name in narrow}
    widened = acme.agent("seo")
    acme.control.ok("PATCH", f"/tokens/{widened.token_id}", narrow)
    restore = back_up()
    for name, agent in narrowed.items():
        acme.control.ok("PATCH", f"/tokens/{agent.token_id}", {name: narrow[name]})
    acme.control.ok("PATCH", f"/tokens/{widened.token_id}", wide | {"name": "renamed"})
    restore()

    said = replay()

    assert {(status(agent), f"({agent.token_id}) is revoked" in said) for agent in narrowed.values()} == {(401, True)}
    assert (status(widened), widened.caller.read_only) == (200, True)


def test_a_retracted_or_moved_memory_is_not_recalled_unless_it_was_brought_back(acme, back_up, replay):
    seo = acme.agent("seo")
    wrong, corrected, back, early, _ = seo.commit_all(["wrong", "corrected", "back", "back from before", "kept"])
    moved = seo.commit("moved out of the team", scope="TEAM")
    seo.retract(early)
    restore = back_up()
    seo.retract(wrong), seo.retract(back), seo.move(moved, scope="LOCAL")
    seo.retract(seo.commit("corrected and then retracted", supersedes=corrected["id"]))
    reinstate(acme.admin, UUID(back["id"])), reinstate(acme.admin, UUID(early["id"]))
    restore()

    assert f"memory {moved['id']}: retracted, because it had been moved" in replay()

    assert sorted(seo.contents()) == ["back", "back from before", "kept"]
    assert seo.read(moved)["content"] == "moved out of the team"


def test_a_memory_ends_as_it_last_stood_whichever_versions_the_backup_has(acme, back_up, replay):
    seo, bad, later_bad = (acme.agent("seo") for _ in range(3))
    back, unpoisoned, withdrawn, wronged = seo.commit_all(["back", "unpoisoned", "withdrawn", "wronged"])
    poison = bad.commit("poison", supersedes=withdrawn["id"])
    restore = back_up()
    seo.retract(corrected := seo.commit("corrected", supersedes=back["id"]))
    reinstate(acme.admin, UUID(corrected["id"]))
    bad.retract(bad.commit("more poison", supersedes=unpoisoned["id"]))
    seo.retract(seo.commit("mended", supersedes=poison["id"]))
    acme.control.ok("POST", "/erase", {"token": bad.token_id})
    later_bad.retract(wronged)
    restore()

    replay()

    assert sorted(seo.contents()) == ["back", "unpoisoned"]
    acme.control.ok("POST", "/erase", {"token": later_bad.token_id})
    assert "wronged" in seo.contents()


@pytest.mark.parametrize("follow", [True, False])
def test_memories_follow_a_renamed_person_again_if_they_had(acme, back_up, replay, follow):
    member, seo = person(acme, "al", "auditor", user="alice"), acme.agent("seo")
    seo.commit("of alice", scope=ALICE)
    restore = back_up()
    people.change_role(acme.admin, member.id, "auditor", user="alice2", follow=follow)
    restore()

    replay()
    people.change_role(acme.admin, member.id, "auditor", user="alice2")

    assert [len(seo.contents(scope={"user": user})) for user in ("alice2", "alice")] == [follow, not follow]


def test_a_correction_after_the_restore_is_not_retracted(acme, back_up, replay):
    seo = acme.agent("seo")
    wrong, restore = seo.commit("wrong"), back_up()
    seo.retract(wrong)
    restore()
    seo.commit("right", supersedes=wrong["id"])

    replay()

    assert seo.contents() == ["right"]


def test_tenants_stay_deleted_or_suspended_unless_they_were_resumed(acme, globex, back_up, replay, superuser_sql):
    resumed = Organization("resumed")
    acme.agent("seo").commit("of acme")
    restore = back_up()
    delete_tenant(TESTER, acme.tenant, "acme")
    for tenant, suspended in ((globex.tenant, True), (resumed.tenant, True), (resumed.tenant, False)):
        set_suspended(TESTER, tenant, suspended)
    restore()

    replay()

    assert [status(it.control) for it in (acme, globex, resumed)] == [401, 401, 200]
    assert (find_tenant("acme"), superuser_sql.execute("SELECT FROM memory_plugin.memory").rowcount) == (None, 0)


def test_a_number_that_is_given_out_again_after_a_restore_is_not_mistaken(acme, back_up, replay, superuser_sql):
    counters = {
        name: superuser_sql.execute(f"SELECT last_value FROM {name}").fetchone()[0]
        for name in ("orgtree_tenant_id_seq", "orgtree_node_id_seq")
    }
    restore = back_up()
    node, tenant = create_node(acme.admin, "team", "brief")[0], Organization("brief").tenant
    delete_node(acme.admin, "team:brief"), delete_tenant(TESTER, tenant, "brief")
    entries = Ending.objects.count()
    restore()
    for counter in counters.items():
        superuser_sql.execute("SELECT setval(%s, %s)", counter)
    assert (create_node(acme.admin, "team", "brief")[0].pk, Organization("brief").tenant.pk) == (node.pk, tenant.pk)

    replay()

    assert Node.objects.filter(pk=node.pk).exists()
    assert Tenant.objects.filter(pk=tenant.pk, deleted_at=None, suspended=False).exists()
    assert Ending.objects.count() == entries


def test_nodes_are_deleted_moved_and_archived_again_and_what_was_moved_out_is_not_lost(acme, back_up, replay):
    solo, writer, closer, seo = map(acme.agent, ("solo", "writer", "closer", "seo"))
    for agent in (solo, writer, closer):
        agent.commit("a note")
    restore = back_up()
    delete_node(acme.admin, "workspace:solo", "solo")
    change_node(acme.admin, "workspace:writer", parent="team:growth"), delete_node(acme.admin, "team:content")
    create_node(acme.admin, "team", "new")
    change_node(acme.admin, "workspace:closer", parent="team:new"), delete_node(acme.admin, "team:sales")
    change_node(acme.admin, "workspace:seo", archived=True)
    restore()

    assert "workspace:closer: archived" in replay()

    assert [status(agent) for agent in (solo, writer, closer, seo)] == [401, 200, 401, 401]
    assert writer.caller.lineage == ("org:acme", "team:growth", "workspace:writer")
    assert not Node.objects.filter(slug__in=["solo", "content", "sales"])
    change_node(acme.admin, "workspace:closer", archived=False)
    assert closer.contents() == writer.contents() == ["a note"]


def test_withdrawn_and_narrowed_grants_are_withdrawn(acme, back_up, replay):
    gone, narrowed = (create_grant(acme.admin, f"case:{n}", "team:sales", "write")[0] for n in range(2))
    widened, restore = create_grant(acme.admin, "case:2", "team:sales", "read")[0], back_up()
    delete_grant(acme.admin, gone.id)
    change_grant(acme.admin, narrowed.id, "read"), change_grant(acme.admin, widened.id, "write")
    restore()

    assert "the grant to team:sales on case:1 is withdrawn" in replay()

    assert dict(Grant.objects.values_list("id", "access")) == {widened.id: "read"}


def test_people_invitations_and_groups_stay_ended(acme, back_up, replay):
    removed, renamed = person(acme, "rae", "admin"), person(acme, "mia", "member", user="alice")
    admin = person(acme, "ada", "admin")
    ada = caller_of(acme.tenant, admin.person, admin)
    used, _, _ = (people.invite(ada, name, "auditor") for name in ("used", "withdrawn", "open"))
    for group in ("unmapped", "demoted"):
        groups.map_group(acme.admin, group, "admin", [])
    restore = back_up()
    people.remove_person(acme.admin, removed.id), people.change_role(acme.admin, renamed.id, "member", user="bob")
    people.accept_invitation(used, User(username="newcomer"))
    people.withdraw_invitation(ada, Invitation.objects.get(name="withdrawn").id)
    groups.unmap_group(acme.admin, GroupMapping.objects.get(group="unmapped").id)
    groups.map_group(acme.admin, "demoted", "auditor", [])
    restore()

    replay()

    assert dict(Membership.objects.values_list("person__username", "user")) == {"ada": "", "mia": ""}
    assert not User.objects.filter(username="rae")
    assert [invitation.name for invitation in Invitation.objects.all()] == ["open"]
    assert list(GroupMapping.objects.values_list("group", "role")) == [("demoted", "member")]


def test_a_tenant_cannot_map_a_group_that_was_taken_from_it(acme, back_up, replay):
    groups.allow_groups(acme.admin, ["kept", "mapped", "unused"])
    for group in ("kept", "mapped"):
        groups.map_group(acme.admin, group, "auditor", [])
    restore = back_up()
    groups.allow_groups(acme.admin, ["kept"])
    restore()

    replay()

    assert groups.mappable_groups(acme.admin) == ["kept"]


@pytest.mark.parametrize(
    ("old", "new", "replayed"),
    [
        ("admin", "lead team:sales", "member"),
        ("auditor", "admin", "auditor"),
        ("member workspace:seo", "auditor", "member"),
        ("member workspace:seo", "lead team:sales", "member"),
        ("lead team:growth", "lead team:sales", "member"),
        ("member workspace:seo workspace:solo", "member workspace:solo workspace:lead", "member"),
        ("member workspace:seo", "member workspace:seo workspace:lead", "member workspace:seo"),
    ],
)
def test_a_changed_role_gives_no_more_than_either(acme, back_up, replay, old, new, replayed):
    member = person(acme, "ada", *old.split())
    restore = back_up()
    person(acme, "ada", *new.split())
    restore()

    replay()

    member.refresh_from_db()
    assert [member.role, *addresses_of(acme.tenant.pk, member.node_ids).values()] == replayed.split()


def test_a_tenant_that_was_used_since_its_deletion_is_only_suspended(acme, back_up, replay):
    seo, restore = acme.agent("seo"), back_up()
    delete_tenant(TESTER, acme.tenant, "acme")
    restore()
    seo.commit("months of work")

    assert "acme: suspended and not deleted" in replay()

    assert status(seo) == 401
    set_suspended(TESTER, find_tenant("acme"), False)
    replay()
    assert seo.contents() == ["months of work"]


def test_a_node_that_was_used_since_its_deletion_is_only_archived(acme, back_up, replay):
    writer, restore = acme.agent("writer"), back_up()
    for address in ("workspace:writer", "team:content", "workspace:solo"):
        delete_node(acme.admin, address)
    restore()
    writer.commit("months of work")

    assert "workspace:writer: archived and not deleted" in replay()

    assert (status(writer), Node.objects.filter(slug="solo").exists()) == (401, False)
    for address in ("team:content", "workspace:writer"):
        change_node(acme.admin, address, archived=False)
    assert writer.contents() == ["months of work"]


def test_a_check_says_what_is_lacking_and_changes_nothing(acme, back_up, ledger, capsys):
    seo, restore = acme.agent("seo"), back_up()
    acme.control.ok("DELETE", f"/tokens/{seo.token_id}")
    restore()
    events = acme.events()

    check_and_tell(ledger)

    assert "not replayed access.ended: 1" in capsys.readouterr().out
    assert (acme.events(), Ending.objects.count(), status(seo)) == (events, 0, 200)


def test_a_discarded_upload_stays_gone_and_a_restored_import_is_stopped(acme, back_up, replay):
    admin = person(acme, "ada", "admin")
    ada = caller_of(acme.tenant, admin.person, admin)
    uploads = Upload.objects.filter(tenant=acme.tenant)

    def importing():
        upload_id = upload_file(ada, "notes.csv", b"content\na note", Options())
        with tenant_transaction(acme.tenant.pk):
            uploads.filter(pk=upload_id).update(dry=False)
        return upload_id

    discarded, restored, restore = importing(), importing(), back_up()
    discard_upload(ada, discarded)
    restore()
    later = importing()

    assert f"upload {restored}: its import is stopped" in replay()

    with tenant_transaction(acme.tenant.pk):
        assert dict(uploads.values_list("id", "state")) == {
            discarded: State.ENDED,
            restored: State.ENDED,
            later: State.WAITING,
        }
    assert count(acme, UploadedFile) == 1
