"""A check that fails against a saved head keeps failing, until that head passes or an admin dismisses the alarm."""

from functools import partial

import pytest
from django.core.management import call_command

from orgtree.trail.checks import failed_check, read_head, verify
from orgtree.trail.sealing import seal_all
from tests.races import Race

NO_SUCH_HEAD = "99:" + "0" * 64


@pytest.fixture
def cut(acme, superuser_sql):
    """Cuts the newest seal off, with its events. Gives the heads before and at it, and a way to put it back."""
    heads = []
    for _ in range(2):
        acme.agent("seo")
        seal_all(acme.tenant.pk)
        heads.append(read_head(acme.admin))

    def run(*statements):
        with superuser_sql.transaction():
            superuser_sql.execute("SET LOCAL session_replication_role = replica")
            for statement in statements:
                superuser_sql.execute(statement)

    tables = {"orgtree_seal": "number", "orgtree_event": "seal"}
    for table, column in tables.items():
        run(f"CREATE TEMP TABLE cut_{table} AS SELECT * FROM {table} WHERE {column} = 2")
        run(f"DELETE FROM {table} WHERE {column} = 2")
    yield *heads, partial(run, *(f"INSERT INTO {table} SELECT * FROM cut_{table}" for table in tables))
    run(*(f"DROP TABLE cut_{table}" for table in tables))


def test_the_alarm_stays_at_every_door_until_its_head_passes(acme, cut, capsys):
    older, saved, put_back = cut
    assert verify(acme.admin).intact
    assert not verify(acme.admin, saved).intact

    for api, body in ((acme.auditor, {}), (acme.control, {"head": older}), (acme.auditor.context(user="alice"), {})):
        verdict = api.ok("POST", "/audit/verify", body)
        assert (verdict["intact"], verdict["broken"]["kind"]) == (False, "head")
    with pytest.raises(SystemExit, match="1"):
        call_command("audit", "verify", "--tenant", "acme")
    assert saved in capsys.readouterr().out
    assert saved in failed_check(acme.admin).heads

    put_back()
    assert verify(acme.admin).intact
    assert failed_check(acme.admin) is None
    assert acme.events(action="audit.verify")[-1].lasting  # or the alarm would be back after the retention period


@pytest.mark.parametrize("door", ["REST", "command"])
def test_only_an_admin_dismisses_it_and_on_the_record(acme, door):
    verify(acme.admin, NO_SUCH_HEAD)
    for api in (acme.auditor, acme.token("lead", "team:growth"), acme.agent("seo")):
        assert api.request("POST", "/audit/dismiss").status_code == 403
    assert not verify(acme.admin).intact

    acme.control.ok("POST", "/audit/dismiss") if door == "REST" else call_command(
        "audit", "dismiss", "--tenant", "acme"
    )

    [dismissal] = acme.events(action="audit.dismiss", outcome="allowed")
    assert (dismissal.lasting, dismissal.detail["heads"], failed_check(acme.admin)) == (True, [NO_SUCH_HEAD], None)
    assert verify(acme.admin).intact
    assert acme.control.request("POST", "/audit/dismiss").status_code == 409


def test_a_check_that_began_earlier_does_not_end_the_alarm(acme, superuser_sql):
    with Race() as race:
        slow = race.stop(partial(verify, acme.admin), before="advisory")
        verify(acme.admin, NO_SUCH_HEAD)

    assert (slow.result().intact, failed_check(acme.admin).heads) == (False, [NO_SUCH_HEAD])


def test_regular_checks_of_a_broken_trail_do_not_pile_up_heads(acme):
    verify(acme.admin, NO_SUCH_HEAD)
    for _ in range(3):
        seal_all(acme.tenant.pk)
        verify(acme.admin, head := read_head(acme.admin))

    assert failed_check(acme.admin).heads == [NO_SUCH_HEAD, head]
