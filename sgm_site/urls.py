from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from orgtree.core.api.views import routes
from sgm_site.monitoring import health
from sgm_site.monitoring.metrics import metrics

urlpatterns = [
    path("api/v1/", include("memories.api.urls")),
    path("api/v1/", include("orgtree.urls")),
    path("metrics", metrics),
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

handler400 = "orgtree.core.api.errors.bad_request"
handler404 = "orgtree.core.api.errors.no_such_route"
handler500 = "orgtree.core.api.errors.server_error"
