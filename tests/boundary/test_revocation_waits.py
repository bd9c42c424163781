"""A revocation does not wait for slow work. Here that work is held open, with all its locks."""

import io
import re
from functools import partial

import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from orgtree.acting.tenancy import tenant_transaction
from orgtree.callers import administrator
from orgtree.models import Token
from orgtree.people import actions as people
from orgtree.people.connections import connect
from orgtree.tenants.actions import delete_tenant
from orgtree.tokens.actions import revoke_token
from orgtree.trail.replay import Past
from tests.cast import TESTER
from tests.memories.uploads.steps import ROWS, Sent, send
from tests.races import Race
from tests.sgm_site.console.conftest import quick_passwords  # noqa: F401
from tests.sgm_site.console.tabs import Tab
from tests.sgm_site.console.visitors import Visitor
from tests.sgm_site.oauth.flow import App, person_in
from tests.sweeps import run_uploads

GATE = "hold_rights"  # the last statement before COMMIT
FILE = """
nodes: [{kind: workspace, slug: seo}, {kind: workspace, slug: new}]
tokens: [{name: changed, home: 'workspace:seo', read_only: true}]
"""


@pytest.fixture
def apply(tmp_path):
    def applying(text, *options):
        (tmp_path / "org.yaml").write_text(text)
        output = {"stdout": io.StringIO(), "stderr": io.StringIO()}
        return partial(call_command, "apply", tmp_path / "org.yaml", *options, tenant="acme", **output)

    return applying


def importing(acme, bo, apply):
    Sent.checked(bo, ROWS).press("import")
    return run_uploads


SLOW_WORK = {
    "apply": lambda acme, bo, apply: apply(FILE),
    "a form": lambda acme, bo, apply: partial(Tab.of(bo, "tree/team:sales/archive/").send),
    "deleting a node": lambda acme, *_: partial(acme.control.ok, "DELETE", "/nodes/workspace:closer?confirm=closer"),
    "an erasure": lambda acme, *_: partial(
        acme.control.ok, "POST", "/erase", {"scope": {"organization": "acme"}, "cross_scope": True, "confirm": "acme"}
    ),
    "an upload": lambda acme, bo, apply: partial(send, bo, ROWS, namespace="team:growth"),
    "an import": importing,
}


@pytest.mark.parametrize("work", SLOW_WORK)
def test_every_door_revokes_while_other_work_is_under_way(acme, apply, superuser_sql, work):
    ada, bo = Visitor.of(acme, "ada", "admin"), Visitor.of(acme, "bo", "admin")
    mia, app = person_in(acme, "mia", "member", "workspace:seo"), App.registered()
    acme.agent("closer").commit("A note")
    by_rest, by_console, signed_in = acme.agent("seo"), acme.agent("seo"), app.connect(mia)
    client = connect(people.enter(mia.person, "acme")[1], "workspace:seo", "Editor", read_only=False)

    with Race() as race:
        working = race.stop(SLOW_WORK[work](acme, bo, apply), before=GATE)
        acme.control.ok("DELETE", f"/tokens/{by_rest.token_id}")
        Tab.of(ada, f"tokens/{by_console.token_id}/revoke/").send()
        Tab.of(mia, f"my/clients/{client.id}/disconnect/").send()
        app.revoke(signed_in["refresh_token"])
        assert not working.done()
        assert Token.objects.filter(revoked_at__isnull=False).count() == 4

    working.result()
    assert Token.objects.filter(revoked_at__isnull=False).count() == 4


def test_a_token_is_revoked_while_its_node_or_tenant_is_being_deleted(acme, superuser_sql):
    last_step = 'DELETE FROM "(sgm_oauth_connection|orgtree_token)"'
    deletions = {
        "closer": partial(acme.control.ok, "DELETE", "/nodes/workspace:closer?confirm=closer"),
        "seo": partial(delete_tenant, TESTER, acme.tenant, "acme"),
    }
    for workspace, delete in deletions.items():
        agent = acme.agent(workspace)
        agent.commit("A note")
        with Race() as race:
            deleting = race.stop(delete, before=last_step)
            revoke_token(administrator(acme.tenant, TESTER), agent.token_id)
            assert not deleting.done()

        deleting.result()
        assert not Token.objects.filter(id=agent.token_id).exists()


@pytest.mark.parametrize("stop", ["INSERT INTO orgtree_event", 'DELETE FROM "(sgm_oauth_connection|orgtree_token)"'])
def test_a_token_that_apply_is_changing_or_pruning_is_revoked_at_once_and_for_good(acme, apply, superuser_sql, stop):
    apply(FILE.replace(", read_only: true", ""))()
    ids = [Token.objects.get(name="changed").id, acme.agent("seo").token_id, acme.agent("closer").token_id]

    with Race() as race:
        applying = race.stop(apply(FILE, "--prune"), before=stop)
        for token_id in ids:
            acme.control.ok("DELETE", f"/tokens/{token_id}")
        assert not applying.done()

    applying.result()
    assert not Token.objects.filter(revoked_at=None).exists()
    with tenant_transaction(acme.tenant.pk):
        assert list(Past(acme.admin, timezone.now()).snapshot().live_tokens()) == []


def test_a_plan_takes_no_lock_and_writes_nothing(acme, apply):
    acme.agent("closer").commit("A note")

    with CaptureQueriesContext(connection) as queries:
        apply(FILE, "--prune", "--plan")()

    locking = re.compile(r"\b(INSERT|UPDATE|DELETE|SHARE|LOCK)\b|advisory|hold_rights")
    assert len(queries) > 0
    assert [query["sql"] for query in queries if locking.search(query["sql"])] == []
