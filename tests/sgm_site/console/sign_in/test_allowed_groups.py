"""An operator says which groups a tenant may map, and each change to a mapping says first whom it touches."""

import importlib
import io

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command

from orgtree.errors import Forbidden
from orgtree.models import GroupMapping, Membership, Tenant
from orgtree.people.actions import enter
from orgtree.people.connections import connect
from orgtree.sign_in.groups import allow_groups, list_mappings, map_group, mappable_groups
from tests.sgm_site.console.sign_in.steps import is_in, link_for, make_codes
from tests.sgm_site.console.tabs import Tab
from tests.sgm_site.console.visitors import PASSWORD, words_of
from tests.sgm_site.oauth.flow import live_tokens

NEW, ALLOWED = "people/groups/new/", "people/groups/allowed/"


def command(*arguments):
    call_command("tenant", "groups", "acme", *arguments, stdout=(printed := io.StringIO()))
    return printed.getvalue().splitlines()


def effects(response):
    return words_of(response).partition("Who gains or loses")[2]


@pytest.fixture
def client_name(acme, provider):
    """Of a client of sso:sam, who is in the groups seo and writers."""
    map_group(acme.admin, "seo", "member", ["workspace:seo"])
    map_group(acme.admin, "writers", "member", ["workspace:writer"])
    provider.sign_in("sam", groups=["seo", "writers"])
    return connect(enter(User.objects.get(username="sso:sam"), "acme")[1], "workspace:seo", "Notes", False).name


def test_an_admin_maps_only_what_an_operator_allowed_their_tenant(acme, globex, admin, operator, provider):
    allow_groups(globex.admin, ["staff"])
    ada = enter(admin.person, "acme")[1]

    assert "an operator has not allowed" in words_of(admin.post(NEW, group="staff", role="admin"))
    assert admin.post(ALLOWED, previewed=True, groups="staff").status_code == 403
    for caller in (ada, acme.control.caller):
        with pytest.raises(Forbidden):
            map_group(caller, "staff", "admin", [])
        with pytest.raises(Forbidden):
            allow_groups(caller, ["staff"])
    assert not is_in(provider.sign_in("sam", groups=["staff"]).client)

    operator.submit(ALLOWED, previewed=True, groups=" staff \r\n\r\nSales, EMEA")
    admin.submit(NEW, previewed=True, group="staff", role="admin")

    assert is_in(provider.sign_in("sam", groups=["staff"]).client)
    assert acme.events(action="group.allow", reason="")[0].detail["after"] == {"groups": ["Sales, EMEA", "staff"]}


def test_a_group_that_is_taken_off_the_list_is_unmapped(acme, operator, client_name):
    preview = Tab.of(operator, ALLOWED).then(groups="writers")

    assert "sso:sam, whoever signs in from seo loses the member role in workspace:seo" in effects(preview.response)
    assert f"{client_name} loses its connection" in effects(preview.response)
    assert len(live_tokens()) == 1
    preview.send()
    assert ([mapping.group for mapping in list_mappings(acme.admin)], live_tokens()) == (["writers"], [])


def test_a_command_shows_and_changes_the_list(acme, client_name):
    assert command("--allow", "it", "--allow", "audit") == ["audit", "it", "seo", "writers"]
    for mistake in (["--withdraw", "seo", "--withdraw", "Writers"], ["--allow", ""], ["--allow", "x" * 201]):
        with pytest.raises(CommandError):
            command(*mistake)

    assert command("--withdraw", "seo", "--withdraw", "writers") == command() == ["audit", "it"]
    assert not (GroupMapping.objects.exists() or Membership.objects.exists())


def test_the_upgrade_allows_each_tenant_what_it_had_mapped(acme, globex, client_name, superuser_sql):
    Tenant.objects.update(mappable_groups=[])

    superuser_sql.execute(importlib.import_module("orgtree.migrations.0014_mappable_groups").ALLOW_WHAT_IS_MAPPED)

    assert [mappable_groups(each.admin) for each in (acme, globex)] == [["seo", "writers"], []]


def test_a_preview_names_this_tenants_people_and_nobody_else(acme, globex, admin, provider, client_name):
    map_group(globex.admin, "seo", "auditor", [])
    allow_groups(acme.admin, ["seo", "writers", "labs"])
    map_group(globex.admin, "labs", "auditor", [])
    provider.sign_in("greta", groups=["labs"])

    changed = effects(admin.post(NEW, group="seo", role="lead", team="team:sales"))

    assert "sso:sam, whoever signs in from seo gains the lead role in team:sales" in changed
    assert "sso:sam loses the member role in workspace:writer" in changed
    assert client_name in changed
    assert client_name not in effects(admin.post(NEW, group="seo", role="admin"))
    assert effects(admin.post(NEW, group="labs", role="admin")).startswith(" whoever signs in from labs gains")


def test_a_mapping_that_a_colleague_made_meanwhile_is_not_replaced(acme, admin):
    allow_groups(acme.admin, ["it"])
    preview = Tab.of(admin, NEW).then(group="it", role="admin")
    map_group(acme.admin, "it", "auditor", [])

    assert (preview.send().status_code, GroupMapping.objects.get().role) == (409, "auditor")


def test_an_old_page_does_not_replace_new_codes_or_a_colleagues_link(admin, operator):
    make_codes(admin)
    codes, link = Tab.of(admin, "/admin/account/recovery-codes/"), Tab.of(operator, "/admin/account/help/")
    make_codes(admin)
    link_for(operator)

    for response in (codes.send(password=PASSWORD), link.send(password=PASSWORD, name="ada")):
        assert (response.status_code, "has changed since you saw it" in words_of(response)) == (409, True)
