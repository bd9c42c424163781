"""A form does nothing if what it showed has changed since, and says what did."""

from orgtree.tenants.actions import create_tenant, delete_tenant, find_tenant
from orgtree.tenants.settings import change_settings, read_settings
from orgtree.tree.grants import create_grant
from tests.cast import TESTER, at_once
from tests.sgm_site.console.tabs import Tab
from tests.sgm_site.console.visitors import Visitor, words_of


def changes(tab):
    return [change[:3] for change in tab.response.context["changes"]]


def test_an_old_edit_form_does_not_undo_a_user_pin(acme, admin):
    agent = acme.agent("seo")
    tab = Tab.of(admin, f"tokens/{agent.token_id}/change/")
    acme.control.ok("PATCH", f"/tokens/{agent.token_id}", {"user": "<b>alice</b>", "inherit": False})

    tab = tab.then(400, name="").then(409, name="renamed")  # a fault on the way does not make the view a fresh one

    assert "was none, is now <b>alice</b>" in words_of(tab.response)
    assert [change[1:] for change in changes(tab)] == [("none", "<b>alice</b>"), ("yes", "no")]
    assert agent.caller.actor.name != "renamed"
    tab.send()
    assert (agent.caller.actor.name, agent.caller.user, agent.caller.inherit) == ("renamed", "<b>alice</b>", False)


def test_an_old_settings_form_does_not_undo_a_retention(acme, admin):
    tab = Tab.of(admin, "settings/change/")
    change_settings(acme.admin, memory_retention_days=90)
    tab = tab.then(409, redact_secrets="on")
    assert changes(tab) == [("Days to keep memories", "none", "90")]
    tab.send()
    settings = read_settings(acme.admin)
    assert (settings.memory_retention_days, settings.redact_secrets) == (90, True)


def test_of_two_edits_at_the_same_moment_one_is_refused(acme, admin):
    agent, other = acme.agent("seo"), Visitor.of(acme, "bob", "admin")
    path, pins = f"tokens/{agent.token_id}/change/", ({"user": "alice"}, {"project": "site"})
    pages = at_once(
        *(Tab.of(visitor, path).then(**pin).send for visitor, pin in zip((admin, other), pins, strict=True))
    )
    assert sorted(page.status_code for page in pages) == [200, 409]
    assert len(acme.events(action="token.change")) == 1


def test_a_delete_form_does_not_take_a_later_tenant_with_the_same_slug(operator):
    first = create_tenant(TESTER, "initech")
    tab = Tab.of(operator, "/admin/t/initech/delete/")
    delete_tenant(TESTER, first, "initech")
    create_tenant(TESTER, "initech")
    assert tab.send(confirm="initech").status_code == 409
    assert find_tenant("initech")


def test_an_old_review_form_does_not_turn_review_off_and_ignores_other_namespaces(acme, admin):
    linked, blank = Tab.of(admin, "namespaces/review/", namespace="team:growth"), Tab.of(admin, "namespaces/review/")
    acme.control.ok("PATCH", "/namespaces/team:growth", {"review": True})

    tab = linked.then(409)

    assert changes(tab) == [("Agents' writes", "Take effect at once", "Wait for review")]
    assert "is under review" in words_of(tab.then().send())
    blank.then(409, namespace="team:growth", review="off")
    blank.then(namespace="team:sales", review="on")


def test_a_long_list_that_changed_is_told_by_its_difference(acme, admin):
    tab = Tab.of(admin, "tree/team:growth/archive/")
    acme.control.ok("PATCH", "/nodes/workspace:closer", {"parent": "team:growth"})
    assert changes(tab.then(409)) == [("Below it", "4", "5; added: workspace:closer")]


def test_a_token_that_keeps_changing_stops_its_revocation_only_once(acme, admin):
    rogue = acme.token("control", "org:acme")
    tab = Tab.of(admin, f"tokens/{rogue.token_id}/revoke/")
    rogue.ok("PATCH", f"/tokens/{rogue.token_id}", {"name": "harmless"})
    tab = tab.then(409)
    rogue.ok("POST", f"/tokens/{rogue.token_id}/rotate", {})
    assert "Revoked harmless" in words_of(tab.send())


def test_a_move_is_previewed_again_when_the_picker_or_the_grants_change(acme, admin):
    seo = acme.agent("seo")
    tab = Tab.of(admin, "tree/workspace:seo/move/").then(parent="team:content")

    tab = tab.then(409, parent="team:sales")
    assert ("New parent", "team:content", "team:sales") in changes(tab)
    create_grant(acme.admin, "incident:payroll", "team:sales", "read")
    tab = tab.then(409)
    assert "incident:payroll" in words_of(tab.response)
    assert seo.caller.lineage[-2] == "team:growth"

    tab.send()
    assert seo.caller.lineage[-2] == "team:sales"


def test_a_memorys_move_is_previewed_again_when_its_audience_grows(acme, admin):
    seo, closer = acme.agent("seo"), acme.agent("closer")
    note = seo.commit("A note")
    tab = Tab.of(admin, f"memories/{note['id']}/move/").then(namespace="team:growth")
    create_grant(acme.admin, "team:growth", "team:sales", "read")

    tab = tab.then(409)

    assert (closer.caller.actor.name in words_of(tab.response), closer.contents()) == (True, [])
    tab.send()
    assert closer.contents() == ["A note"]


def test_an_erase_tells_of_a_changed_count_once_so_that_a_busy_agent_cannot_block_it(acme, admin):
    seo = acme.agent("seo").context(user="dana")
    seo.commit("One")
    tab = Tab.of(admin, "erase/user/").then(user="dana")
    seo.commit("Two")
    tab = tab.then(409, confirm="acme")
    assert (changes(tab), len(seo.contents())) == ([("Memories", "1", "2")], 2)
    seo.commit("Three")
    assert "Erased 3" in words_of(tab.send(confirm="acme"))


def test_a_form_whose_record_of_the_view_is_damaged_does_nothing(acme, admin, stored):
    tab, before = Tab.of(admin, "tree/workspace:seo/rename/"), stored()
    assert "Open it afresh" in words_of(tab.then(400, shown="damaged", name="SEO").response)
    assert stored() == before
