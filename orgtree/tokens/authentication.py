"""From a token and the context headers to a caller."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from uuid import UUID

from django.conf import settings
from django.utils import timezone
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from orgtree.acting import audit
from orgtree.acting.tenancy import tenant_transaction
from orgtree.addresses import MAX_NAME
from orgtree.callers import Actor, Caller
from orgtree.digests import keyed_digest
from orgtree.errors import Forbidden, Invalid, NotFound, Unauthenticated
from orgtree.models import Role, Token
from orgtree.models.tenant_settings import TenantSettings
from orgtree.retired_keys import possible_digests
from orgtree.storage.tokens import TokenRow, token_by_digest, token_by_id
from orgtree.tokens import rate_limit

LAST_USE_PRECISION = timedelta(minutes=1)
_CREDENTIAL = re.compile(r"(?i:bearer|token) +(sgm_[A-Za-z0-9_-]{1,100}) *")


def token_digest(secret: str) -> str:
    return keyed_digest("token", secret.encode())


def authenticate(authorization: str, about: Sequence[UUID] = ()) -> Caller:
    """A denial names the memories that the request is `about`."""
    return _admit(partial(find_token, authorization), about)


def find_token(authorization: str) -> TokenRow | None:
    """The one look-up that comes before any tenant is known."""
    credential = _CREDENTIAL.fullmatch(authorization)
    return token_by_digest(possible_digests("token", credential[1].encode())) if credential else None


def authenticate_connection(tenant_id: int, token_id: UUID) -> Caller:
    """For a client that has proved by other means that it holds this token."""
    return _admit(partial(token_by_id, tenant_id, token_id))


def _admit(look_up: Callable[[], TokenRow | None], about: Sequence[UUID] = ()) -> Caller:
    if (token := look_up()) is None:
        raise Unauthenticated
    caller = _caller(token, partial(_admit_again, look_up))
    rate_limit.count(caller.actor.id, settings.SGM_RATE_LIMIT)  # first, so that a dead token cannot flood the trail
    if token.stopped_because:
        audit.record_denial(caller, "authenticate", Forbidden(token.stopped_because, memory_ids=about))
        raise Unauthenticated
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > LAST_USE_PRECISION:
        tokens = Token.objects.filter(tenant=caller.tenant_id)
        # No request waits for whoever is changing its token: it may be a revocation.
        unless_locked = tokens.filter(id=caller.actor.id).select_for_update(no_key=True, skip_locked=True)
        with tenant_transaction(caller.tenant_id):
            tokens.filter(id__in=unless_locked.values("id")).update(last_used_at=now)
    return caller


def _admit_again(look_up: Callable[[], TokenRow | None]) -> Caller:
    token = look_up()
    if token is None or token.stopped_because:
        why = token.stopped_because if token else "the token was rotated or deleted"
        raise Unauthenticated().recorded_as(f"{why}, since the request began")
    return _caller(token)


def caller_of_token(overseer: Caller, token_id: UUID) -> Caller:
    """A token of the overseer's tenant, as it would call now. This does not count as a use of it."""
    overseer.require_oversight()
    token = token_by_id(overseer.tenant_id, token_id)
    if token is None:
        raise NotFound("no such token in this tenant", token=token_id)
    if token.stopped_because:
        raise Forbidden(token.stopped_because, token=token_id)
    return _caller(token)


def _caller(token: TokenRow, rebuild: Callable[[], Caller] | None = None) -> Caller:
    return Caller(
        tenant_id=token.tenant_id,
        organization=token.organization,
        actor=Actor("token", str(token.id), token.name),
        role=token.role,
        home_id=token.home_id,
        lineage=tuple(token.lineage),
        grants=dict(token.grants) if token.role == Role.AGENT else {},  # "write" comes last, so it wins over "read"
        user=token.user,
        project=token.project,
        require_user=token.require_user,
        inherit=token.inherit,
        cross_scope=token.cross_scope,
        read_only=token.read_only,
        person=token.person or "",
        shares=token.shares,
        subtree=frozenset(token.subtree or ()),
        settings=TenantSettings.of(token),
        rights_version=token.rights_version,
        rebuild=rebuild,
    )


def with_context_headers(caller: Caller, headers: Mapping[str, str], about: Sequence[UUID] = ()) -> Caller:
    user, project, repository = (_header(headers, name) for name in ("SGM-User", "SGM-Project", "SGM-Repository"))
    if project and repository and project != repository:
        raise Invalid.field("SGM-Repository", "SGM-Project names another project. Send only one of the two.")
    return with_context(caller, user, repository or project, about, in_repository=bool(repository))


def with_context(
    caller: Caller, user: str, project: str, about: Sequence[UUID] = (), *, in_repository: bool = False
) -> Caller:
    for level, named, pin in (("user", user, caller.user), ("project", project, caller.project)):
        if named and pin and named != pin:
            denial = Forbidden(f"the token is pinned to another {level} than the header names", memory_ids=about)
            audit.record_denial(caller, "authenticate", denial)
            raise denial
    pinned = replace(caller, user=user, has_user_header=True) if user else caller
    return replace(pinned, default_project=project, in_repository=in_repository)


def _header(headers: Mapping[str, str], name: str) -> str:
    if name not in headers:
        return ""
    try:
        value = headers[name].encode("latin-1").decode().strip(" \t")  # servers hand headers over as Latin-1
    except UnicodeError:
        raise Invalid.field(name, "Send this header as UTF-8.") from None
    if not value.strip() or len(value) > MAX_NAME or "\0" in value:
        raise Invalid.field(name, f"Give a name of 1 to {MAX_NAME} characters, or leave the header out.")
    return value


class BearerAuthentication(BaseAuthentication):
    """Raises for a request without a good token, so no view runs for a stranger."""

    def authenticate(self, request: Request) -> tuple[None, Caller]:
        headers, in_url = request.headers, request.resolver_match.kwargs if request.resolver_match else {}
        about = []
        with suppress(KeyError, ValueError):
            about.append(UUID(in_url["memory_id"]))
        return None, with_context_headers(authenticate(headers.get("Authorization", ""), about), headers, about)
