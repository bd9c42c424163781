"""An import is bound by the tenant's caps and redaction like any commit."""

import pytest

from memories import limits
from memories.transfer import run
from orgtree.models import Tenant
from tests.cast import embed_all
from tests.memories.transfer.exports import exported, stored

NOTES = [f"Note {number}" for number in range(9)]
SECRET = "The key is ghp_" + "a1B2" * 9


def configure(organization, **settings):
    Tenant.objects.filter(pk=organization.tenant.pk).update(**settings)


@pytest.fixture(params=["export", "rows"])
def file_of(request, acme):
    def lines(contents):
        if request.param == "rows":
            return [{"content": content, "scope": "GLOBAL"} for content in contents]
        configure(acme, redact_secrets=False)
        acme.control.commit_all(contents)
        return exported(acme.control)

    return lines


def test_an_import_stops_at_the_cap_and_can_go_on_later(empty, run_import, file_of, monkeypatch):
    lines = file_of(NOTES)
    monkeypatch.setattr(limits, "BATCH", 3)
    configure(empty, max_memories=5)
    dry, real = run_import(empty, lines, "--dry-run"), run_import(empty, lines)
    [message] = real.messages
    assert real.failure and "cap on stored memories" in message and dry.messages == real.messages
    assert dry.summary.startswith("Would add 5 ") and stored(empty) == NOTES[:5]
    configure(empty, max_memories=9)
    assert not run_import(empty, lines).failure
    assert stored(empty) == NOTES


def test_an_import_waits_for_room_in_the_backlog_but_not_for_ever(empty, run_import, file_of, monkeypatch):
    lines = file_of(NOTES)
    configure(empty, max_pending=4)
    assert not run_import(empty, lines, "--dry-run").failure
    with monkeypatch.context() as no_worker:
        no_worker.setattr(run, "BACKLOG_PATIENCE_SECONDS", 0)
        [message] = run_import(empty, lines).messages
    assert "Start a worker" in message and stored(empty) == NOTES[:4]
    monkeypatch.setattr(run, "sleep", lambda seconds: embed_all())
    assert not run_import(empty, lines).failure
    assert stored(empty) == NOTES


def test_secrets_are_replaced_and_a_second_run_still_adds_nothing(empty, run_import, file_of):
    lines = file_of([SECRET])
    assert run_import(empty, lines).summary.endswith("With secrets replaced: 1.")
    [(memory_id, content)] = stored(empty, "id", "content")
    assert content == "The key is [redacted:github_token]"
    empty.control.commit("The key was rotated", supersedes=memory_id)
    again = run_import(empty, lines)
    assert again.summary.startswith("Added 0 memories. Already there: 1.") and not again.failure
