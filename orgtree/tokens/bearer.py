from contextlib import suppress
from uuid import UUID

from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from orgtree.callers import Caller
from orgtree.tokens.authentication import authenticate, with_context_headers


class BearerAuthentication(BaseAuthentication):
    """Raises for a request without a good token, so no view runs for a stranger."""

    def authenticate(self, request: Request) -> tuple[None, Caller]:
        headers, in_url = request.headers, request.resolver_match.kwargs if request.resolver_match else {}
        about = []
        with suppress(KeyError, ValueError):
            about.append(UUID(in_url["memory_id"]))
        return None, with_context_headers(authenticate(headers.get("Authorization", ""), about), headers, about)
