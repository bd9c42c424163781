from django.urls import path
from oauth2_provider.views import OAuthServerMetadataView

from sgm_site.console.site import scrubbed, site
from sgm_site.oauth import endpoints
from sgm_site.oauth.consent import Consent

app_name = "oauth2_provider"  # the toolkit finds its endpoints by these names

urlpatterns = [
    path(".well-known/oauth-authorization-server", OAuthServerMetadataView.as_view(), name="oauth-server-metadata"),
    path(".well-known/oauth-protected-resource", endpoints.ResourceMetadata.as_view()),
    path(".well-known/oauth-protected-resource/mcp", endpoints.ResourceMetadata.as_view(), name="mcp-metadata"),
    # Under /admin/, where the session's cookie is sent.
    path("admin/oauth/authorize/", scrubbed(site.admin_view(Consent.as_view())), name="authorize"),
    path("oauth/token", endpoints.Token.as_view(), name="token"),
    path("oauth/revoke", endpoints.Revocation.as_view(), name="revoke-token"),
    path("oauth/register", endpoints.Registration.as_view(), name="dcr-register"),
    path("oauth/register/<slug:client_id>", endpoints.RegisteredClient.as_view(), name="dcr-register-management"),
]
