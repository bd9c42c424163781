import io

from django.contrib.auth.models import User
from django.core.management import call_command

from orgtree.models import Node
from tests.cast import Organization
from tests.sgm_site.console.test_walk import MARKER, plant, snapshot
from tests.sgm_site.console.visitors import text_of


def test_only_an_operator_creates_suspends_or_deletes(admin, operator):
    for path in ("/admin/tenants/new/", "suspend/", "resume/", "delete/"):
        assert admin.post(path, slug="initech", confirm="acme").status_code == 403
    assert "First steps" in text_of(operator.submit("/admin/tenants/new/", slug="initech"))
    assert "already exists" in text_of(operator.post("/admin/tenants/new/", slug="initech"))


def test_a_suspension_stops_tokens_and_people_until_it_ends(acme, admin, operator):
    def statuses():
        return acme.control.request("GET", "/whoami").status_code, admin.get("").status_code

    operator.submit("suspend/")
    assert statuses() == (401, 403)
    assert "is suspended" in text_of(operator.page(""))
    call_command("tenant", "resume", "acme")
    assert statuses() == (200, 200)


def test_a_deleted_tenant_leaves_only_its_trail_and_ledger(acme, globex, operator, superuser_sql):
    plant(globex, MARKER)
    plant(acme, "homely")
    ours = snapshot(superuser_sql, acme.tenant.pk)
    assert operator.post("/admin/t/globex/delete/", confirm="acme").status_code == 400
    assert globex.control.request("GET", "/whoami").status_code == 200

    operator.submit("/admin/t/globex/delete/", confirm="globex")
    left = {table for table, rows in snapshot(superuser_sql, globex.tenant.pk).items() if rows}
    # Beside the trail, these hold only ids and numbers.
    assert left == {"public.orgtree_event", "public.orgtree_ending", "public.orgtree_tenant_anchor"}
    assert MARKER not in str(superuser_sql.execute("SELECT * FROM orgtree_ending").fetchall())
    assert snapshot(superuser_sql, acme.tenant.pk) == ours
    assert not User.objects.filter(username__contains=MARKER).exists()
    assert globex.events(action="erase")[0].detail["erased"] == 5
    assert "tenant.delete" in text_of(operator.page(f"/admin/tenants/deleted/{globex.tenant.pk}/audit.csv"))

    successor = Organization("globex", {"team:new": "org:globex"})
    root = Node.objects.get(tenant=successor.tenant, kind="org")
    assert Node.objects.filter(tree_id=root.tree_id).count() == 2
    assert MARKER not in text_of(operator.page("/admin/t/globex/audit.csv"))


def test_the_command_prints_the_receipt(acme):
    call_command("tenant", "delete", "acme", "--confirm", "acme", stdout=(printed := io.StringIO()))
    assert printed.getvalue().strip() == str(acme.events(action="tenant.delete")[0].id)
