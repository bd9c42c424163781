"""A PostgreSQL that answers, but cannot store a commit."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from django.conf import settings
from django.db import connection

from orgtree.acting.tenancy import tenant_transaction
from orgtree.api.errors import as_refusal
from orgtree.models import Event
from sgm_site.monitoring.database import ASKERS, ask_in_time
from tests.sgm_site.console.visitors import browser

pytestmark = pytest.mark.embedded


def reconnect():
    """So that a change of the role's settings holds, for requests and for the probes."""
    connection.close()
    for probe in ASKERS:
        ask_in_time(probe, lambda: connection.close())


def probes():
    scraped = browser().get("/metrics", headers={"Authorization": f"Bearer {settings.SGM_METRICS_TOKEN}"})
    [writable] = [line.split()[1] for line in scraped.text.splitlines() if line.startswith("sgm_database_writable")]
    return browser().get("/healthz").status_code, browser().get("/readyz").status_code, float(writable)


@contextlib.contextmanager
def read_only(sql):
    """A standby shows the same setting, and refuses with the same code."""
    sql("ALTER ROLE sgm SET default_transaction_read_only = on")
    reconnect()
    try:
        yield
    finally:
        sql("ALTER ROLE sgm RESET default_transaction_read_only")


@contextlib.contextmanager
def without_rights(sql):
    sql("REVOKE INSERT ON memory_plugin.memory FROM sgm")
    try:
        yield
    finally:
        sql("GRANT INSERT ON memory_plugin.memory TO sgm")


@contextlib.contextmanager
def full_disk(sql):
    """Memories and temporary files go to a file system of 1 MB."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "sgm", folder], capture_output=True).returncode:
            pytest.skip("this account may not mount a tmpfs")
        stack.callback(subprocess.run, ["umount", "--lazy", folder])
        os.chown(folder, (settings.HOME.path / "postgres").stat().st_uid, -1)
        for change, undo in (
            (f"CREATE TABLESPACE small LOCATION '{folder}'", "DROP TABLESPACE small"),
            ("GRANT CREATE ON TABLESPACE small TO sgm", "SELECT"),
            ("VACUUM FULL memory_plugin.memory", "SELECT"),  # so that it has no page with room
            (
                "ALTER TABLE memory_plugin.memory SET TABLESPACE small",
                "ALTER TABLE memory_plugin.memory SET TABLESPACE pg_default",
            ),
            ("ALTER ROLE sgm SET temp_tablespaces = small", "ALTER ROLE sgm RESET temp_tablespaces"),
        ):
            sql(change)
            stack.callback(sql, undo)
        reconnect()
        stack.callback(reconnect)
        with pytest.raises(OSError, match="No space"):
            (folder / "ballast").write_bytes(bytes(2**21))
        stack.callback((folder / "ballast").unlink)
        yield


@pytest.mark.parametrize("obstacle", [read_only, without_rights, full_disk])
def test_commits_get_a_503_and_the_probes_say_so_until_it_is_mended(acme, superuser_sql, obstacle):
    seo = acme.agent("seo")

    with obstacle(superuser_sql.execute):
        refused = seo.request("POST", "/commit", {"content": "During"})
        assert (refused.status_code, refused.json()["error"]["code"]) == (503, "unavailable")
        assert probes() == (200, 503, 0)

    assert probes() == (200, 200, 1)
    seo.commit("After")
    assert seo.contents() == ["After"]


def test_a_key_that_a_read_only_database_does_not_know_yet_gets_a_503_too(acme, superuser_sql):
    seo = acme.agent("seo")
    superuser_sql.execute("DELETE FROM sgm_site_keycheck")

    with read_only(superuser_sql.execute):
        assert seo.request("POST", "/commit", {"content": "During"}).status_code == 503

    seo.commit("After")


def test_a_session_that_is_left_read_only_is_replaced(acme):
    seo = acme.agent("seo")
    connection.connection.execute("SET default_transaction_read_only = on")
    assert seo.request("POST", "/commit", {"content": "During"}).status_code == 503
    seo.commit("After")


def test_so_is_one_that_only_the_console_has_used(site, superuser_sql):
    def sign_in():
        site.get("/admin/login/")
        [csrf] = site.cookies.values()
        form = {"username": "nobody", "password": "wrong", "csrfmiddlewaretoken": csrf}
        return site.post("/admin/login/", data=form).status_code

    superuser_sql.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = 'sgm'")
    with read_only(superuser_sql.execute):
        assert sign_in() == 503

    assert {sign_in() for _ in range(4)} == {200}


def test_a_write_that_row_security_or_the_trail_refuses_is_still_a_fault(acme, globex):
    def write_into_another_tenant():
        event = Event.objects.filter(tenant=acme.tenant).first()
        event.pk, event.tenant = None, globex.tenant
        event.save()

    for write in (write_into_another_tenant, lambda: Event.objects.filter(tenant=acme.tenant).update(action="x")):
        with pytest.raises(Exception) as caught, tenant_transaction(acme.tenant.pk):
            write()
        assert (caught.value.__cause__.sqlstate is not None, as_refusal(caught.value).status) == (True, 500)
