import re
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpResponse

from orgtree.core.api import fields as api
from orgtree.core.errors import Invalid
from orgtree.models import Role, Token
from orgtree.tokens import actions as tokens
from orgtree.tokens.listing import find_tokens
from sgm_site.console.forms import Checked, Form, Paged, Picker, expiry_field, hinted, optional_text
from sgm_site.console.page import FilterPage, FormPage, Page
from sgm_site.console.pages.tree import addresses
from sgm_site.installation.client_examples import client_entries, curl_line

AGENT_SETTINGS = ("user", "project", "require_user", "inherit", "cross_scope", "read_only")


class TokenFilter(Paged):
    search = optional_text(widget=hinted("A name or a workspace"))
    revoked = forms.BooleanField(required=False, label="Show revoked tokens instead")


class Tokens(FilterPage):
    template, title, section, form_class = "console/tokens.html", "Tokens", "tokens", TokenFilter

    def results(self, **wanted: Any) -> dict[str, Any]:
        return dict(zip(("tokens", "next"), find_tokens(self.caller, **wanted), strict=True))


class SettingsForm(Form):
    name = Checked(api.Text(), widget=hinted("seo bot"))
    expires_at = expiry_field()
    user = optional_text(label="Pin to a user", help_text="It then reads and writes no other user's memories.")
    project = optional_text(label="Pin to a project")
    inherit = forms.BooleanField(required=False, initial=True, label="Inherit team and organization memories")
    require_user = forms.BooleanField(required=False, label="Require a user in every request")
    cross_scope = forms.BooleanField(required=False, label="May recall across workspaces and users, when it asks")
    read_only = forms.BooleanField(required=False, label="Read only: every write is denied")


class TokenForm(SettingsForm):
    role = forms.ChoiceField(
        choices={
            Role.AGENT.value: "Agent: commits and recalls from one workspace",
            Role.CONTROL.value: "Control: manages this tenant through the API",
            Role.AUDITOR.value: "Auditor: reads everything, changes nothing",
        },
        initial=Role.AGENT.value,
        widget=forms.RadioSelect,
    )
    home = Checked(api.Address(), required=False, label="Workspace", widget=Picker())

    field_order = ["name", "role", "home"]


class Issuing(FormPage):
    section = "tokens"

    def show_secret(self, token: Token, secret: str) -> HttpResponse:
        """In the answer to the POST itself, so that the secret is never stored."""
        url = self.request.build_absolute_uri("/").removesuffix("/")
        user = "alice" if token.require_user and not token.user else ""
        examples: dict[str, Any] = {"curl": curl_line(url, secret, user), "entries": client_entries(url, secret, user)}
        return self.show("console/token_secret.html", title=token.name, token=token, secret=secret, **examples)


class NewToken(Issuing):
    template, title, action, button = "console/token_new.html", "New token", "token.create", "Create token"
    form_class = TokenForm

    def prepare(self, form: Form) -> None:
        form.offer_addresses("home", addresses(self.caller, workspaces=True))

    def submit(self, **values: Any) -> HttpResponse:
        if values["role"] != Role.AGENT:  # the page hides the other fields then
            values = {name: values[name] for name in ("name", "role", "expires_at")}
        token, secret = tokens.create_token(self.caller, **values)
        if secret is None:
            raise Invalid.field("name", "This token exists already. Rotate it to get a new secret.")
        return self.show_secret(token, secret)


class AtToken(Page):
    section = "tokens"

    def load(self, token_id: UUID) -> None:
        self.token = tokens.read_token(self.caller, token_id)
        self.title = f"{self.title} {self.token.name}".strip()


class TokenPage(AtToken):
    template = "console/token.html"

    def context(self) -> dict[str, Any]:
        return {"token": self.token}


class TokenFormPage(AtToken, FormPage):
    def back(self) -> str:
        return self.url("token", self.token.id)


class ChangeToken(TokenFormPage):
    title, form_class, action = "Edit", SettingsForm, "token.change"

    def initial(self) -> dict[str, Any]:
        return {name: getattr(self.token, name) for name in SettingsForm.base_fields}

    def prepare(self, form: Form) -> None:
        for name in () if self.token.role == Role.AGENT else AGENT_SETTINGS:
            del form.fields[name]

    def submit(self, **changes: Any) -> HttpResponse:
        for pin in changes.keys() & {"user", "project"}:
            # A text field drops line breaks and outer spaces, which would move an untouched pin to another name.
            if changes[pin] == re.sub("[\r\n]", "", getattr(self.token, pin)).strip():
                del changes[pin]
        tokens.change_token(self.caller, self.token.id, **changes)
        return self.done("Saved. It applies from the token's next request.", self.back())


class GraceForm(Form):
    grace_seconds = forms.TypedChoiceField(
        label="The old secret stops",
        choices={0: "At once", 3600: "In an hour", 24 * 3600: "In a day", 7 * 24 * 3600: "In a week"},
        coerce=int,
        required=False,
        help_text="Leave it time only if it has not leaked.",
    )


class Rotate(TokenFormPage, Issuing):
    title, action, button, dangerous = "Rotate", "token.rotate", "Rotate", True
    intro = "The token gets a new secret. It stays the author of what it wrote."
    form_class = GraceForm

    def submit(self, grace_seconds: int) -> HttpResponse:
        return self.show_secret(*tokens.rotate_token(self.caller, self.token.id, grace_seconds or 0))


class Revoke(TokenFormPage):
    title, action, button, dangerous = "Revoke", "token.revoke", "Revoke", True
    intro = "The token stops at once, for good. What it wrote is kept."

    def submit(self) -> HttpResponse:
        tokens.revoke_token(self.caller, self.token.id)
        return self.done(f"Revoked {self.token.name}.", self.url("tokens"))
