"""The toolkit's views that clients call, with no person signed in."""

import json
from io import BytesIO
from typing import Any

from django.contrib.auth.models import AnonymousUser
from django.core.handlers.wsgi import WSGIRequest
from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.cache import add_never_cache_headers
from django.utils.decorators import method_decorator
from django.views import View
from django.views.decorators.csrf import csrf_exempt
from oauth2_provider import views
from oauth2_provider.settings import oauth2_settings

from orgtree.errors import Invalid, RateLimited, Refusal, TooLarge
from orgtree.tokens import rate_limit
from sgm_site.oauth import clients
from sgm_site.oauth.parameters import FORM, mcp_url, origin_of, resources_named, screen_request

REGISTRATIONS_A_MINUTE = 60  # from one address
ERRORS = {Invalid: "invalid_request", TooLarge: "invalid_request", RateLimited: "temporarily_unavailable"}


class ResourceMetadata(views.OAuthProtectedResourceMetadataView):
    def get_resource(self, request: HttpRequest) -> str:
        return mcp_url(origin_of(request))


@method_decorator(csrf_exempt, name="dispatch")
class Endpoint(View):
    """Checks the request first, and gives SGM's refusals the form of OAuth's errors."""

    body_type = FORM

    def dispatch(self, request: HttpRequest, *args: Any, **arguments: Any) -> Any:
        try:
            screen_request(request, self.body_type)
            with transaction.atomic():
                response = super().dispatch(request, *args, **arguments)
        except Refusal as refusal:
            error = {"error": ERRORS.get(type(refusal), refusal.code), "error_description": refusal.message}
            response = JsonResponse(error, status=refusal.status, headers=refusal.headers)
        response["Content-Type"] = "application/json"  # the toolkit sends some of its errors as HTML
        add_never_cache_headers(response)
        return response


class Token(Endpoint, views.TokenView):
    def post(self, request: HttpRequest) -> HttpResponse:
        resources_named(request.POST, origin_of(request))  # refuses any other
        return self.authorization_flow_token_response(request)  # past the toolkit's branch for the device grant


class Revocation(Endpoint, views.RevokeTokenView):
    pass


class Registration(Endpoint, views.DynamicClientRegistrationView):
    body_type = "application/json"

    def post(self, request: HttpRequest) -> HttpResponse:
        rate_limit.count(f"register:{request.META.get('REMOTE_ADDR')}", REGISTRATIONS_A_MINUTE)
        try:
            metadata = json.loads(request.body)
        except (ValueError, RecursionError):
            raise clients.InvalidMetadata("The body is not JSON.") from None
        checked = clients.checked_metadata(metadata, oauth2_settings.OAUTH2_TOKEN_ENDPOINT_AUTH_METHODS_SUPPORTED)
        body = json.dumps({name: checked[name] for name in clients.KEPT if name in checked}).encode()
        sent = {"wsgi.input": BytesIO(body), "CONTENT_LENGTH": len(body), "wsgi.url_scheme": request.scheme}
        registration = WSGIRequest(request.META | sent)  # a request's body cannot be replaced
        registration.user = AnonymousUser()  # a client belongs to nobody, and outlives whoever is signed in
        response = super().post(registration)
        clients.forget_surplus()
        return response


class RegisteredClient(Endpoint, views.DynamicClientRegistrationManagementView):
    http_method_names = ["get"]  # a client stays what people consented to
