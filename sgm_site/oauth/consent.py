"""The page on which a person connects a client. It is shown for every request: no consent is remembered."""

import re
from contextlib import suppress
from typing import Any, cast
from urllib.parse import urlsplit

from django import forms
from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from oauth2_provider.exceptions import FatalClientError, OAuthToolkitError
from oauth2_provider.http import OAuth2ResponseRedirect
from oauth2_provider.models import Application
from oauth2_provider.views.base import BaseAuthorizationView
from oauthlib.common import add_params_to_uri
from oauthlib.oauth2.rfc6749 import errors

from orgtree.acting import audit
from orgtree.errors import Denial, Forbidden, Invalid, Refusal
from orgtree.models import Node
from orgtree.people import actions as people
from orgtree.people.connections import connect, team_of, workspaces_to_connect
from orgtree.sign_in.identities import uses_provider
from sgm_site.console.forms import Form, Picker, one_of
from sgm_site.console.site import bare_page, site
from sgm_site.oauth import clients, documents
from sgm_site.oauth.parameters import InvalidTarget, origin_of, resources_named, screen_request
from sgm_site.oauth.settings import READ, SHARE, WRITE

REFUSED = "This client cannot connect"
UNKNOWN_CLIENT = (
    "It is not registered here, or its metadata document could not be used. "
    "Remove this server from the client, and add it again."
)
_S256_CHALLENGE = re.compile(r"[\w-]{43}", re.ASCII)


class ConsentForm(Form):
    workspace = forms.ChoiceField(widget=Picker())
    access = one_of(
        "Access",
        read="Read: recall my notes and my team's",
        write="Keep my own notes: also commit and change private notes",
        share="Also share with my team: add to the team's notes under my name, and correct them",
    )

    def prepare(self, workspaces: dict[str, Node], may_write: bool) -> None:
        workspace, access = (cast(forms.ChoiceField, self.fields[name]) for name in ("workspace", "access"))
        workspace.choices = labelled = [(value, _label(value, node)) for value, node in workspaces.items()]
        for field in (workspace, access):
            field.error_messages["invalid_choice"] = "Choose one of these."
        self.offer("workspace", labelled)
        if len(workspaces) == 1:
            [workspace.initial] = workspaces
        access.initial = WRITE if may_write else READ
        levels = cast(list[tuple[str, str]], access.choices)
        if not may_write:
            access.choices, access.help_text = levels[:1], "The client asked for no more."
        elif not any(map(team_of, workspaces.values())):
            access.choices, access.help_text = levels[:2], "Sharing needs a workspace that is in a team."
        else:
            access.help_text = "LOCAL notes stay yours alone. What you share stays with the team if you leave."


class Consent(BaseAuthorizationView):
    """The form is posted to the URL that the client made, so both methods check the same request."""

    http_method_names = ["get", "head", "post"]

    def dispatch(self, request: HttpRequest) -> HttpResponse:
        try:
            screen_request(request)
            self.read_request()
            response = super().dispatch(request)
        except OAuthToolkitError as error:
            response = self.turn_down(error)
        except Refusal as refusal:
            response = bare_page(REFUSED, refusal.message, refusal.status, refusal.headers)
        response["Content-Security-Policy"] = "frame-ancestors 'none'"
        return response

    def read_request(self) -> None:
        request = self.request
        request.META[documents.PERSON] = str(request.user.pk)
        self.scopes, self.asked = self.validate_authorization_request(request)
        del request.META[documents.PERSON]  # so that nothing is fetched again inside a transaction
        self.client: Application = self.asked.pop("request").client
        if self.asked["code_challenge_method"] != "S256" or not _S256_CHALLENGE.fullmatch(self.asked["code_challenge"]):
            raise self.error(errors.InvalidRequestError, description="Use PKCE with S256.")
        try:
            self.asked["resource"] = resources_named(request.GET, origin_of(request))
        except InvalidTarget as refusal:
            raise self.error(errors.CustomOAuth2Error, error=refusal.code, description=refusal.message) from None

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.show(self.form())

    def post(self, request: HttpRequest) -> HttpResponse:
        if "allow" not in request.POST:
            raise self.error(errors.AccessDeniedError)
        form = self.form(request.POST)
        if form.is_valid():
            try:
                return self.allow(**form.cleaned_data)
            except (Denial, Invalid) as refusal:
                form.refuse(refusal)
        return self.show(form, status=400)

    def allow(self, workspace: str, access: str) -> HttpResponse:
        tenant, address = workspace.split("/")
        _, caller = people.enter(self.request.user, tenant)
        scopes = READ if access == READ else f"{READ} {WRITE}"
        # A client that does not know this scope would refuse it, or drop it at a refresh. Its token shares without it.
        if access == SHARE and SHARE in self.request.GET.get("scope", "").split():
            scopes += f" {SHARE}"
        name = self.client.name or self.destination()
        with audit.acting(caller, "token.create"):  # one transaction, so that no token is left without its code
            token = connect(caller, address, name, read_only=access == READ, shares=access == SHARE)
            # A recovery has either come first, or waits for this row and then ends the new connection too.
            unchanged = User.objects.filter(pk=self.request.user.pk, password=self.request.user.password)
            if not unchanged.select_for_update(no_key=True):
                raise Forbidden("the password was changed during the request")
            url, *_ = self.create_authorization_response(
                self.request, scopes, self.asked | {"agent_token": token}, allow=True
            )
        return self.redirect(url, self.client)

    def form(self, data: Any = None) -> ConsentForm:
        form = ConsentForm(data)
        form.prepare(_workspaces(self.request.user), may_write=WRITE in self.scopes or SHARE in self.scopes)
        return form

    def show(self, form: ConsentForm, status: int = 200) -> HttpResponse:
        from_document = self.client.registration_source == Application.RegistrationSource.CIMD
        context = {
            "title": "Connect a client",
            "form": form,
            "name": self.client.name,
            "publisher": urlsplit(self.client.client_id).hostname if from_document else "",
            "destination": self.destination(),
            "is_local": self.is_local(),
            "days": uses_provider(self.request.user) and settings.SGM_OIDC_SIGN_IN_DAYS,
        }
        return render(self.request, "oauth/consent.html", site.each_context(self.request) | context, status=status)

    def destination(self) -> str:
        uri = urlsplit(self.asked["redirect_uri"])
        if uri.scheme in ("http", "https"):
            return uri.netloc
        return f"{uri.scheme}://{uri.netloc}" if uri.netloc else f"{uri.scheme}:"

    def is_local(self) -> bool:
        uri = urlsplit(self.asked["redirect_uri"])
        return uri.scheme != "https" or uri.hostname in clients.LOOPBACK

    def error(self, kind: type, **details: str) -> OAuthToolkitError:
        return OAuthToolkitError(kind(state=self.asked["state"], **details), self.asked["redirect_uri"])

    def turn_down(self, error: OAuthToolkitError) -> HttpResponse:
        cause = error.oauthlib_error
        if isinstance(error, FatalClientError):  # there is nowhere safe to send the answer
            advice = UNKNOWN_CLIENT if isinstance(cause, errors.InvalidClientIdError) else cause.description
            return bare_page(REFUSED, advice, 400)
        # The toolkit names the issuer only on success, and a client that expects it would distrust the error.
        issuer = [("iss", origin_of(self.request))]
        url = add_params_to_uri(cause.in_uri(cause.redirect_uri), issuer)
        return OAuth2ResponseRedirect(url, [urlsplit(url).scheme])  # the address is one that the client registered


def _label(value: str, workspace: Node) -> str:
    tenant, team = value.partition("/")[0], team_of(workspace)
    return f"{tenant} / {workspace.slug}" + (f" (team {team})" if team else "")


def _workspaces(person: User) -> dict[str, Node]:
    """By the form's value."""
    found = {}
    for tenant in people.tenants_of(person).filter(suspended=False):
        with suppress(Denial):  # a lead whose team is archived
            for node in workspaces_to_connect(people.enter(person, tenant.slug)[1]):
                found[f"{tenant.slug}/{node.address}"] = node
    return found
