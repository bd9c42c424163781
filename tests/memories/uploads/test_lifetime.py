"""How long an upload is kept, and what becomes of it when its worker fails."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from memories.actions.erase import erase_place
from memories.places import NamedPlace
from memories.transfer.run import Run
from memories.uploads import claims, working
from orgtree.tenants.actions import delete_tenant
from orgtree.workers import as_worker
from tests.cast import TESTER, at_once
from tests.e2e.server import eventually
from tests.memories.transfer.exports import stored
from tests.memories.uploads.steps import NOTES, ROWS, Sent, after_first_batch, kept, let_pass
from tests.sgm_site.console.visitors import Visitor
from tests.sweeps import run_uploads

OF_DANA = "\n".join(["content,user,occurred_at", *(f"{note},dana," for note in NOTES), "Bad,dana,dana"])
ERASE_DANA = {"scope": {"user": "dana"}, "cross_scope": True}


class Killed(BaseException):
    """Nothing handles it, so the worker leaves all as it was."""


def die():
    raise Killed


def test_the_file_goes_with_its_run_and_the_report_an_hour_later(admin, superuser_sql):
    sent = Sent.checked(admin, ROWS)
    assert "Note 0" in kept(superuser_sql)
    sent.run()
    assert "Note 0" not in kept(superuser_sql)
    let_pass(superuser_sql, "59 minutes")
    run_uploads()
    assert "Added 6" in sent.words
    let_pass(superuser_sql, "1 minute")
    run_uploads()
    assert kept(superuser_sql) == ""


def test_an_abandoned_file_is_hidden_at_once_and_deleted_by_the_sweep(acme, admin, superuser_sql):
    sent = Sent.checked(admin, ROWS)
    let_pass(superuser_sql, "1 hour")
    assert admin.get(sent.url).status_code == 404
    run_uploads()
    assert kept(superuser_sql) == ""
    assert acme.events(action="import.upload")[-1].detail["step"] == "expired"


def test_discarding_stops_an_import(acme, admin, superuser_sql, monkeypatch):
    sent = Sent.checked(admin, ROWS)
    sent.press("import")
    after_first_batch(monkeypatch, lambda: admin.submit(f"{sent.url}discard/"))
    run_uploads()
    assert (stored(acme), kept(superuser_sql)) == (NOTES[:2], "")
    assert acme.events(action="import")[-1].detail["finished"] is False


def test_uploads_go_with_their_tenant(acme, admin, superuser_sql):
    Sent.checked(admin, ROWS)
    delete_tenant(TESTER, acme.tenant, "acme")
    assert kept(superuser_sql) == ""


@pytest.mark.parametrize("eraser", ["control", "member", "all"])
def test_no_upload_outlives_a_users_erasure(acme, globex, admin, superuser_sql, eraser):
    foreign = Sent.checked(Visitor.of(globex, "gil", "admin"), ROWS)
    ended = Sent.checked(admin, OF_DANA, "dana.csv")
    ended.run()
    uploads = [ended, Sent.checked(admin, OF_DANA, "dana.csv"), Sent(admin, OF_DANA, "dana.csv")]
    if eraser == "member":
        Visitor.of(acme, "dee", "member", [], "dana").submit("my/memories/erase/", confirm="acme")
    else:
        everything = {"scope": {"organization": "acme"}, "cross_scope": True, "confirm": "acme"}
        acme.control.ok("POST", "/erase", everything if eraser == "all" else ERASE_DANA)

    assert "dana" not in kept(superuser_sql)
    run_uploads()
    assert stored(acme) == []
    assert all("were erased" in sent.words for sent in uploads)
    assert "Would add 6" in foreign.words


def test_other_erasures_leave_uploads(acme, admin):
    sent = Sent.checked(admin, OF_DANA)
    acme.control.ok("POST", "/erase", ERASE_DANA | {"dry_run": True})
    acme.control.ok("POST", "/erase", {"namespace": "team:sales"})
    acme.agent("seo").ok("POST", "/erase", {"scope": {"user": "dana"}})
    assert "Added 6" in sent.run()


def test_an_erasure_waits_for_the_batch_under_way_and_stops_the_rest(acme, admin, superuser_sql, monkeypatch):
    Sent.checked(admin, OF_DANA).press("import")
    waiting = "SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
    erasures, commit = [], Run.commit

    def erase():
        return erase_place(acme.admin, NamedPlace(levels={"user": "dana"}), cross_scope=True)

    def commit_during_erasure(*arguments):
        erasures.append(pool.submit(at_once, erase))
        eventually(lambda: erasures[0].done() or superuser_sql.execute(waiting).fetchall())
        return commit(*arguments)

    after_first_batch(monkeypatch, lambda: None)
    monkeypatch.setattr(Run, "commit", commit_during_erasure)
    with ThreadPoolExecutor(1) as pool:
        run_uploads()
    assert [erasure.result()[0].erased for erasure in erasures] == [2]
    assert stored(acme) == []


def test_the_page_says_when_no_worker_is_running(admin):
    sent = Sent(admin, ROWS)
    assert "No worker is running" in sent.words
    with as_worker():
        assert "Waiting for a worker" in Sent(admin, ROWS).words


def test_a_file_that_no_worker_took_is_not_imported_long_after(acme, admin, superuser_sql):
    sent = Sent.checked(admin, ROWS)
    sent.press("import")
    let_pass(superuser_sql, "1 hour")
    run_uploads()
    assert "No worker took it" in sent.words
    assert (stored(acme), "Note 0" in kept(superuser_sql)) == ([], False)


def test_a_lost_worker_neither_loses_nor_doubles_rows(acme, admin, superuser_sql, monkeypatch):
    # The first batch ends with a key's second version, which starting again must not take back.
    sent = Sent.checked(admin, "content,key\nOld,day\nNew,day\nA,\nB,\nC,")
    sent.press("import")
    after_first_batch(monkeypatch, die)
    with pytest.raises(Killed):
        run_uploads()
    run_uploads()
    assert stored(acme) == ["Old", "New"]  # its claim still holds

    let_pass(superuser_sql, claims.LEASE)
    run_uploads()
    assert stored(acme, "content", "current") == [("Old", False), *((text, True) for text in ("New", "A", "B", "C"))]
    assert "Added 3 memories. Already there: 2" in sent.words
    assert "A worker was lost" in sent.words


def test_a_worker_that_was_taken_over_stops(acme, admin, superuser_sql, monkeypatch):
    sent = Sent.checked(admin, ROWS)

    def take_over():
        let_pass(superuser_sql, "1 minute")
        assert claims.claim_next(acme.tenant.pk)

    monkeypatch.setattr(working, "BEAT_SECONDS", 600)
    after_first_batch(monkeypatch, take_over)
    assert "Importing" in sent.run()
    assert stored(acme) == NOTES[:2]


def test_a_file_that_kills_its_workers_is_given_up(admin, superuser_sql, monkeypatch):
    sent = Sent(admin, ROWS)
    monkeypatch.setattr(Run, "commit", lambda *arguments: die())
    for _ in range(claims.ATTEMPTS):
        with pytest.raises(Killed):
            run_uploads()
        let_pass(superuser_sql, claims.LEASE)
    run_uploads()
    assert "given up" in sent.words
    assert "Note 0" not in kept(superuser_sql)


def test_a_fault_in_the_worker_ends_the_run(admin, monkeypatch):
    monkeypatch.setattr(Run, "commit", lambda *arguments: 1 / 0)
    assert "an error in the worker" in Sent.checked(admin, ROWS).words


def test_progress_shows_while_it_runs(admin, monkeypatch):
    sent, seen = Sent.checked(admin, ROWS), []

    def look():
        eventually(lambda: admin.get(f"{sent.url}progress/").json()["percent"])
        seen.append(admin.get(f"{sent.url}progress/").json())

    monkeypatch.setattr(working, "BEAT_SECONDS", 0.05)
    after_first_batch(monkeypatch, look)
    sent.run()
    assert seen == [{"under_way": True, "status": "Importing", "detail": "1 of 6 rows", "percent": 16}]
