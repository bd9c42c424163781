"""Tokens, which covers the clients that people connected."""

from datetime import datetime
from typing import Any

from django.utils import timezone

from orgtree.core.callers import Caller
from orgtree.core.endings import Kind, Outcome, Replayer
from orgtree.core.guards import changing
from orgtree.core.models import Ending
from orgtree.tokens import actions
from orgtree.tokens.models import Token

_NARROWER = {"read_only": True, "require_user": True, "inherit": False, "cross_scope": False}


def _revoke(caller: Caller, ending: Ending) -> Outcome:
    if token := _unrevoked(caller, ending):
        actions.revoke_token(caller, token.id)
    return Outcome(token is not None)


def _rotate(caller: Caller, ending: Ending) -> Outcome:
    facts = ending.facts
    with changing(caller, "token.rotate"):
        token = _unrevoked(caller, ending)
        if token is None or token.digest == facts["digest"]:
            return Outcome(False)
        actions.replace_digest(caller, token, facts["digest"], facts["old_digest"], _time(facts["old_until"]))
        return Outcome(True)


def _narrow(caller: Caller, ending: Ending) -> Outcome:
    token = _unrevoked(caller, ending)
    if token is None:
        return Outcome(False)
    changes: dict[str, Any] = {
        name: value for name, value in _NARROWER.items() if ending.facts.get(name) == value != getattr(token, name)
    }
    if (end := _time(ending.facts.get("expires_at"))) and (token.expires_at is None or end < token.expires_at):
        changes["expires_at"] = end
    if changes:
        _change(caller, token, changes)
    return Outcome(bool(changes))


def _stop_until_pinned(caller: Caller, ending: Ending) -> Outcome:
    """The ledger holds no names, so it cannot say to whom."""
    token = _unrevoked(caller, ending)
    if token is None or not ending.facts["pinned"] or (token.expires_at and token.expires_at <= timezone.now()):
        return Outcome(False)
    _change(caller, token, {"expires_at": timezone.now()})
    return Outcome(True, f"token {token.id}: expired, because it had been pinned to another user or project.")


def _change(caller: Caller, token: Token, changes: dict[str, Any]) -> None:
    """Past the check of its name, which a token made since may have taken."""
    with changing(caller, "token.change"):
        actions.set_settings(caller, token, changes)


def _unrevoked(caller: Caller, ending: Ending) -> Token | None:
    token_id, _, _setting = ending.subject.partition("/")
    return actions.overseen_tokens(caller).filter(id=token_id, revoked_at=None).first()


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


REPLAYERS: dict[Kind, Replayer] = {
    Kind.TOKEN_REVOKED: _revoke,
    Kind.TOKEN_ROTATED: _rotate,
    Kind.TOKEN_RIGHTS: _narrow,
    Kind.TOKEN_PINNED: _stop_until_pinned,
}
