from typing import Any

from axes.middleware import AxesMiddleware
from django.contrib.auth.middleware import AuthenticationMiddleware
from django.contrib.messages.middleware import MessageMiddleware
from django.contrib.sessions.middleware import SessionMiddleware

from sgm_site.console.site import scrubbed
from sgm_site.web.middleware import View


def sign_in_state(get_response: View) -> View:
    """Sessions, people, messages and throttling, for the console alone: the API neither pays for them nor sees them."""
    console: Any = get_response
    for layer in (AxesMiddleware, MessageMiddleware, AuthenticationMiddleware, SessionMiddleware):
        console = layer(console)
    console = scrubbed(console)  # the session is saved after the page has answered
    return lambda request: (console if request.path_info.startswith("/admin/") else get_response)(request)
