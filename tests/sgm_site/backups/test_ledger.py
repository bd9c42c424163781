"""The ledger's files: what they hold, who can vouch for them, and what must not harm them."""

import json
import shutil

import pytest
from django.core.management import call_command

from orgtree.acting.endings import seconds_unwritten
from orgtree.digests import secret_keys as held_keys
from orgtree.models import Ending, Token
from sgm_site.backups import keeping
from sgm_site.backups.keeping import bring_up_to_date
from sgm_site.backups.ledger import Head, Ledger
from sgm_site.backups.owning import Owner
from sgm_site.backups.signing import Signer
from sgm_site.installation import secret_keys
from sgm_site.installation.home import ENTRIES, HEAD, SetupError
from tests.cast import at_once


def revoke(organization, count=1):
    for _ in range(count):
        organization.control.ok("DELETE", f"/tokens/{organization.agent('seo').token_id}")


def ids_in(path):
    return [ending.id for ending in Ledger(path).read(Ledger(path).head(), Head())]


def files_of(path):
    return {file.name: file.read_bytes() for file in path.iterdir()}


def edit_lines(change):
    def edit(path):
        lines = (path / ENTRIES).read_bytes().splitlines(keepends=True)
        (path / ENTRIES).write_bytes(b"".join(change(lines)))

    return edit


def edit_head(**changes):
    return lambda path: (path / HEAD).write_text(json.dumps(json.loads((path / HEAD).read_text()) | changes))


def add_a_line_with_another_key(path):
    Ledger(path).append(Ledger(path).head(), Ending.objects.all()[:1], Signer("another key"))


DAMAGE = {
    "first edited": edit_lines(lambda lines: [lines[0].replace(b"ended", b"begun"), *lines[1:]]),
    "last edited": edit_lines(lambda lines: [*lines[:-1], lines[-1].replace(b"ended", b"begun")]),
    "one removed": edit_lines(lambda lines: [lines[0], lines[2]]),
    "swapped": edit_lines(lambda lines: [lines[0], lines[2], lines[1]]),
    "tail cut off": edit_lines(lambda lines: lines[:-1]),
    "cut within a line": edit_lines(lambda lines: [*lines[:-1], lines[-1][:-9]]),
    "repeated": edit_lines(lambda lines: [*lines, lines[-1]]),
    "junk": edit_lines(lambda lines: [*lines, b"[\xff]\n"]),
    "forged": add_a_line_with_another_key,
    "no entries": lambda path: (path / ENTRIES).unlink(),
    "no head": lambda path: (path / HEAD).unlink(),
    "head edited": edit_head(entries=2),
    "head of junk": lambda path: (path / HEAD).write_text("[]"),
}


def test_a_damaged_ledger_is_refused_whole_and_is_not_written_over(acme, back_up, replay, ledger, tmp_path):
    agents = [acme.agent("seo") for _ in range(3)]
    restore = back_up()
    for agent in agents:
        acme.control.ok("DELETE", f"/tokens/{agent.token_id}")
    restore()
    revoke(acme)
    sound = shutil.copytree(ledger, tmp_path / "sound")

    for name, damage in DAMAGE.items():
        shutil.copytree(sound, ledger, dirs_exist_ok=True)
        damage(ledger)
        damaged = files_of(ledger)
        for attempt in (replay, lambda: bring_up_to_date(check_whole=True)):
            with pytest.raises(SetupError, match="tampered with or is damaged"):
                attempt()
        assert (files_of(ledger), Token.objects.exclude(revoked_at=None).count()) == (damaged, 1), name
    assert seconds_unwritten() > 0


def test_no_ledger_and_another_installations_are_refused(ledger, replay):
    with pytest.raises(SetupError, match="there is no ledger"):
        replay()
    ledger.mkdir()
    Ledger(ledger).write_head(Head(), Signer("another key"))
    with pytest.raises(SetupError, match="another installation's"):
        replay()


def test_it_holds_no_text_name_or_secret(acme, ledger):
    seo = acme.agent("seo")
    place = {"user": "alice", "project": "quillfern", "session": "marigold"}
    seo.commit("The locker word", scope=place, key="doorcode")
    seo.ok("POST", "/erase", {"scope": place, "key": "doorcode"})
    acme.control.ok("PATCH", f"/tokens/{seo.token_id}", {"user": "alice", "inherit": False})
    secret = acme.control.ok("POST", f"/tokens/{seo.token_id}/rotate", {})["token"]
    acme.control.ok("PATCH", "/nodes/workspace:seo", {"parent": "team:sales"})

    bring_up_to_date()

    text = str(files_of(ledger))
    assert (len(ids_in(ledger)), seconds_unwritten(), ledger.stat().st_mode & 0o077) == (4, 0, 0)
    assert not [
        word for word in (*place.values(), "locker", "doorcode", "acme", "seo", "sales", secret) if word in text
    ]


@pytest.mark.parametrize("torn", [b"", b'{"at":"20'])
def test_a_crash_between_the_lines_and_the_head_loses_and_repeats_nothing(acme, ledger, torn):
    revoke(acme), bring_up_to_date()
    head = (ledger / HEAD).read_bytes()
    revoke(acme), bring_up_to_date()
    (ledger / HEAD).write_bytes(head)
    edit_lines(lambda lines: [*lines, torn])(ledger)
    assert len(ids_in(ledger)) == 2

    revoke(acme), bring_up_to_date()

    assert ids_in(ledger) == [ending.id for ending in Ending.objects.order_by("at")]


def test_every_workers_folder_is_complete_whether_or_not_it_is_shared(acme, ledger, tmp_path, monkeypatch):
    monkeypatch.setattr(keeping, "PAGE", 2)
    revoke(acme, 5)

    folders = iter([ledger, ledger, tmp_path / "other"])
    monkeypatch.setattr(Owner, "own_folder", lambda self, after_replay: next(folders))

    at_once(*[bring_up_to_date] * 3)

    assert ids_in(ledger) == ids_in(tmp_path / "other") == [ending.id for ending in Ending.objects.order_by("at")]


def test_a_database_that_was_wound_back_adds_to_its_ledger_only_after_the_replay(acme, back_up, replay, ledger):
    restore = back_up()
    revoke(acme, 2)
    restore()
    newer = files_of(ledger)
    revoke(acme, 3)

    with pytest.raises(SetupError, match="lacks 2 of the ledger's entries"):
        bring_up_to_date()

    assert files_of(ledger) == newer
    replay()
    assert ((ledger / ENTRIES).read_bytes().startswith(newer[ENTRIES]), len(set(ids_in(ledger)))) == (True, 5)


def test_a_worker_writes_the_last_entries_as_it_stops(acme, ledger):
    with keeping.kept():
        revoke(acme)

    assert len(ids_in(ledger)) == 1


def test_a_backup_can_check_a_ledger_that_was_begun_two_keys_later(acme, back_up, replay, ledger, own_keys, settings):
    agent, restore = acme.agent("seo"), back_up()
    for verb in ("rotate", "retire", "rotate", "retire"):
        call_command("key", verb)
    shutil.rmtree(ledger)
    acme.control.ok("DELETE", f"/tokens/{agent.token_id}")
    restore()
    secret_keys.write(settings.HOME, own_keys.current, [])

    assert "rotated again" in replay()

    assert [api.request("POST", "/recall", {}).status_code for api in (agent, acme.control)] == [401, 200]
    assert held_keys()[1:] == (own_keys.current,)
    assert "rotated again" not in replay()


def test_a_retired_keys_entries_still_count_but_it_can_sign_no_more(acme, ledger, own_keys):
    revoke(acme), bring_up_to_date()
    call_command("key", "rotate"), call_command("key", "retire")
    assert len(ids_in(ledger)) == 1

    Ledger(ledger).write_head(Ledger(ledger).head(), Signer(own_keys.current))

    with pytest.raises(SetupError, match="not signed with this installation's"):
        ids_in(ledger)


@pytest.mark.parametrize("holds_later_key", [True, False])
def test_a_worker_that_starts_before_the_replay_does_not_hide_a_rotation(
    acme, back_up, replay, ledger, own_keys, settings, holds_later_key
):
    restore = back_up()
    call_command("key", "rotate")
    later = held_keys()[0]
    restore()
    secret_keys.write(settings.HOME, own_keys.current, [later] if holds_later_key else [])

    bring_up_to_date(check_whole=True)

    assert Signer(own_keys.current).public not in {link.successor for link in Ledger(ledger).head().endorsements}
    said = replay()
    assert ("rotated again" in said, "lacks the later key" in said) == (True, not holds_later_key)
    assert held_keys()[0] != own_keys.current
    assert "rotated again" not in replay()
