"""Keeps queries and users' names out of URLs, and so out of proxies' logs, while links and the back button work."""

import json
import secrets
from typing import Any

from cryptography.fernet import InvalidToken, MultiFernet
from django.http import HttpRequest
from django.utils.http import urlencode

from orgtree.digests import cipher
from orgtree.errors import Invalid

_SIGN_IN = "sgm.sign_in"
PRIVATE = ("query", "user")
SECRET_PREFIX = "sgm_"  # noqa: S105 - a token, or a part of one, may be pasted into any filter


def to_query_string(request: HttpRequest, values: dict[str, str]) -> str:
    private = {name: value for name, value in values.items() if name in PRIVATE or SECRET_PREFIX in value.lower()}
    plain = {name: value for name, value in values.items() if name not in private}
    if private:
        plain["encrypted"] = _cipher(request).encrypt(json.dumps(private, ensure_ascii=False).encode()).decode()
    return urlencode(plain)


def from_query_string(request: HttpRequest) -> dict[str, str]:
    values = {name: str(value) for name, value in request.GET.items()}
    if "encrypted" not in values:
        return values
    try:
        return values | json.loads(_cipher(request).decrypt(values["encrypted"].encode()))
    except InvalidToken:
        raise Invalid("This search belongs to another sign-in. Please type it again.") from None


def name_sign_in(request: HttpRequest, **kwargs: Any) -> None:
    """Receives `user_logged_in`. The session's own key would not do: Django replaces it after a key rotation."""
    request.session[_SIGN_IN] = secrets.token_hex(16)


def _cipher(request: HttpRequest) -> MultiFernet:
    return cipher("sealed filters", str(request.session.get(_SIGN_IN, request.session.session_key)).encode())
