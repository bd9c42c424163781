"""What a client may say of itself, whichever way it registers, and how long it is kept."""

import re
from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from oauth2_provider.models import Application

from orgtree.digests import keyed_digest
from orgtree.errors import Invalid
from orgtree.retired_keys import possible_digests
from sgm_site.oauth.models import Connection

MAX_NAME = 200
MAX_REDIRECT_URIS = 10
MAX_UNUSED = 5000
UNUSED_LIFE = timedelta(days=30)
LOOPBACK = ("127.0.0.1", "::1", "localhost")
EDITORS = ("cursor", "vscode", "vscode-insiders")  # their schemes lack the dot that RFC 8252 asks for
KEPT = ("client_name", "redirect_uris", "grant_types", "token_endpoint_auth_method")
# RFC 3986's characters without "#" and "@", so that a browser finds the same host in it as the consent page shows.
_URI = re.compile(r"[\w.~:/?\[\]!$&'()*+,;=%-]{1,500}", re.ASCII)
_WITH_HOST_OR_PATH = re.compile(r"[^:]+:(//[^/?]|/(?!/))")


class InvalidMetadata(Invalid):
    code = "invalid_client_metadata"


class InvalidRedirect(Invalid):
    code = "invalid_redirect_uri"


def checked_metadata(metadata: Any, methods: Sequence[str]) -> dict[str, Any]:
    """The metadata as the toolkit should take it. `methods` are the ways in which this client may authenticate."""
    if not isinstance(metadata, dict):
        raise InvalidMetadata("Send a JSON object.")
    given = {name: value for name, value in metadata.items() if value is not None}
    name, uris = given.get("client_name", ""), given.get("redirect_uris")
    if not isinstance(name, str) or len(name) > MAX_NAME or not name.isprintable():
        raise InvalidMetadata(f"client_name: Give at most {MAX_NAME} printable characters.")
    grants = given.get("grant_types", ["authorization_code"])
    if not isinstance(grants, list) or "authorization_code" not in grants:
        raise InvalidMetadata("grant_types: The only grants are authorization_code and refresh_token.")
    if "token_endpoint_auth_method" in given:
        others = given.get("token_endpoint_auth_methods_supported")
        known = [given["token_endpoint_auth_method"], *(others if isinstance(others, list) else ())]
        if not (usable := [method for method in known if method in methods]):
            raise InvalidMetadata(f"token_endpoint_auth_method: Use one of {', '.join(methods)}.")
        given["token_endpoint_auth_method"] = usable[0]
    if not isinstance(uris, list) or not 0 < len(uris) <= MAX_REDIRECT_URIS or not all(map(may_redirect_to, uris)):
        raise InvalidRedirect(
            f"redirect_uris: Give 1 to {MAX_REDIRECT_URIS}, each with https, on a loopback address, "
            "or with a scheme such as com.example.app."
        )
    # A client lists every grant that it knows, and the toolkit would refuse it for those that it will not use here.
    return given | {"grant_types": ["authorization_code"]}


def may_redirect_to(uri: Any) -> bool:
    if not isinstance(uri, str) or not _URI.fullmatch(uri):
        return False
    try:
        parts = urlsplit(uri)
        if parts.port == 0:
            return False
    except ValueError:
        return False
    if parts.scheme == "http":
        return parts.hostname in LOOPBACK
    if parts.scheme == "https":
        return bool(parts.hostname)
    return ("." in parts.scheme or parts.scheme in EDITORS) and bool(_WITH_HOST_OR_PATH.match(uri))


def allowed_schemes(client: Application) -> list[str]:
    return [urlsplit(uri).scheme for uri in client.redirect_uris.split() if may_redirect_to(uri)]


def is_secret(secret: str, stored_digest: str) -> bool:
    possible = possible_digests("client secret", secret.encode())
    return any(constant_time_compare(digest, stored_digest) for digest in possible)


def digest_secret(instance: Application, **kwargs: Any) -> None:
    """Receives `pre_save`. The secret is random, so a password hash would only let strangers spend the processor."""
    if instance.hash_client_secret:
        instance.client_secret = keyed_digest("client secret", instance.client_secret.encode())
        instance.hash_client_secret = False


def forget_surplus() -> None:
    """Dropping the oldest, where refusing the newest would let one stranger close registration to everyone."""
    _unused().filter(pk__in=_unused().order_by("-updated").values("pk")[MAX_UNUSED:]).delete()


def forget_unused() -> None:
    _unused().filter(updated__lt=timezone.now() - UNUSED_LIFE).delete()
    forget_surplus()


def _unused() -> QuerySet[Application]:
    return Application.objects.filter(~Exists(Connection.objects.filter(client=OuterRef("pk"))))
