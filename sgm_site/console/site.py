"""The admin site. It registers no model, so it has no changelist, autocomplete, history or action to leak through."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.template.loader import render_to_string
from django.utils.cache import add_never_cache_headers
from unfold.sites import UnfoldAdminSite

from orgtree.api.errors import as_refusal


class ConsoleSite(UnfoldAdminSite):
    def has_permission(self, request: HttpRequest) -> bool:
        """Anyone who has signed in. Roles decide the rest, page by page."""
        return request.user.is_active


site = ConsoleSite()


def bare_page(title: str, advice: str, status: int) -> HttpResponse:
    """A page that needs neither a session nor the database."""
    response = HttpResponse(render_to_string("console/bare.html", {"title": title, "advice": advice}), status=status)
    add_never_cache_headers(response)
    return response


def scrubbed(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Unexpected errors become a page. Outside the console they are JSON."""

    @wraps(view)
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        try:
            return view(request, **arguments)
        except Exception as error:
            status = as_refusal(error).status
            return bare_page("Something went wrong", "Try again in a moment. The server's log has the cause.", status)

    return guarded


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return bare_page("This form has expired", "Go back, reload the page and try again. Cookies must be on.", 403)


def locked_out(request: HttpRequest, *details: Any) -> HttpResponse:
    return bare_page("Too many failed sign-ins", "Wait 15 minutes, then try again.", 429)
