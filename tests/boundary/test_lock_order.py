"""Acts that hold many shelves, against those that find their place first."""

from datetime import date
from functools import partial

import pytest
from django.contrib.auth.models import User

from memories.storage import usage
from orgtree.acting.tenancy import tenant_transaction
from orgtree.ids import LAST_ID
from orgtree.models import Membership
from orgtree.people import actions as people
from orgtree.tenants.actions import delete_tenant
from tests.cast import TESTER
from tests.races import Race
from tests.sgm_site.console.tabs import Tab
from tests.sgm_site.console.visitors import Visitor

ALICE = {"user": "alice"}


@pytest.mark.parametrize("write", ["supersede", "move", "renew"])
def test_a_write_that_waits_for_a_rename_lands_under_the_new_name(acme, superuser_sql, write):
    people.give_role(acme.admin, User(username="al"), "auditor", user="alice")
    seo = acme.agent("seo")
    note = seo.commit("of alice", scope=ALICE)
    rename = partial(people.change_role, acme.admin, Membership.objects.get().id, "auditor", user="alice2")
    writes = {
        "supersede": partial(seo.commit, "corrected", supersedes=note["id"]),
        "move": partial(seo.move, note, scope="TEAM"),
        "renew": partial(seo.ok, "POST", f"/memories/{note['id']}/renew", {"expires_at": "2999-01-01T00:00:00Z"}),
    }

    with Race() as race:
        renaming, writing = race.stop(rename, before="hold_rights"), race.block(writes[write])

    renaming.result()
    assert writing.result()["scope"]["user"] == "alice2"
    assert superuser_sql.execute('SELECT DISTINCT "user" FROM memory_plugin.shelf').fetchall() == [("alice2",)]


def test_a_form_that_meets_an_expired_replacement_does_not_deadlock_with_an_erasure(acme, superuser_sql, expire):
    ada, seo = Visitor.of(acme, "ada", "admin"), acme.agent("seo")
    target, old = seo.commit("target"), seo.commit("old", scope=ALICE)
    new = acme.agent("seo").commit("new", supersedes=old["id"], expires_at="2999-01-01T00:00:00Z")
    tab = Tab.of(ada, f"memories/{target['id']}/erase/")
    expire(new)

    with Race() as race:
        form = race.stop(tab.send, before="sgm erasures")
        erased = acme.control.request("POST", "/erase", {"scope": ALICE, "cross_scope": True})

    assert (form.result().status_code, erased.status_code) == (200, 200)


def test_a_roll_up_does_not_deadlock_with_its_tenants_deletion(acme):
    def roll_up():
        with tenant_transaction(acme.tenant.pk):
            return usage.roll_up(acme.tenant.pk, LAST_ID, date.min)

    ask = partial(acme.agent("seo").ok, "POST", "/context", {"prompt": "When does the train leave?"})
    ask()
    roll_up()
    ask()
    with Race() as race:
        deleting = race.stop(partial(delete_tenant, TESTER, acme.tenant, "acme"), after='DELETE FROM .*"recall_count"')
        counting = race.block(roll_up)

    assert (deleting.exception(), counting.exception()) == (None, None)
