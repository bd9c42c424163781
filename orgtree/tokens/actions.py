import secrets
from collections.abc import Sequence
from copy import copy
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from orgtree.acting import audit, endings, rights
from orgtree.acting.guards import (
    changing,
    first_or,
    first_page,
    inspecting,
    named_node,
    no_such,
    overseen,
    require_same,
)
from orgtree.addresses import ORG, TEAM, WORKSPACE
from orgtree.callers import Caller
from orgtree.errors import Conflict, Forbidden, Invalid, NotFound
from orgtree.models import Node, Role, Token
from orgtree.tokens.authentication import token_digest

_SWITCHES = ("require_user", "inherit", "cross_scope", "read_only")
SETTINGS = ("user", "project", *_SWITCHES, "expires_at")
TENANTS_OWN = "control"  # the name of the control token that `sgm tenant` issues


def list_tokens(caller: Caller, after: UUID | None = None) -> tuple[list[Token], bool]:
    """Those that are not revoked."""
    with inspecting(caller, "token.list", leads=True):
        tokens = overseen_tokens(caller).filter(revoked_at=None).order_by("id")
        return first_page(tokens.filter(id__gt=after) if after else tokens)


def read_token(caller: Caller, token_id: UUID) -> Token:
    with inspecting(caller, "token.read", leads=True):
        return _token(caller, token_id)


def create_token(
    caller: Caller, name: str, role: str = Role.AGENT, home: str = "", **settings: Any
) -> tuple[Token, str | None]:
    """The token and its secret, which is not kept. No secret means that the same token was there already."""
    with changing(caller, "token.create", leads=True):
        node = named_node(caller, home or caller.home)
        settings.setdefault("cross_scope", role != Role.AGENT)
        token = Token(tenant_id=caller.tenant_id, name=name, role=role, home=node, **settings)
        _require_may_issue(caller, token)
        check_settings(token)
        if token.expires_at and token.expires_at <= timezone.now():
            raise Invalid.field("expires_at", "Give a time in the future.")
        if existing := _live_namesake(caller, token):
            wanted = {setting: getattr(token, setting) for setting in ("role", *SETTINGS)}
            require_same(existing, f"A token of that name in {node.address}", **wanted)
            return existing, None
        return token, add_token(caller, token)


def change_token(caller: Caller, token_id: UUID, **changes: Any) -> Token:
    """Changes the name or any of SETTINGS."""
    with changing(caller, "token.change", leads=True):
        token = _changeable(caller, token_id)
        changed = copy(token)
        for name, value in changes.items():
            setattr(changed, name, value)
        _require_may_issue(caller, changed)
        check_settings(changed)
        if _live_namesake(caller, changed):
            raise Conflict.field("name", f"Another live token in {token.home.address} has this name.")
        record_settings(caller, token, changes)
        token.save(update_fields=list(changes))
        return token


def record_settings(caller: Caller, token: Token, changes: dict[str, Any], **detail: Any) -> None:
    """A step of an action that has already checked the caller and the changes, and that saves the token."""
    earlier = copy(token)
    for name, value in changes.items():
        setattr(token, name, value)
    if wider_settings(token, earlier):
        endings.note(token.tenant_id, endings.Kind.ACCESS_NARROWED, token.id)
    if (before := _state(earlier)) != (after := _state(token)):
        audit.record_change(caller, "token.change", token.home.address, before, after, **detail)


def rotate_token(caller: Caller, token_id: UUID, grace_seconds: int = 0) -> tuple[Token, str]:
    """Gives the token a new secret. The old one lasts for the grace period, and any before it ends now. The id, and so
    the token's authorship, stays."""
    with changing(caller, "token.rotate", leads=True):
        token = _changeable(caller, token_id)
        old_digest = token.digest if grace_seconds else ""
        old_until = timezone.now() + timedelta(seconds=grace_seconds) if grace_seconds else None
        secret = _new_secret()
        replace_digest(caller, token, token_digest(secret), old_digest, old_until)
        return token, secret


def replace_digest(caller: Caller, token: Token, digest: str, old_digest: str, old_until: datetime | None) -> None:
    """A step of an action that has already checked the caller."""
    before = _state(token)
    token.digest, token.old_digest, token.old_secret_expires_at = digest, old_digest, old_until
    token.save(update_fields=["digest", "old_digest", "old_secret_expires_at"])
    audit.record_change(caller, "token.rotate", token.home.address, before, _state(token))
    facts = {"digest": digest, "old_digest": old_digest, "old_until": old_until.isoformat() if old_until else None}
    endings.note(token.tenant_id, endings.Kind.TOKEN_ROTATED, token.id, **facts)


def revoke_token(caller: Caller, token_id: UUID) -> None:
    """Unlike other changes, it does not wait for the tenant's turn."""
    with audit.acting(caller, "token.revoke"):
        caller.require_manager()
        end_token(caller, _token(caller, token_id))


def end_token(caller: Caller, token: Token) -> None:
    """A step of an action that has already checked the caller. It needs no turn."""
    unrevoked = Token.objects.filter(tenant=caller.tenant_id, id=token.id, revoked_at=None)
    if latest := _locked(unrevoked.select_related("home")).first():
        record_revocation(caller, latest)
        latest.save(update_fields=["revoked_at"])


def record_revocation(caller: Caller, token: Token, **detail: Any) -> None:
    """All but saving the token."""
    before = _state(token)
    token.revoked_at = timezone.now()
    rights.note_revocation(str(token.id))
    detail |= {"before": before, "after": _state(token)}
    audit.record(caller, "token.revoke", namespaces=[token.home.address], lasting=True, **detail)
    endings.note(token.tenant_id, endings.Kind.ACCESS_ENDED, token.id)


def save_recorded(caller: Caller, changed: Sequence[Token], revoked: Sequence[Token]) -> None:
    """Saves many tokens at once. One that was revoked meanwhile stays so."""
    Token.objects.bulk_create(
        changed, batch_size=2000, update_conflicts=True, unique_fields=["id", "tenant"], update_fields=SETTINGS
    )
    unrevoked = Token.objects.filter(tenant=caller.tenant_id, id__in=[token.id for token in revoked], revoked_at=None)
    unrevoked.update(revoked_at=timezone.now())


def wider_settings(token: Token, other: Token) -> list[str]:
    """Those by which the other may do something that the token may not."""
    wider = {
        "user": token.user not in ("", other.user),
        "project": token.project not in ("", other.project),
        "require_user": token.require_user and not other.require_user,
        "inherit": other.inherit and not token.inherit,
        "cross_scope": other.cross_scope and not token.cross_scope,
        "read_only": token.read_only and not other.read_only,
        "expires_at": token.expires_at and (other.expires_at is None or other.expires_at > token.expires_at),
    }
    return [name for name in SETTINGS if wider[name]]


def add_token(caller: Caller, token: Token, **detail: Any) -> str:
    """A step of an action that has already checked the caller. Returns the secret."""
    secret = _new_secret()
    token.digest = token_digest(secret)
    token.save(force_insert=True)
    audit.record_change(caller, "token.create", token.home.address, None, _state(token), **detail)
    return secret


def delete_with_home(caller: Caller, node: Node, **kwargs: Any) -> None:
    """Receives `home_deleting`. The rows go last, with the node's, so that they can be revoked until then."""
    for token in overseen_tokens(caller).filter(home=node):
        audit.record_change(caller, "token.delete", node.address, _state(token), None)


def overseen_tokens(caller: Caller) -> QuerySet[Token]:
    return Token.objects.filter(overseen(caller, "home"), tenant=caller.tenant_id).select_related("home")


def _locked(tokens: QuerySet[Token]) -> QuerySet[Token]:
    """The turn does not keep a revocation away, and one waits for this lock. So nothing slow may follow it."""
    return tokens.select_for_update(no_key=True, of=["self"])


def _token(caller: Caller, token_id: UUID, *, lock: bool = False) -> Token:
    tokens = overseen_tokens(caller).filter(id=token_id)
    return first_or(_locked(tokens) if lock else tokens, NotFound(no_such(caller, "token"), token=token_id))


def _changeable(caller: Caller, token_id: UUID) -> Token:
    token = _token(caller, token_id, lock=True)
    if token.revoked_at:
        raise Conflict("The token is revoked. Create a new one.")
    if token.person_id:
        raise Conflict("A person connected a client with this token. It can be revoked, but not changed or rotated.")
    _require_may_issue(caller, token)
    return token


def _require_may_issue(caller: Caller, token: Token) -> None:
    if caller.is_lead and token.role not in (Role.AGENT, Role.LEAD):
        raise Forbidden(f"a lead may not issue a token with the role {token.role}")
    if caller.is_lead and token.role == Role.AGENT and token.cross_scope:
        raise Forbidden("an agent token with cross_scope reads beyond a lead's subtree")


def _live_namesake(caller: Caller, token: Token) -> Token | None:
    live = overseen_tokens(caller).filter(Q(expires_at=None) | Q(expires_at__gt=timezone.now()), revoked_at=None)
    return live.filter(home=token.home, name=token.name).exclude(id=token.id).first()


def check_settings(token: Token) -> None:
    if token.role == Role.AGENT:
        if token.home.kind != WORKSPACE:
            raise Invalid.field("home", "An agent token's home is a workspace.")
        return
    kind, home = (TEAM, "a team") if token.role == Role.LEAD else (ORG, "the organization")
    if token.home.kind != kind:
        raise Invalid.field("home", f"The home of a token with the role {token.role} is {home}.")
    for setting in ("user", "project", "require_user", "read_only"):
        if getattr(token, setting):
            raise Invalid.field(setting, "Only an agent token takes this.")
    if not token.cross_scope:
        raise Invalid.field("cross_scope", f"The role {token.role} always has this right.")


def _new_secret() -> str:
    return f"sgm_{secrets.token_hex(24)}"


def _state(token: Token) -> dict[str, Any]:
    state = {
        name: getattr(token, name) for name in ("id", "name", "role", *SETTINGS, "revoked_at", "old_secret_expires_at")
    }
    if token.person_id:
        state |= {"person_id": token.person_id, "shares": token.shares}
    return state | {"home": token.home.address, "user": token.user and audit.user_digest(token.tenant_id, token.user)}
