"""Deleting a tenant waits for the writes under way, whatever they have locked so far, and none of them survives it."""

from functools import partial

import pytest

from memories.transfer.readers.entries import Options
from memories.uploads.actions import upload_file
from orgtree.tenants.actions import delete_tenant
from tests.cast import TESTER
from tests.races import Race

SHELF = "FOR NO KEY UPDATE OF s"


def delete_during(organization, superuser_sql, write, after):
    with Race() as race:
        writing = race.stop(write, after=after)
        deleting = race.block(partial(delete_tenant, TESTER, organization.tenant, organization.tenant.slug))

    deleting.result()
    assert writing.result().status_code == 401  # a deadlock would give a 503
    for table in ("memory", "shelf", "namespace", "upload"):
        assert superuser_sql.execute(f"SELECT FROM memory_plugin.{table}").rowcount == 0


@pytest.mark.parametrize(
    ("first", "second", "after"),
    [
        ("team:growth", "workspace:seo", SHELF),
        ("team:growth", "zone:1", SHELF),  # a custom namespace needs the root
        ("team:sales", "workspace:seo", "FOR KEY SHARE"),  # the tree has these two nodes in the other order
    ],
)
def test_during_a_batch_that_has_yet_to_make_a_shelf(acme, superuser_sql, first, second, after):
    acme.control.commit("Earlier", namespace="team:growth")
    memories = [{"content": "A note", "namespace": namespace} for namespace in (first, second)]

    delete_during(
        acme, superuser_sql, partial(acme.control.request, "POST", "/commit/batch", {"memories": memories}), after
    )


def test_during_an_erasure_that_has_locked_the_uploads(acme, superuser_sql):
    acme.control.commit("Earlier", namespace="team:growth", scope={"user": "alice"})
    upload_file(acme.admin, "notes.csv", b"content\nIt waits.", Options())
    erase = partial(acme.control.request, "POST", "/erase", {"scope": {"user": "alice"}, "cross_scope": True})

    delete_during(acme, superuser_sql, erase, after='"upload".*FOR UPDATE')
