"""What every way in shares: where a request comes from, where it may lead, and starting a session."""

import ipaddress
from datetime import timedelta

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponseRedirect
from django.urls import reverse
from django.utils.encoding import iri_to_uri
from django.utils.http import url_has_allowed_host_and_scheme, urlencode

from orgtree.sign_in import events
from sgm_site.console.page import MAX_URL

UNKNOWN_ADDRESS = "::"


def client_address(request: HttpRequest) -> str:
    """The web server takes it from a trusted proxy's X-Forwarded-For, and passes on whatever stands there."""
    try:
        return str(ipaddress.ip_address(request.META.get("REMOTE_ADDR", "").partition("%")[0]))
    except ValueError:
        return UNKNOWN_ADDRESS


def next_url(request: HttpRequest) -> str:
    """Where the visitor was going, if that is on this site."""
    url = request.POST.get("next", request.GET.get("next", "")).strip()
    # Django refuses a URL of over 2,048 characters, and the query has no say in where one leads.
    on_site = url_has_allowed_host_and_scheme(url.partition("?")[0], {request.get_host()}, request.is_secure())
    return url if on_site and len(iri_to_uri(url)) <= MAX_URL else ""


def go_to(page: str, destination: str) -> HttpResponseRedirect:
    """To another step of signing in, which keeps the destination."""
    query = urlencode({"next": destination})
    return HttpResponseRedirect(reverse(page) + (f"?{query}" if destination and len(query) <= 2 * MAX_URL else ""))


def go_on(destination: str) -> HttpResponseRedirect:
    return HttpResponseRedirect(destination or reverse("admin:index"))


def start_session(request: HttpRequest, person: User, method: str, second_factor: str = "") -> None:
    """For someone who has given every proof that their account needs."""
    proofs = {"method": method} | ({"second_factor": second_factor} if second_factor else {})
    events.record(person, "account.sign_in", None, address=client_address(request), **proofs)
    request.session.clear_expired()
    login(request, person, "django.contrib.auth.backends.ModelBackend")
    # A fixed moment: Django would otherwise count from the session's latest change, and a busy one would never end.
    request.session.set_expiry(timedelta(seconds=settings.SESSION_COOKIE_AGE))
