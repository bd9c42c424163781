from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

View = Callable[[HttpRequest], HttpResponse]


def name_route(get_response: View) -> View:
    """Tells `RequestChecks` which route's pattern a request matched, for its log line."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if request.resolver_match and "asgi.scope" in request.META:
            request.META["asgi.scope"]["state"]["route"] = request.resolver_match.route.rstrip("/")
        return response

    return middleware
