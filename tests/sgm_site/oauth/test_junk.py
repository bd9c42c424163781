"""Whatever is sent, the answer is never a 500."""

import base64
from urllib.parse import urlencode

from sgm_site.oauth.parameters import FORM, KNOWN
from tests.sgm_site.oauth.flow import METADATA, live_tokens, post_form, register, stranger

TEXTS = ["\0", "é", " ", "%zz", "http://[", "x" * 300, "x" * 20_000, ["a", "b"]]
VALUES = [*TEXTS, "\ud800", 7, True, {"a": []}, [[]], [{}]]
# Attributes of oauthlib's request.
INTERNAL = ["client", "user", "scopes", "claims", "nonce", "refresh_token_instance", "connection", "agent_token"]
POSTED = ["/oauth/token", "/oauth/revoke", "/oauth/register"]


def test_junk_in_a_request_for_consent(mia, app):
    for name in ("client_id", "redirect_uri", "resource", "response_type", "code_challenge"):
        for text in TEXTS:
            response = app.consent(mia, **{name: text})
            assert response.status_code in (400, 413) or "error=" in response["Location"], (name, text)

    assert {app.ask(mia, scope=text).status_code for text in TEXTS} <= {200, 302, 400, 413}
    assert live_tokens() == []
    assert app.ask(mia, state="\0").status_code == 400
    assert mia.client.get(app.url() + "&a" * 1001).status_code == 400
    assert mia.client.get(app.url() + "&a=%zz&b").status_code == 200


def test_junk_in_a_request_for_tokens(mia, app):
    code, tokens = app.code(mia), app.connect(mia)

    for text in TEXTS:
        for name in ("client_id", "client_secret", "code", "code_verifier", "redirect_uri", "resource", "grant_type"):
            assert 400 <= app.exchange(code, **{name: text}).status_code < 500, (name, text)
        assert 400 <= app.refresh(tokens, refresh_token=text).status_code < 500, text
        assert app.refresh(tokens, scope=text).status_code in (200, 400, 413)
        assert app.revoke(text).status_code in (200, 400, 413)
        assert 400 <= post_form("/oauth/revoke", dict.fromkeys(KNOWN, text)).status_code < 500

    assert len(live_tokens()) == 2


def test_a_parameter_cannot_set_the_toolkits_state(mia, app):
    extras = dict.fromkeys(INTERNAL, "x" * 300)

    tokens = app.exchange(app.code(mia, **extras), **extras).json()

    assert app.refresh(tokens, **extras).status_code == 200


def test_junk_in_a_registration():
    for name in [*METADATA, "grant_types"]:
        for value in VALUES:
            is_a_name = name == "client_name" and value in ("é", " ", "%zz", "http://[")
            assert register(**{name: value}).status_code in ((201,) if is_a_name else (400, 413)), (name, value)

    for body in (b"", b"[]", b"\xff", b"[" * 10_000, b"9" * 5000):
        assert stranger().post("/oauth/register", body, "application/json").status_code == 400


def test_junk_in_headers_and_bodies(site, app):
    form = urlencode({"grant_type": "refresh_token", "refresh_token": "x", "token": "x"}).encode()
    basic = [b"Basic " + base64.b64encode(text) for text in (b"\0:\0", b"\xff", b"a%00:b", f"{app.id}:\0".encode())]
    types = [b"multipart/form-data", b"text/plain", FORM.encode() + b"; charset=utf-16"]
    headers = [{"Authorization": value} for value in (*basic, b"Basic \xff", b"Basic =", b"Bearer \xff")]
    headers += [{"Content-Type": value} for value in types] + [{"Origin": b"\xff"}]

    for path in POSTED:
        for header in headers:
            assert 400 <= site.post(path, content=form, headers={"Content-Type": FORM} | header).status_code < 500
        for body in (b"\xff=\xff", b"a&" * 1001):
            assert 400 <= site.post(path, content=body, headers={"Content-Type": FORM}).status_code < 500
        assert site.get(path).status_code == 405
    for header in headers:
        assert site.get(f"/oauth/register/{app.id}", headers=header).status_code in (400, 401)
