"""A pooler lends a server connection for any message, and takes it back only when PostgreSQL says that it is ready."""

from contextlib import nullcontext

import pytest
from django.db import DataError

from orgtree.acting.tenancy import tenant_transaction
from orgtree.storage.sql import execute
from orgtree.storage.trips import last_step
from tests.wire import messages_of


@pytest.mark.parametrize(
    ("statement", "outcome"),
    [
        ("SELECT pg_sleep(0.05)", nullcontext()),
        ("SELECT 1 / (count(*) - 1) FROM pg_sleep(0.05)", pytest.raises(DataError)),
    ],
)
def test_a_pipeline_sends_nothing_after_its_sync_that_gets_no_answer(acme, statement, outcome):
    def run():
        with outcome, tenant_transaction(acme.tenant.pk), last_step():
            execute(statement)

    sent = [name for sender, name in messages_of(run) if sender == "F"]

    assert "Sync" in sent
    assert "Flush" not in sent
