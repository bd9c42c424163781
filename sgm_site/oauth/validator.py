"""The toolkit's hooks. Each adds one of SGM's conditions to the toolkit's own."""

import re
from base64 import b64decode
from functools import partial
from typing import Any
from urllib.parse import unquote_plus

from django.db import transaction
from oauth2_provider.models import Application, RefreshToken
from oauth2_provider.oauth2_validators import OAuth2Validator
from oauth2_provider.settings import oauth2_settings
from oauthlib.common import Request

from orgtree.acting import endings
from orgtree.tokens import rate_limit
from sgm_site.oauth import clients, connections

REFRESHES_A_MINUTE = 60  # of one connection; each leaves a row behind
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

    def save_authorization_code(self, client_id: str, code: dict[str, str], request: Request) -> None:
        super().save_authorization_code(client_id, code, request)
        connections.begin(request.agent_token, request.client, code["code"])

    def validate_code(self, client_id: str, code: str, client: Application, request: Request) -> bool:
        request.connection = connection = connections.lock_by_code(code)
        if connection is None or connection.client_id != client.pk:
            return False
        if connections.can_refresh(connection):  # whoever used it first may have stolen it
            transaction.on_commit(partial(connections.end, connection, "a code was used twice"))
            return False
        return connections.is_live(connection) and super().validate_code(client_id, code, client, request)

    def validate_refresh_token(self, refresh_token: str, client: Application, request: Request) -> bool:
        request.connection = connection = connections.lock_by_token(refresh_token)
        if connection is None:
            return False
        if super().validate_refresh_token(refresh_token, client, request):
            rate_limit.count(f"refresh:{connection.pk}", REFRESHES_A_MINUTE)
            return connections.is_live(connection)
        if not connections.can_refresh(connection):  # the toolkit has ended the family
            transaction.on_commit(partial(connections.end, connection, "a refresh token was used twice"))
        return False

    def save_bearer_token(self, token: dict[str, Any], request: Request) -> None:
        super().save_bearer_token(token, request)
        issued = RefreshToken.objects.filter(token_checksum=connections.checksum(token["refresh_token"]))
        issued.update(token_family=request.connection.token_id)
        # A restore would bring back the code or refresh token that this one replaces.
        endings.note(request.connection.tenant_id, endings.Kind.ACCESS_NARROWED, request.connection.token_id)

    def revoke_token(self, token: str, token_type_hint: str | None, request: Request) -> None:
        if connection := connections.lock_by_token(token):
            super().revoke_token(token, token_type_hint, request)
            if not connections.can_refresh(connection):
                transaction.on_commit(partial(connections.end, connection))


def _basic_credentials(request: Request) -> tuple[str, str]:
    """A client's id and secret, as RFC 6749 encodes them in section 2.3.1; or blanks."""
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    try:
        client_id, secret = map(unquote_plus, b64decode(encoded).decode().split(":", 1))
    except ValueError:
        return "", ""
    return (client_id, secret) if scheme == "Basic" else ("", "")
