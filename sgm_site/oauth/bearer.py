"""From the Authorization header of a request, to a caller, for the doors that take OAuth's tokens too."""

import re
from dataclasses import replace
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet, Subquery
from django.db.models.functions import Now
from django.urls import reverse
from oauth2_provider.models import AccessToken
from oauth2_provider.www_authenticate import build_bearer_challenge
from rest_framework.request import Request
from starlette.datastructures import Headers

from orgtree.callers import Caller
from orgtree.errors import Unauthenticated
from orgtree.sign_in.identities import overdue
from orgtree.storage.tokens import token_by_id
from orgtree.tokens.authentication import (
    BearerAuthentication,
    authenticate,
    authenticate_connection,
    find_token,
    with_context_headers,
)
from sgm_site.oauth.connections import checksum
from sgm_site.oauth.models import Connection
from sgm_site.oauth.parameters import is_for_mcp, origin_of, public_origin
from sgm_site.oauth.settings import ACCESS_PREFIX, SHARE, WRITE

# No static token has this prefix, so the form alone says where to look.
_CREDENTIAL = re.compile(rf"(?i:bearer) +({ACCESS_PREFIX}[0-9a-f]{{48}}) *")
_FAMILY = "refresh_token__token_family"


def identify(scheme: str, headers: Headers) -> Caller:
    """For /mcp. Takes static tokens too. A refusal says where a client can find out how to get a token."""
    authorization, origin = headers.get("authorization", ""), public_origin(scheme, headers["host"])
    try:
        credential = _CREDENTIAL.fullmatch(authorization)
        return _caller(credential[1], origin) if credential else authenticate(authorization)
    except Unauthenticated as refusal:
        metadata = origin + reverse("oauth2_provider:mcp-metadata")
        refusal.headers["WWW-Authenticate"] = build_bearer_challenge(None, resource_metadata_url=metadata)
        raise


class RestAuthentication(BearerAuthentication):
    """A connected client's hooks ask for context. Every other route takes static tokens only."""

    def authenticate(self, request: Request) -> tuple[None, Caller]:
        credential = _CREDENTIAL.fullmatch(request.headers.get("Authorization", ""))
        if credential and request.path_info.removesuffix("/") == "/api/v1/context":
            return None, with_context_headers(_caller(credential[1], origin_of(request)), request.headers)
        return super().authenticate(request)


def tenant_of_bearer(authorization: str) -> int | None:
    """Whose token it is, if it still works. This admits nobody."""
    if credential := _CREDENTIAL.fullmatch(authorization):
        tenant_id, token_id, *_ = next(iter(_access_tokens(credential[1])), (None, None))
        token = token_by_id(tenant_id, token_id) if tenant_id and token_id else None
    else:
        token = find_token(authorization)
    return token.tenant_id if token and not token.stopped_because else None


def _access_tokens(secret: str) -> QuerySet[Any]:
    connection = Connection.objects.filter(pk=OuterRef(_FAMILY))
    return (
        AccessToken.objects.filter(token_checksum=checksum(secret), expires__gt=Now())
        .filter(~Exists(overdue().filter(person=OuterRef("user"))))
        .annotate(tenant=Subquery(connection.values("tenant")), granted=Subquery(connection.values("scope")))
        .values_list("tenant", _FAMILY, "granted", "scope", "resource")
    )


def _caller(secret: str, origin: str) -> Caller:
    """One round trip more than a static token takes."""
    for tenant_id, token_id, granted, scope, resources in _access_tokens(secret):
        if tenant_id and is_for_mcp(resources, origin):
            return _narrowed(authenticate_connection(tenant_id, token_id), granted.split(), scope.split())
    raise Unauthenticated


def _narrowed(caller: Caller, granted: list[str], kept: list[str]) -> Caller:
    """A refresh may give scopes up. A client that never named `share` may still share, if its person chose that."""
    if SHARE in kept:
        return caller
    if WRITE not in kept:
        return replace(caller, read_only=True, shares=False)
    return replace(caller, shares=False) if SHARE in granted else caller
