"""What of a request reaches the toolkit."""

from urllib.parse import urlencode

from django.core.exceptions import BadRequest, SuspiciousOperation
from django.http import HttpRequest, QueryDict
from oauth2_provider.oauth2_backends import OAuthLibCore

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


def check_request(request: HttpRequest, content_type: str = FORM) -> None:
    """Refuses what the toolkit or PostgreSQL would fail on."""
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


def _known(parameters: QueryDict) -> list[tuple[str, str]]:
    """RFC 6749 reads an empty parameter as none."""
    return [(name, value) for name in sorted(KNOWN) for value in parameters.getlist(name) if value]


class Backend(OAuthLibCore):
    def _get_escaped_full_path(self, request: HttpRequest) -> str:
        return f"{request.path}?{urlencode(_known(request.GET))}"

    def extract_body(self, request: HttpRequest) -> list[tuple[str, str]]:
        return _known(request.POST)

    def extract_headers(self, request: HttpRequest) -> dict[str, str]:
        # The ASGI scope is among them, and oauthlib would fail on any byte in it that is not UTF-8.
        return {name: value for name, value in super().extract_headers(request).items() if isinstance(value, str)}
