"""An OAuth client, and the people who connect it, for tests."""

import base64
import hashlib
import secrets
from urllib.parse import parse_qsl, urlencode, urlsplit

from django.contrib.auth.models import User
from django.test import Client

from orgtree.models import Token
from orgtree.people.actions import give_role
from tests.sgm_site.console.visitors import Visitor

ORIGIN = "http://localhost"
CALLBACK = "http://127.0.0.1:7777/callback"
VERIFIER = "v" * 43
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")
METADATA = {"client_name": "Notes", "redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none"}


def person_in(organization, name, role, *nodes):
    person, _ = User.objects.get_or_create(username=name)
    give_role(organization.admin, person, role, nodes)
    return Visitor(person, organization.tenant.slug)


def stranger():
    """With an address of their own, since Redis keeps its counts from test to test."""
    address = f"2001:db8::{secrets.token_hex(2)}:{secrets.token_hex(2)}"
    return Client(headers={"Host": "localhost"}, REMOTE_ADDR=address)


def register(client=None, **changes):
    return (client or stranger()).post("/oauth/register", METADATA | changes, "application/json")


def post_form(path, form, **headers):
    body = urlencode({name: value for name, value in form.items() if value is not None}, doseq=True)
    return stranger().post(path, body, "application/x-www-form-urlencoded", headers=headers)


def sent_back(response):
    """What a redirect tells the client."""
    assert response.status_code == 302, response.content
    return dict(parse_qsl(urlsplit(response["Location"]).query))


def error_of(response):
    return response.status_code, response.json().get("error")


def live_tokens():
    return list(Token.objects.filter(person_id__isnull=False, revoked_at=None).order_by("id"))


class App:
    """A change to None leaves a parameter out."""

    def __init__(self, client_id):
        self.id = client_id

    @classmethod
    def registered(cls, **changes):
        response = register(**changes)
        assert response.status_code == 201, response.content
        return cls(response.json()["client_id"])

    def url(self, **changes):
        asked = {"response_type": "code", "client_id": self.id, "redirect_uri": CALLBACK, "state": "s1"}
        asked |= {"code_challenge": CHALLENGE, "code_challenge_method": "S256", "resource": f"{ORIGIN}/mcp"} | changes
        return "/admin/oauth/authorize/?" + urlencode({k: v for k, v in asked.items() if v is not None}, doseq=True)

    def ask(self, person, **changes):
        return person.client.get(self.url(**changes))

    def consent(self, person, workspace="acme/workspace:seo", access="write", button="allow", **changes):
        form = urlencode({"workspace": workspace, "access": access, button: ""})
        return person.client.post(self.url(**changes), form, "application/x-www-form-urlencoded")

    def code(self, person, **choices):
        return sent_back(self.consent(person, **choices))["code"]

    def exchange(self, code, /, **changes):
        form = {"grant_type": "authorization_code", "client_id": self.id, "code": code, "code_verifier": VERIFIER}
        return post_form("/oauth/token", form | {"redirect_uri": CALLBACK} | changes)

    def connect(self, person, **choices):
        response = self.exchange(self.code(person, **choices))
        assert response.status_code == 200, response.content
        return response.json()

    def refresh(self, tokens, **changes):
        form = {"grant_type": "refresh_token", "client_id": self.id, "refresh_token": tokens["refresh_token"]}
        return post_form("/oauth/token", form | changes)

    def revoke(self, token):
        return post_form("/oauth/revoke", {"client_id": self.id, "token": token})
