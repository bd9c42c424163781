"""Keeps queries and users' names out of URLs, and so out of proxies' logs, while links and the back button work."""

import base64
import json

from cryptography.fernet import Fernet, InvalidToken
from django.http import HttpRequest
from django.utils.http import urlencode

from orgtree.core.errors import Invalid
from orgtree.core.keys import keyed_digest

PRIVATE = ("query", "user")


def to_query_string(request: HttpRequest, values: dict[str, str]) -> str:
    plain = {name: value for name, value in values.items() if name not in PRIVATE}
    if private := {name: value for name, value in values.items() if name in PRIVATE}:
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


def _cipher(request: HttpRequest) -> Fernet:
    key = keyed_digest("sealed filters", str(request.session.session_key).encode())
    return Fernet(base64.urlsafe_b64encode(bytes.fromhex(key)))
