"""Everything that the secret key signs, digests or encrypts outlasts a rotation, and then the old key's retirement."""

import re

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.db import ProgrammingError, connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from orgtree.acting.tenancy import Misconfigured, tenant_transaction
from orgtree.digests import secret_keys as held_keys
from orgtree.models import Seal, Tenant
from orgtree.people.actions import invite, read_invitation
from orgtree.people.roles import caller_of
from orgtree.sign_in import recovery
from orgtree.tenants.settings import change_settings
from orgtree.tokens.listing import token_with_secret
from orgtree.trail import chain
from orgtree.trail.checks import read_head, verify
from orgtree.trail.sealing import period_is_signed, seal_all
from sgm_site.installation import secret_keys
from sgm_site.installation.home import SetupError
from sgm_site.installation.key_check import register_key
from tests.cast import Api
from tests.sgm_site.console.sign_in.steps import App, is_in, with_code
from tests.sgm_site.console.visitors import Visitor
from tests.sgm_site.oauth import flow


@pytest.fixture(autouse=True)
def key(own_keys, settings, capsys):
    """`key("rotate")` gives what the command prints."""
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    register_key()

    def key(verb):
        call_command("key", verb)
        return capsys.readouterr().out

    return key


@pytest.fixture(params=["rotate", "rotate retire rotate retire"])
def change_keys(request, key):
    return lambda: [key(verb) for verb in request.param.split()]


@pytest.fixture
def server_with(settings, monkeypatch):
    """Gives this process the environment's keys, as a start would."""

    def start(current, old="", following=""):
        given = {"SGM_SECRET_KEY": current, "SGM_OLD_SECRET_KEYS": old, "SGM_NEXT_SECRET_KEY": following}
        for name, value in given.items():
            monkeypatch.setenv(name, value)
        for name, value in secret_keys.read(settings.HOME).as_settings().items():
            setattr(settings, name, value)
        register_key()

    return start


def test_tokens_work_and_are_found_in_one_round_trip(acme, change_keys, own_keys):
    before, graced = acme.agent("seo"), acme.agent("seo")
    rotated = Api(acme.control.ok("POST", f"/tokens/{graced.token_id}/rotate", {"grace_seconds": 600})["token"])

    change_keys()

    assert held_keys()[0] != own_keys.current
    for api in (before, graced, rotated, acme.agent("seo")):
        assert api.contents() == []
        with CaptureQueriesContext(connection) as queries:
            assert api.caller.home == "workspace:seo"
        assert len(queries) == 1
    assert [token_with_secret(acme.admin, api.secret)[1] for api in (before, graced)] == [True, False]


def test_the_trail_verifies_with_a_saved_head_and_finds_a_user_under_every_key(acme, change_keys):
    seo = acme.agent("seo", user="alice")
    memory, then = seo.commit("before"), timezone.now()
    change_settings(acme.admin, event_retention_days=30)
    seal_all(acme.tenant.pk)
    head = read_head(acme.admin)

    change_keys()

    seo.commit("after")
    seal_all(acme.tenant.pk)
    assert verify(acme.admin, head).intact
    assert period_is_signed(Tenant.objects.get())
    assert len(acme.auditor.ok("GET", "/audit?user=alice&action=commit")["results"]) == 2
    readers = acme.auditor.ok("GET", f"/memories/{memory['id']}/readers?at={then:%FT%T.%fZ}")["results"]
    assert seo.token_id in [reader["id"] for reader in readers]


def test_second_factors_codes_links_and_invitations_work(acme, change_keys):
    ada = Visitor.of(acme, "ada", "admin")
    app, operator = App(ada), User.objects.create_superuser("operator")
    link, invitation = (
        recovery.issue_link(operator, "ada"),
        invite(caller_of(acme.tenant, operator, None), "bo", "admin"),
    )

    change_keys()

    assert [is_in(with_code(code).client) for code in (app.code(), app.recovery_codes[0])] == [True, True]
    assert (recovery.read_link(link).person, read_invitation(invitation).name) == (ada.person, "bo")


def test_a_connected_client_and_its_secret_work(acme, change_keys):
    client = flow.register(token_endpoint_auth_method="client_secret_post").json()
    app, secret = flow.App(client["client_id"]), {"client_secret": client["client_secret"]}
    tokens = app.exchange(app.code(flow.person_in(acme, "mia", "member", "workspace:seo")), **secret).json()

    change_keys()

    assert app.refresh(tokens, client_secret="wrong").status_code == 401
    assert app.refresh(tokens, **secret).status_code == 200


def test_sign_ins_and_sealed_searches_outlast_a_rotation_and_end_with_the_key(acme, key):
    ada = Visitor.of(acme, "ada", "admin")
    search = ada.client.post(ada.url("audit/"), {"user": "alice"})["Location"]
    assert "alice" not in search

    key("rotate")
    assert 'value="alice"' in ada.page(search).content.decode()

    key("retire")
    assert not is_in(ada.client)


def test_a_retired_key_is_gone_and_signs_nothing(acme, key, own_keys, settings, superuser_sql):
    seal_all(acme.tenant.pk)
    key("rotate")
    assert re.fullmatch(r"\w{8}  signs\n\w{8}  old: .*\n", key("list"))

    key("retire")

    assert re.fullmatch(r"\w{8}  signs\n\w{8}  retired on .*\n", key("list"))
    assert not [path for path in settings.HOME.folder("keys").iterdir() if own_keys.current in path.read_text()]
    assert "no old key" in key("retire")
    with tenant_transaction(acme.tenant.pk):
        seal = Seal.objects.get(tenant=acme.tenant)
    assert chain.is_signed(seal)
    seal.countersignature = ""
    assert not chain.is_signed(seal)
    with pytest.raises(ProgrammingError, match="append-only"), tenant_transaction(acme.tenant.pk):
        Seal.objects.update(countersignature="")


def test_retiring_does_not_vouch_for_a_forged_seal(acme, key, superuser_sql):
    seal_all(acme.tenant.pk)
    with superuser_sql.transaction():
        superuser_sql.execute("SET LOCAL session_replication_role = replica")
        superuser_sql.execute("UPDATE orgtree_seal SET retention_days = 1")

    key("rotate"), key("retire")

    assert verify(acme.admin).broken.kind == "seal"


def test_several_servers_change_keys_one_at_a_time(acme, key, own_keys, server_with):
    old = own_keys.current
    server_with(old)
    new = key("rotate").strip()
    assert held_keys() == (old,)

    server_with(new, old=old)
    issued = acme.agent("seo")
    seal_all(acme.tenant.pk)
    server_with(old, following=new)  # one that has had only its first restart
    assert (issued.contents(), verify(acme.admin).intact) == ([], True)
    with pytest.raises(CommandError, match="Finish that rotation"):
        key("retire")
    for lacking in (old, new):
        with pytest.raises(Misconfigured, match="another secret key"):
            server_with(lacking)
        with pytest.raises(Misconfigured):
            seal_all(acme.tenant.pk)

    server_with(new, old=old)
    assert "Remove SGM_OLD_SECRET_KEYS" in key("retire")
    with pytest.raises(Misconfigured, match="retired"):
        server_with(old, following=new)
    server_with(new)
    assert (acme.control.contents(), verify(acme.admin).intact) == ([], True)


@pytest.mark.parametrize(("current", "old"), [("", "a" * 32), ("a" * 32, "short"), ("short", "")])
def test_keys_that_cannot_be_meant_are_refused(server_with, current, old):
    with pytest.raises(SetupError, match=r"SGM_(OLD_)?SECRET_KEY"):
        server_with(current, old)
