import pytest
from oauth2_provider.models import Application

from sgm_site.oauth import clients, endpoints
from tests.sgm_site.console.visitors import words_of
from tests.sgm_site.oauth.flow import CALLBACK, App, error_of, register, sent_back, stranger


def test_a_client_registers_and_can_read_but_not_change_its_record(call):
    client = register(grant_types=["authorization_code", "client_credentials"], logo_uri=None).json()
    url, headers = client["registration_client_uri"], {"Authorization": f"Bearer {client['registration_access_token']}"}

    assert client["grant_types"] == ["authorization_code", "refresh_token"]
    assert stranger().get(url, headers=headers).json() == client
    assert (stranger().get(url).status_code, stranger().put(url, headers=headers).status_code) == (401, 405)
    assert call({"access_token": client["registration_access_token"]}).status_code == 401


def test_an_address_that_a_code_must_not_go_to_is_refused():
    for uri in [
        "http://notes.example/back",
        "http://127.0.0.1.notes.example/back",
        "http://127.0.0.1@notes.example/back",
        "https://notes.example\\.other.example/",
        "https://notes.example/ http://notes.example/",
        "https://notes.example/#part",
        "https://notes.example:99999/",
        "https://nоtes.example/",  # with a Cyrillic letter
        "https://notes.example/" + "x" * 500,
        "javascript://notes.example/%0aalert(1)",
        "data:text/html,x",
        "file://localhost/etc",
        "file:/etc",
        "JavaScript:/x.y/",
        "https:/notes.example/back",
        "notes://back",  # a private-use scheme is a domain name, reversed
        "com.example.app:back",
        "com.example.app:///back",
        "/back",
        7,
    ]:
        assert error_of(register(redirect_uris=[CALLBACK, uri])) == (400, "invalid_redirect_uri"), uri

    assert error_of(register(redirect_uris=[CALLBACK] * 11)) == (400, "invalid_redirect_uri")
    assert not Application.objects.exists()


@pytest.mark.parametrize("uri", ["com.example.app:/oauth", "com.example.app-2://oauth/back"])
def test_an_app_may_use_a_scheme_of_its_own(mia, call, uri):
    app = App.registered(redirect_uris=[uri])

    allowed, denied = (app.consent(mia, button=button, redirect_uri=uri) for button in ("allow", "deny"))

    assert "a program on this computer, at com.example.app" in words_of(app.ask(mia, redirect_uri=uri))
    assert denied["Location"].startswith(f"{uri}?error=access_denied")
    assert allowed["Location"].startswith(f"{uri}?code=")
    assert call(app.exchange(sent_back(allowed)["code"], redirect_uri=uri).json()).status_code == 200
    assert app.ask(mia, redirect_uri="com.other.app:/oauth").status_code == 400


def test_a_client_gets_the_first_way_to_authenticate_that_both_sides_know():
    ways = ["private_key_jwt", "client_secret_basic", "none"]

    client = register(token_endpoint_auth_method=ways[0], token_endpoint_auth_methods_supported=ways).json()

    assert (client["token_endpoint_auth_method"], "client_secret" in client) == ("client_secret_basic", True)


@pytest.mark.parametrize(
    "changes",
    [
        {"client_name": "x" * 201},
        {"client_name": "Notes\u202e"},
        {"grant_types": ["client_credentials"]},
        {"token_endpoint_auth_method": "private_key_jwt"},
    ],
)
def test_other_bad_metadata_is_refused(changes):
    assert error_of(register(**changes)) == (400, "invalid_client_metadata")


def test_a_registration_is_small_and_one_address_makes_few(monkeypatch):
    monkeypatch.setattr(endpoints, "REGISTRATIONS_A_MINUTE", 2)
    one = stranger()

    assert register(padding="x" * 16384).status_code == 413
    answers = [register(one) for _ in range(3)]
    assert [answer.status_code for answer in answers] == [201, 201, 429]
    assert (int(answers[2]["Retry-After"]) > 0, register().status_code) == (True, 201)


def test_a_flood_pushes_out_only_the_oldest_unused_clients(mia, app, monkeypatch):
    monkeypatch.setattr(clients, "MAX_UNUSED", 2)
    app.connect(mia)

    flood = [App.registered().id for _ in range(4)]

    assert set(Application.objects.values_list("client_id", flat=True)) == {app.id, *flood[2:]}
