"""The admin site. It registers no model, so it has no changelist, autocomplete, history or action to leak through."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.template.loader import render_to_string
from django.template.response import SimpleTemplateResponse
from django.utils.cache import add_never_cache_headers
from unfold.sites import UnfoldAdminSite

from orgtree.api.errors import as_refusal
from orgtree.errors import Refusal


class ConsoleSite(UnfoldAdminSite):
    def has_permission(self, request: HttpRequest) -> bool:
        """Anyone who has signed in. Roles decide the rest, page by page."""
        return request.user.is_active


site = ConsoleSite()


def public_url(request: HttpRequest, path: str) -> str:
    """For use outside this browser, and right even if the proxy does not pass the Host header on."""
    return f"{settings.SGM_PUBLIC_URL}{path}" if settings.SGM_PUBLIC_URL else request.build_absolute_uri(path)


def bare_page(title: str, advice: str, status: int, headers: dict[str, str] | None = None) -> HttpResponse:
    """A page that needs neither a session nor the database."""
    page = render_to_string("console/bare.html", {"title": title, "advice": advice})
    response = HttpResponse(page, status=status, headers=headers)
    add_never_cache_headers(response)
    return response


def error_page(refusal: Refusal) -> HttpResponse:
    advice = "Try again in a moment. The server's log has the cause."
    return bare_page("Something went wrong", advice, refusal.status, refusal.headers)


def scrubbed(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Unexpected errors become a page. Outside the console they are JSON."""

    @wraps(view)
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        try:
            response = view(request, **arguments)
            return response.render() if isinstance(response, SimpleTemplateResponse) else response
        except Exception as error:
            return error_page(as_refusal(error))

    return guarded


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return bare_page("This form has expired", "Go back, reload the page and try again. Cookies must be on.", 403)


def locked_out(request: HttpRequest, *details: Any) -> HttpResponse:
    return bare_page("Too many failed sign-ins", "Wait 15 minutes, then try again.", 429)
