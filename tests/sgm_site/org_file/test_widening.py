"""A file does not quietly undo what was taken away by hand."""

from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.utils import timezone

from tests.e2e.server import eventually
from tests.sgm_site.org_file.test_apply import GRANTS, NODES, org_file


def later(**span):
    return (timezone.now() + timedelta(**span)).isoformat()


def with_bot(settings=""):
    return org_file(tokens=[f"{{name: bot, home: 'workspace:writer', {settings}}}"])


def await_expiry(api):
    eventually(lambda: api.request("GET", "/whoami").status_code == 401)


@pytest.mark.parametrize(
    ("listed", "by_hand"),
    [
        ("", {"read_only": True}),
        ("", {"require_user": True}),
        ("", {"inherit": False}),
        ("", {"user": "alice"}),
        ("", {"project": "site"}),
        ("", {"expires_at": "2999-01-01T00:00:00Z"}),
        ("cross_scope: true", {"cross_scope": False}),
        ("user: bob", {"user": "alice"}),
        ("project: api", {"project": "site"}),
        ("expires_at: 2999-01-02T00:00:00Z", {"expires_at": "2999-01-01T00:00:00Z"}),
    ],
    ids=str,
)
def test_a_narrowed_token_is_widened_only_when_asked(initech, apply, stored, listed, by_hand):
    text, [setting] = with_bot(listed), by_hand
    token = "/tokens/" + apply(text).agents["bot"].token_id
    as_issued = initech.control.ok("GET", token)
    initech.control.ok("PATCH", token, by_hand)
    before, told = stored(), f"line 2: Widens 'bot' of workspace:writer: {setting} from "

    assert told in (plan := apply(text, "--plan").told)
    assert "add --widen" in plan
    with pytest.raises(CommandError, match=f"{told}.*\n.*add --widen"):
        apply(text, "--prune")
    assert stored() == before

    assert "add --widen" not in apply(text, "--widen").told
    assert initech.control.ok("GET", token) == as_issued


def test_narrowing_needs_no_option(initech, apply):
    bot = apply(with_bot("cross_scope: true")).agents["bot"]
    narrow = (
        "read_only: true, require_user: true, inherit: false, user: a, project: b, expires_at: 2999-01-01T00:00:00Z"
    )

    assert "Widens" not in apply(with_bot(narrow)).told
    assert bot.ok("GET", "/whoami").items() >= {"read_only": True, "cross_scope": False, "user": "a"}.items()


@pytest.mark.parametrize("listed", ["", "expires_at: 2999-01-01T00:00:00Z"])
def test_a_token_that_was_expired_early_gets_no_successor(initech, apply, listed):
    bot = apply(with_bot(listed)).agents["bot"]
    initech.control.ok("PATCH", f"/tokens/{bot.token_id}", {"expires_at": later(seconds=0.1)})
    await_expiry(bot)

    for text in (with_bot(listed), with_bot("expires_at: 2999-06-01T00:00:00Z")):
        again = apply(text, "--widen")
        assert (again.agents, bot.request("GET", "/whoami").status_code) == ({}, 401)
        assert "line 2: The token 'bot' of workspace:writer was expired early" in again.told


def test_a_token_that_lived_as_long_as_the_file_said_gets_a_successor_that_is_no_wider(initech, apply):
    bot = apply(with_bot()).agents["bot"]
    apply(with_bot(f"expires_at: '{later(seconds=0.1)}', read_only: true"))
    await_expiry(bot)

    with pytest.raises(CommandError, match=r"Widens the successor of 'bot' .*: read_only from true to false"):
        apply(with_bot())
    assert apply(with_bot("read_only: true")).agents["bot"].ok("GET", "/whoami")["read_only"]


TAKEN_AWAY = {
    "given again as read": lambda ok, grant: (
        ok("DELETE", grant),
        ok("POST", "/grants", {"namespace": "incident:1", "node": "team:growth", "access": "read"}),
    ),
    "withdrawn": lambda ok, grant: ok("DELETE", grant),
    "narrowed": lambda ok, grant: ok("PATCH", grant, {"access": "read"}),
    "workspace moved": lambda ok, grant: ok("PATCH", "/nodes/workspace:writer", {"parent": "org:initech"}),
    "team moved": lambda ok, grant: ok("PATCH", "/nodes/team:content", {"parent": "org:initech"}),
}


@pytest.mark.parametrize("how", TAKEN_AWAY)
def test_a_grant_or_place_that_was_taken_away_by_hand_comes_back_only_when_asked(initech, apply, how):
    text, ok = org_file(grants=[GRANTS[0].replace("read", "write")]), initech.control.ok
    bot = apply(text).agents["bot"]
    TAKEN_AWAY[how](ok, "/grants/" + ok("GET", "/grants")["results"][0]["id"])
    note = {"content": "A note", "namespace": "incident:1"}

    with pytest.raises(CommandError, match=r"line \d+: Widens .* by hand"):
        apply(text)
    assert bot.request("POST", "/commit", note).status_code == 403

    apply(text, "--widen")
    assert bot.request("POST", "/commit", note).status_code == 201


def test_a_lead_does_not_get_back_a_node_that_was_moved_away_by_hand(initech, apply):
    text = org_file(tokens=["{name: lead, role: lead, home: 'team:growth'}"])
    apply(text)
    initech.control.ok("PATCH", "/nodes/team:content", {"parent": "org:initech"})

    with pytest.raises(CommandError, match="Widens tokens by moving team:content out of org:initech"):
        apply(text)


def test_a_file_may_undo_its_own_grants_and_moves(apply):
    bot = apply(org_file()).agents["bot"]
    apply(org_file([*NODES[:2], "{kind: workspace, slug: writer}", NODES[3]], grants=[]), "--prune")

    apply(org_file())

    assert bot.recall(namespace="incident:1")["results"] == []
