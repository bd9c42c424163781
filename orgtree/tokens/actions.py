import secrets
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from orgtree.core import audit
from orgtree.core.addresses import ORG, WORKSPACE
from orgtree.core.callers import Caller
from orgtree.core.errors import Conflict, Invalid, NotFound
from orgtree.core.guards import changing, first_page, inspecting, named_node, require_same
from orgtree.core.models import Node, Role
from orgtree.tokens.authentication import token_digest
from orgtree.tokens.models import Token

SETTINGS = ("user", "project", "require_user", "inherit", "cross_scope", "read_only", "expires_at")
TENANTS_OWN = "control"  # the name of the control token that `sgm tenant` issues


def list_tokens(caller: Caller, after: UUID | None = None) -> tuple[list[Token], bool]:
    """Those that are not revoked."""
    with inspecting(caller, "token.list"):
        tokens = _tokens(caller).filter(revoked_at=None).order_by("id")
        return first_page(tokens.filter(id__gt=after) if after else tokens)


def read_token(caller: Caller, token_id: UUID) -> Token:
    with inspecting(caller, "token.read"):
        return _token(caller, token_id)


def create_token(
    caller: Caller, name: str, role: str = Role.AGENT, home: str = "", **settings: Any
) -> tuple[Token, str | None]:
    """The token and its secret, which is not kept. No secret means that the same token was there already."""
    with changing(caller, "token.create"):
        node = named_node(caller, home or caller.root)
        settings.setdefault("cross_scope", role != Role.AGENT)
        token = Token(tenant_id=caller.tenant_id, name=name, role=role, home=node, **settings)
        _check(token)
        _check_future(token.expires_at)
        if existing := _live_namesake(caller, token):
            wanted = {setting: getattr(token, setting) for setting in ("role", *SETTINGS)}
            require_same(existing, f"A token of that name in {node.address}", **wanted)
            return existing, None
        secret = _new_secret(token)
        token.save(force_insert=True)
        audit.record_change(caller, "token.create", node.address, None, _state(token))
        return token, secret


def change_token(caller: Caller, token_id: UUID, **changes: Any) -> Token:
    """Changes the name or any of SETTINGS."""
    with changing(caller, "token.change"):
        token = _unrevoked(caller, token_id)
        before = _state(token)
        for name, value in changes.items():
            setattr(token, name, value)
        _check(token)
        if _live_namesake(caller, token):
            raise Conflict.field("name", f"Another live token in {token.home.address} has this name.")
        token.save(update_fields=list(changes))
        if _state(token) != before:
            audit.record_change(caller, "token.change", token.home.address, before, _state(token))
        return token


def rotate_token(caller: Caller, token_id: UUID, grace_seconds: int = 0) -> tuple[Token, str]:
    """Gives the token a new secret. The old one lasts for the grace period, and any before it ends now. The id, and so
    the token's authorship, stays."""
    with changing(caller, "token.rotate"):
        token = _unrevoked(caller, token_id)
        before = _state(token)
        token.old_digest = token.digest if grace_seconds else ""
        token.old_secret_expires_at = timezone.now() + timedelta(seconds=grace_seconds) if grace_seconds else None
        secret = _new_secret(token)
        token.save(update_fields=["digest", "old_digest", "old_secret_expires_at"])
        audit.record_change(caller, "token.rotate", token.home.address, before, _state(token))
        return token, secret


def revoke_token(caller: Caller, token_id: UUID) -> None:
    with changing(caller, "token.revoke"):
        token = _token(caller, token_id)
        if token.revoked_at is None:
            before = _state(token)
            token.revoked_at = timezone.now()
            token.save(update_fields=["revoked_at"])
            audit.record_change(caller, "token.revoke", token.home.address, before, _state(token))


def delete_with_home(caller: Caller, node: Node, **kwargs: Any) -> None:
    """Receives `home_deleting`."""
    for token in Token.objects.filter(tenant=caller.tenant_id, home=node):
        audit.record_change(caller, "token.delete", node.address, _state(token), None)
        token.delete()


def _tokens(caller: Caller) -> QuerySet[Token]:
    return Token.objects.filter(tenant=caller.tenant_id).select_related("home")


def _token(caller: Caller, token_id: UUID) -> Token:
    token = _tokens(caller).filter(id=token_id).first()
    if token is None:
        raise NotFound("no such token in this tenant", token=token_id)
    return token


def _unrevoked(caller: Caller, token_id: UUID) -> Token:
    token = _token(caller, token_id)
    if token.revoked_at:
        raise Conflict("The token is revoked. Create a new one.")
    return token


def _live_namesake(caller: Caller, token: Token) -> Token | None:
    live = _tokens(caller).filter(Q(expires_at=None) | Q(expires_at__gt=timezone.now()), revoked_at=None)
    return live.filter(home=token.home, name=token.name).exclude(id=token.id).first()


def _check(token: Token) -> None:
    if token.role == Role.AGENT:
        if token.home.kind != WORKSPACE:
            raise Invalid.field("home", "An agent token's home is a workspace.")
        return
    if token.home.kind != ORG:
        raise Invalid.field("home", f"The home of a token with the role {token.role} is the organization.")
    for setting in ("user", "project", "require_user", "read_only"):
        if getattr(token, setting):
            raise Invalid.field(setting, "Only an agent token takes this.")
    if not token.cross_scope:
        raise Invalid.field("cross_scope", f"The role {token.role} always has this right.")


def _check_future(expires_at: datetime | None) -> None:
    if expires_at and expires_at <= timezone.now():
        raise Invalid.field("expires_at", "Give a time in the future.")


def _new_secret(token: Token) -> str:
    secret = f"sgm_{secrets.token_hex(24)}"
    token.digest = token_digest(secret)
    return secret


def _state(token: Token) -> dict[str, Any]:
    state = {
        name: getattr(token, name) for name in ("id", "name", "role", *SETTINGS, "revoked_at", "old_secret_expires_at")
    }
    return state | {"home": token.home.address, "user": token.user and audit.user_digest(token.tenant_id, token.user)}
