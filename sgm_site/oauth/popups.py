"""A client in a browser opens the consent page in a popup, which must still reach that client when it returns."""

import re
from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase

# One answer on the way with Django's usual policy would cut the popup off for good, even a redirect.
_ON_THE_WAY = re.compile(r"/admin/(oauth|login|logout|sso|recover)/")

Handler = Callable[[HttpRequest], HttpResponseBase]


def keep_opener(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if _ON_THE_WAY.match(request.path_info):
            response["Cross-Origin-Opener-Policy"] = "unsafe-none"
        return response

    return middleware
