"""What of a request reaches the toolkit, and the one resource that it may name: this server's /mcp."""

from urllib.parse import urlencode

from django.conf import settings
from django.core.exceptions import BadRequest, SuspiciousOperation
from django.http import HttpRequest, QueryDict
from oauth2_provider.oauth2_backends import OAuthLibCore
from oauth2_provider.oauth2_validators import validate_resource_as_url_prefix

from orgtree.errors import Invalid, TooLarge

MAX_BYTES = 16 * 1024
FORM = "application/x-www-form-urlencoded"
# oauthlib turns every parameter into an attribute of its request, where the toolkit also keeps its own state.
KNOWN = {
    *("client_id", "client_secret", "redirect_uri", "resource", "scope"),
    *("response_type", "state", "code_challenge", "code_challenge_method"),
    *("grant_type", "code", "code_verifier", "refresh_token"),
    *("token", "token_type_hint"),
}


class InvalidTarget(Invalid):
    code = "invalid_target"


def screen_request(request: HttpRequest, content_type: str = FORM) -> None:
    """Refuses what the toolkit or PostgreSQL would fail on, and takes unknown parameters out of the URL."""
    if max(int(request.META.get("CONTENT_LENGTH") or 0), len(request.META.get("QUERY_STRING", ""))) > MAX_BYTES:
        raise TooLarge(f"The request is over {MAX_BYTES // 1024} KB.")
    if request.method == "POST" and request.content_type != content_type:
        raise Invalid(f"Send the body as {content_type}.")
    if (request.encoding or "utf-8").lower() != "utf-8":
        raise Invalid("Send the request as UTF-8.")
    try:
        values = [value for _, value in _known(request.GET) + _known(request.POST)]
    except (BadRequest, SuspiciousOperation):
        raise Invalid("The request has too many parameters.") from None
    if not all(map(str.isprintable, values)) or not request.headers.get("Authorization", "").isascii():
        raise Invalid("The request has a character that is not allowed.")
    request.META["QUERY_STRING"] = urlencode(_known(request.GET))


def _known(parameters: QueryDict) -> list[tuple[str, str]]:
    """RFC 6749 reads an empty parameter as none."""
    return [(name, value) for name, values in parameters.lists() if name in KNOWN for value in values if value]


class Backend(OAuthLibCore):
    def extract_body(self, request: HttpRequest) -> list[tuple[str, str]]:
        return _known(request.POST)

    def extract_headers(self, request: HttpRequest) -> dict[str, str]:
        # The ASGI scope is among them, and oauthlib would fail on any byte in it that is not UTF-8.
        return {name: value for name, value in super().extract_headers(request).items() if isinstance(value, str)}


def public_origin(scheme: str, host: str) -> str:
    """`host` is one of the allowed ones, since every request is checked for that first."""
    return settings.SGM_PUBLIC_URL or f"{scheme}://{host}"


def origin_of(request: HttpRequest) -> str:
    return public_origin(request.scheme or "http", request.get_host())


def mcp_url(origin: str) -> str:
    return f"{origin}/mcp"


def resources_named(parameters: QueryDict, origin: str) -> list[str]:
    """Older clients name none, and get the only one."""
    resources = list(filter(None, parameters.getlist("resource"))) or [mcp_url(origin)]
    if not is_for_mcp(resources, origin):
        raise InvalidTarget(f"The only resource is {mcp_url(origin)}.")
    return resources


def is_for_mcp(resources: list[str], origin: str) -> bool:
    """To the toolkit, no resource means any, and a URL covers all below it. Here they must name /mcp itself."""
    ours = mcp_url(origin)
    try:
        return bool(resources) and all(
            validate_resource_as_url_prefix(ours, [named]) and validate_resource_as_url_prefix(named, [ours])
            for named in resources
        )
    except ValueError:
        return False
