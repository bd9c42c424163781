"""Entries as ef15097 wrote them."""

from django.contrib.auth.models import User

from memories.models import Proposal
from orgtree.acting import endings
from orgtree.models import Grant, GroupMapping, Membership, Node, Tenant, Token
from orgtree.people.actions import give_role
from orgtree.sign_in.groups import map_group
from orgtree.tree.grants import create_grant
from tests.sgm_site.backups.test_replay import count


def test_they_take_away_what_they_did_and_nothing_where_they_gave(acme, globex, back_up, replay):
    seo = acme.agent("seo")
    erased, kept = seo.commit_all(["erased", "kept"])
    seo.retract(kept)
    acme.control.ok("PATCH", "/namespaces/team:growth", {"review": True})
    proposal = seo.commit("proposed", scope="TEAM")
    tokens = [acme.agent("seo").token_id for _ in range(6)]
    grants = [create_grant(acme.admin, f"case:{n}", "team:sales", "write")[0].id for n in range(3)]
    for name in ("removed", "demoted", "promoted", "renamed"):
        give_role(acme.admin, User(username=name), "auditor", user=name)
        map_group(acme.admin, name, "auditor", [])
    members = dict(Membership.objects.values_list("person__username", "id"))
    groups = dict(GroupMapping.objects.values_list("group", "id"))
    solo, closer = (endings.mark_of(Node.objects.get(tenant=acme.tenant, slug=slug)) for slug in ("solo", "closer"))
    restore = back_up()
    for kind, subject, facts in [
        ("memories.erased", "", {"ids": [erased["id"]], "always_restore": False}),
        ("retractions.undone", "", {"ids": [kept["id"]], "token": seo.token_id}),
        ("proposals.ended", "", {"ids": [proposal["id"]]}),
        ("misses.erased", "", {"ids": []}),
        ("upload.discarded", erased["id"], {}),
        ("token.revoked", tokens[0], {}),
        ("token.rights", f"{tokens[1]}/read_only", {"read_only": True}),
        ("token.pinned", tokens[2], {"pinned": True}),
        ("token.rights", f"{tokens[3]}/inherit", {"inherit": True}),
        ("token.rights", f"{tokens[4]}/expires_at", {"expires_at": None}),
        ("token.pinned", tokens[5], {"pinned": False}),
        ("grant.withdrawn", grants[0], {}),
        ("grant.access", grants[1], {"access": "read"}),
        ("grant.access", grants[2], {"access": "write"}),
        ("person.removed", members["removed"], {}),
        ("person.role", members["demoted"], {"role": "member", "nodes": [solo]}),
        ("person.role", members["promoted"], {"role": "admin", "nodes": []}),
        ("person.user", members["renamed"], {}),
        ("invitation.ended", erased["id"], {}),
        ("group.unmapped", groups["removed"], {}),
        ("group.role", groups["demoted"], {"role": "member", "nodes": []}),
        ("group.role", groups["promoted"], {"role": "admin", "nodes": []}),
        ("node.archival", solo, {"archived": True}),
        ("node.archival", closer, {"archived": True}),
        ("node.archival", closer, {"archived": False}),
    ]:
        endings.note(acme.tenant.pk, kind, subject, **facts)
    endings.note(globex.tenant.pk, "tenant.suspension", suspended=True)
    restore()

    replay()

    assert (seo.contents(), count(acme, Proposal)) == (["kept"], 0)
    assert [Token.objects.get(id=it).revoked_at is not None for it in tokens] == [True] * 3 + [False] * 3
    assert [grant.id for grant in Grant.objects.all()] == grants[2:]
    assert set(Membership.objects.values_list("person__username", "role", "user")) == {
        ("demoted", "member", "demoted"),
        ("promoted", "auditor", "promoted"),
        ("renamed", "auditor", ""),
    }
    assert dict(GroupMapping.objects.values_list("group", "role")) == {
        "demoted": "member",
        "promoted": "auditor",
        "renamed": "auditor",
    }
    assert [node.slug for node in Node.objects.filter(archived=True)] == ["solo"]
    assert [tenant.slug for tenant in Tenant.objects.filter(suspended=True)] == ["globex"]
