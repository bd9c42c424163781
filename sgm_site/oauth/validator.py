"""The toolkit's hooks. Most add one of SGM's conditions to the toolkit's own."""

import re
from base64 import b64decode
from datetime import timedelta
from functools import partial
from typing import Any
from urllib.parse import unquote_plus

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from oauth2_provider.models import Application, RefreshToken
from oauth2_provider.oauth2_validators import OAuth2Validator
from oauth2_provider.settings import oauth2_settings
from oauthlib.common import Request

from orgtree.acting import endings
from orgtree.tokens import rate_limit
from sgm_site.oauth import clients, connections

REFRESHES_A_MINUTE = 60  # of one connection; each leaves a row behind
OVERLAP = timedelta(days=7)  # how long a refresh token works after its first use, the time of which is in `revoked`
_CLIENT_ID = re.compile(r"[!-~]{1,255}")


class Validator(OAuth2Validator):
    """The token and revocation endpoints call it inside a transaction."""

    def validate_client_id(self, client_id: str | None, request: Request) -> bool:
        return bool(_CLIENT_ID.fullmatch(client_id or "")) and super().validate_client_id(client_id, request)

    def authenticate_client(self, request: Request) -> bool:
        """The toolkit's own knows only password hashes, and a stored secret is a keyed digest."""
        return any(
            self.validate_client_id(client_id, request) and clients.is_secret(secret, request.client.client_secret)
            for client_id, secret in (_basic_credentials(request), (request.client_id, request.client_secret or ""))
        )

    def validate_redirect_uri(self, client_id: str, redirect_uri: str, request: Request) -> bool:
        return clients.may_redirect_to(redirect_uri) and super().validate_redirect_uri(client_id, redirect_uri, request)

    def validate_grant_type(self, client_id: str, grant_type: str, client: Application, request: Request) -> bool:
        is_offered = grant_type in oauth2_settings.OAUTH2_GRANT_TYPES_SUPPORTED
        return is_offered and super().validate_grant_type(client_id, grant_type, client, request)

    def validate_scopes(self, client_id: str, scopes: list[str], client: Application, request: Request) -> bool:
        """Clients ask by habit for such as `openid` or `offline_access`."""
        request.scopes = [scope for scope in oauth2_settings.SCOPES if scope in scopes] or list(oauth2_settings.SCOPES)
        return True

    def save_authorization_code(self, client_id: str, code: dict[str, str], request: Request) -> None:
        super().save_authorization_code(client_id, code, request)
        connections.begin(request.agent_token, request.client, code["code"], request.scopes)

    def validate_code(self, client_id: str, code: str, client: Application, request: Request) -> bool:
        request.connection = connection = connections.lock_by_code(code)
        if connection is None or connection.client_id != client.pk:
            return False
        if connections.can_refresh(connection):  # whoever used it first may have stolen it
            transaction.on_commit(partial(connections.end, connection, "a code was used twice"))
            return False
        return super().validate_code(client_id, code, client, request) and connections.may_get_tokens(connection)

    def validate_refresh_token(self, refresh_token: str, client: Application, request: Request) -> bool:
        """The toolkit's own would end this token and its access token, which other processes of the client hold too."""
        request.connection = connection = connections.lock_by_token(refresh_token)
        stored = _refresh_tokens(refresh_token).select_related("access_token").first()
        if connection is None or stored is None or connection.client_id != client.pk:
            return False
        now, access = timezone.now(), stored.access_token
        if stored.revoked and stored.revoked + OVERLAP <= now:  # whoever used it first may have stolen it
            transaction.on_commit(partial(connections.end, connection, "an outdated refresh token was used"))
            return False
        if access is None or (now - access.expires).total_seconds() >= oauth2_settings.REFRESH_TOKEN_EXPIRE_SECONDS:
            return False
        rate_limit.count(f"refresh:{connection.pk}", REFRESHES_A_MINUTE)
        request.user, request.resource, request.granted = stored.user, stored.resource, access.scope.split()
        request.scope = " ".join(scope for scope in request.granted if scope in (request.scope or "").split())
        return connections.may_get_tokens(connection)

    def get_original_scopes(self, refresh_token: str, request: Request) -> list[str]:
        return request.granted

    def save_bearer_token(self, token: dict[str, Any], request: Request) -> None:
        super().save_bearer_token(token, request)
        _refresh_tokens(token["refresh_token"]).update(token_family=request.connection.token_id)
        if request.grant_type == "refresh_token":
            _refresh_tokens(request.refresh_token).filter(revoked=None).update(revoked=timezone.now())
            connections.forget_surplus(request.connection)
        # A restore would bring back the code or refresh token that this one replaces.
        endings.note(request.connection.tenant_id, endings.Kind.ACCESS_NARROWED, request.connection.token_id)

    def revoke_token(self, token: str, token_type_hint: str | None, request: Request) -> None:
        connection = connections.lock_by_token(token)
        if connection and connection.client_id == request.client.pk:
            transaction.on_commit(partial(connections.end, connection))


def _refresh_tokens(secret: str) -> QuerySet[RefreshToken]:
    return RefreshToken.objects.filter(token_checksum=connections.checksum(secret))


def _basic_credentials(request: Request) -> tuple[str, str]:
    """A client's id and secret, as RFC 6749 encodes them in section 2.3.1; or blanks."""
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    try:
        client_id, secret = map(unquote_plus, b64decode(encoded).decode().split(":", 1))
    except ValueError:
        return "", ""
    return (client_id, secret) if scheme == "Basic" else ("", "")
