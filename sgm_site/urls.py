import sys
from typing import cast

from django.http import HttpRequest, HttpResponse
from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from orgtree.api.errors import as_refusal, error_response
from orgtree.api.views import routes
from orgtree.errors import Invalid, NotFound, Refusal
from sgm_site.console.site import error_page
from sgm_site.monitoring import health
from sgm_site.monitoring.metrics import metrics

urlpatterns = [
    path("api/v1/", include("memories.api.urls")),
    path("api/v1/", include("orgtree.urls")),
    path("metrics", metrics),
    path("", include("sgm_site.oauth.urls")),  # before the console, which takes all that is left under admin/
    path("admin/", include("sgm_site.console.urls")),
    *(path(route, RedirectView.as_view(pattern_name="admin:index")) for route in ("", "admin")),
    *routes({"healthz": health.Alive, "readyz": health.Ready}),
    *(
        pattern
        for prefix in ("api/v1/", "")
        for slash in ("", "/")
        for pattern in (
            path(f"{prefix}schema{slash}", SpectacularJSONAPIView.as_view()),
            path(f"{prefix}docs{slash}", SpectacularSwaggerSplitView.as_view(url="/api/v1/schema")),
        )
    ),
]


def _answer(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    """For a failure outside a view, such as in saving a session."""
    return (error_page if request.path_info.startswith("/admin/") else error_response)(refusal)


def handler400(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _answer(request, Invalid("The request is malformed, or its Host header is not one of this server's."))


def handler404(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_response(NotFound("no such route"))


def handler500(request: HttpRequest) -> HttpResponse:
    return _answer(request, as_refusal(cast(Exception, sys.exception())))
