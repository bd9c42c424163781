import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from orgtree.acting import audit
from orgtree.api import fields as api
from orgtree.errors import Conflict, Invalid
from orgtree.models import Role, Token
from orgtree.tokens import actions as tokens
from orgtree.tokens.listing import SECRET, describe_token, find_tokens, token_with_secret
from sgm_site.console.effects import Effect, gain, loss
from sgm_site.console.forms import Checked, Form, Paged, Picker, expiry_field, hinted, optional_text
from sgm_site.console.names import teams, workspaces
from sgm_site.console.page import FilterPage, FormPage, Page, Preview
from sgm_site.console.site import public_url
from sgm_site.console.stale import Drifting
from sgm_site.console.templatetags.console import token_status
from sgm_site.installation.client_examples import client_entries, curl_line, curl_round_trip

AGENT_SETTINGS = ("user", "project", "require_user", "inherit", "cross_scope", "read_only")
SWITCHES = {  # the right, and the value that gives it
    "inherit": ("team and organization memories in its recalls", True),
    "cross_scope": ("recall across workspaces and users", True),
    "require_user": ("requests that name no user", False),
    "read_only": ("writing and erasing", False),
}


class TokenFilter(Paged):
    search = optional_text(widget=hinted("A name, a workspace, a team or a leaked secret"))
    revoked = forms.BooleanField(required=False, label="Show revoked tokens instead")


class Tokens(FilterPage):
    template, title, section, form_class = "console/tokens.html", "Tokens", "tokens", TokenFilter
    action, open_to_leads = "token.list", True

    def results(self, **wanted: Any) -> dict[str, Any]:
        return dict(zip(("tokens", "next"), find_tokens(self.caller, **wanted), strict=True))

    def post(self, request: HttpRequest) -> HttpResponse:
        """A secret is looked up at once, so that it reaches no URL and no page."""
        if not (pasted := SECRET.search(request.POST.get("search", ""))):
            return super().post(request)
        token, is_present = token_with_secret(self.caller, pasted[0])
        if token is None:
            form = self.get_form({})
            form.add_error(None, "No token that you can see has that secret. It may have been rotated or deleted.")
            return self.show(status=404, form=form)
        which = "this token's secret" if is_present else "the secret that this token had before its last rotation"
        return self.done(f"That is {which}.", self.url("token", token.id))


class RightsForm(Form):
    name = Checked(api.Text(), widget=hinted("seo bot"))
    expires_at = expiry_field()
    user = optional_text(label="Pin to a user", help_text="It then reads and writes no other user's memories.")
    project = optional_text(label="Pin to a project")
    inherit = forms.BooleanField(required=False, initial=True, label="Inherit team and organization memories")
    require_user = forms.BooleanField(required=False, label="Require a user in every request")
    cross_scope = forms.BooleanField(required=False, label="May recall across workspaces and users, when it asks")
    read_only = forms.BooleanField(required=False, label="Read only: every write is denied")


class TokenForm(RightsForm):
    role = forms.ChoiceField(
        choices={
            Role.AGENT.value: "Agent: commits and recalls from one workspace",
            Role.LEAD.value: "Lead: manages one team and all below it through the API",
            Role.CONTROL.value: "Control: manages this tenant through the API",
            Role.AUDITOR.value: "Auditor: reads everything, changes nothing",
        },
        initial=Role.AGENT.value,
        widget=forms.RadioSelect,
    )
    home = Checked(api.Address(), required=False, label="Workspace", widget=Picker(workspaces))
    team = Checked(api.Address(), required=False, widget=Picker(teams))

    field_order = ["name", "role", "home", "team"]


class Issuing(FormPage):
    open_to_leads = True
    section = "tokens"
    if_repeated = "The secret is shown only once. If you have not copied it, rotate the token for a new one."

    def show_secret(self, token: Token, secret: str) -> HttpResponse:
        """In the answer to the POST itself, so that no URL or session holds the secret."""
        url = public_url(self.request, "/").removesuffix("/")
        user = "alice" if token.require_user and not token.user else ""
        writes = token.role != Role.AUDITOR and not token.read_only
        commit, recall = curl_round_trip(url, secret, user) if writes else ("", curl_line(url, secret, user))
        examples: dict[str, Any] = {"curl_commit": commit, "curl": recall, "entries": client_entries(url, secret, user)}
        token = describe_token(self.caller, token.id)
        return self.show("console/token_secret.html", title=token.name, token=token, secret=secret, **examples)


class NewToken(Issuing):
    template, title, action, button = "console/token_new.html", "New token", "token.create", "Create token"
    form_class = TokenForm

    def prepare(self, form: Form) -> None:
        if self.caller.is_lead:
            roles: Any = form.fields["role"]
            roles.choices = [choice for choice in roles.choices if choice[0] in (Role.AGENT, Role.LEAD)]
            del form.fields["cross_scope"]

    def submit(self, team: str, **values: Any) -> HttpResponse:
        if values["role"] != Role.AGENT:  # the page hides the other fields then
            values = {name: values[name] for name in ("name", "role", "expires_at")}
        if values["role"] == Role.LEAD:
            if not team:
                raise Invalid.field("team", "Choose the team that it leads.")
            values["home"] = team
        token, secret = tokens.create_token(self.caller, **values)
        if secret is None:
            raise Invalid.field("name", "This token exists already. Rotate it to get a new secret.")
        return self.show_secret(token, secret)


class TokenPage(Page):
    template, section = "console/token.html", "tokens"

    def context(self) -> dict[str, Any]:
        token = describe_token(self.caller, self.kwargs["token_id"])
        return {"title": token.name, "token": token}


class TokenFormPage(FormPage):
    section, returns_to, open_to_leads = "tokens", "token", True

    def load(self, token_id: UUID) -> None:
        self.token = describe_token(self.caller, token_id)
        self.title += f" {self.token.name}"

    @property
    def who(self) -> list[str]:
        return [f"{self.token.name} ({self.token.home.address})"]

    def initial(self) -> dict[str, Any]:
        return {name: getattr(self.token, name) for name in RightsForm.base_fields}

    def state(self) -> dict[str, Any]:
        """All that the token's page says of what it may do, and which secret it has."""
        settings = {str(RightsForm()[name].label): value for name, value in self.initial().items()}
        return settings | {
            "Status": token_status(self.token),
            "Its secret, which a rotation replaces": f"#{self.token.digest[:8]}",
        }


class ChangeToken(TokenFormPage):
    title, form_class, action = "Edit", RightsForm, "token.change"

    def prepare(self, form: Form) -> None:
        for name in () if self.token.role == Role.AGENT else AGENT_SETTINGS:
            del form.fields[name]
        if self.caller.is_lead:
            form.fields.pop("cross_scope", None)

    def changes(self, values: dict[str, Any]) -> dict[str, Any]:
        """The values that differ from the token's."""
        if values["expires_at"] and values["expires_at"] <= timezone.now():
            raise Invalid.field("expires_at", "Give a time in the future. To stop the token now, revoke it.")
        # A text field drops line breaks and outer spaces, which would move an untouched pin to another name.
        shown = {pin: re.sub("[\r\n]", "", getattr(self.token, pin)).strip() for pin in ("user", "project")}
        present = self.initial() | shown
        return {name: value for name, value in values.items() if value != present[name]}

    def preview(self, **values: Any) -> Preview | None:
        effects = [it for name, value in self.changes(values).items() for it in self.effects_of(name, value)]
        return Preview(values, button="Confirm", effects=effects) if effects else None

    def effects_of(self, name: str, value: Any) -> list[Effect]:
        had = getattr(self.token, name)
        if name in SWITCHES:
            right, giving = SWITCHES[name]
            return (gain if value == giving else loss)(self.who, right)
        if name in ("user", "project"):
            before, after = (
                f"the memories of the {name} “{pin}”" if pin else f"every other {name}'s memories"
                for pin in (had, value)
            )
            return (loss(self.who, before) if value else []) + (gain(self.who, after) if had else [])
        if name != "expires_at":
            return []
        if value and (had is None or value < had):
            return loss(self.who, f"all access at {value:%F %T} UTC")
        return gain(self.who, f"access until {value:%F %T} UTC" if value else "access with no end")

    def submit(self, **values: Any) -> HttpResponse:
        tokens.change_token(self.caller, self.token.id, **self.changes(values))
        return self.done("Saved. It applies from the token's next request.")


class GraceForm(Form):
    grace_seconds = forms.TypedChoiceField(
        label="The old secret stops",
        choices={0: "At once", 3600: "In an hour", 24 * 3600: "In a day", 7 * 24 * 3600: "In a week"},
        coerce=int,
        required=False,
        help_text="Leave it time only if it has not leaked.",
    )


class RotateToken(TokenFormPage, Issuing):
    title, action, button, dangerous = "Rotate", "token.rotate", "Rotate", True
    intro = "The token gets a new secret. It stays the author of what it wrote."
    form_class = GraceForm

    def shown(self) -> dict[str, Any]:
        return self.state()

    def effects(self) -> list[Effect]:
        effects = loss(["Whoever has the present secret"], f"access as {self.who[0]}, at the time chosen above")
        if (end := self.token.old_secret_expires_at) and end > timezone.now():
            effects += loss(["Whoever has the secret before that"], "it at once")
        return effects

    def submit(self, grace_seconds: int) -> HttpResponse:
        if token_status(self.token) == "expired":
            raise Conflict("The token has expired, so a new secret would not work. Edit its expiry first.")
        return self.show_secret(*tokens.rotate_token(self.caller, self.token.id, grace_seconds or 0))


class Revoking(FormPage):
    action, dangerous = "token.revoke", True

    @contextmanager
    def in_one_transaction(self) -> Iterator[None]:
        """A revocation waits for nobody, so it takes no lock."""
        with audit.acting(self.caller, self.action):
            yield


class RevokeToken(TokenFormPage, Revoking):
    title, button = "Revoke", "Revoke"
    intro = "The token stops at once, for good. What it wrote is kept."

    def shown(self) -> dict[str, Any]:
        """A token that keeps changing itself must not put this off for good."""
        return {name: Drifting(value) for name, value in self.state().items()}

    def effects(self) -> list[Effect]:
        return loss(["Whoever uses this token"], f"all access as {self.token.role} at {self.token.home.address}")

    def submit(self) -> HttpResponse:
        tokens.revoke_token(self.caller, self.token.id)
        return self.done(f"Revoked {self.token.name}.", self.url("tokens"))
