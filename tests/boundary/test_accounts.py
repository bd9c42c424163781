import pytest
from django.contrib.auth.models import User
from django.contrib.sessions.backends.base import UpdateError
from django.contrib.sessions.backends.db import SessionStore
from django.core.management import CommandError, call_command
from django.db import OperationalError, connection

from orgtree.people import actions as people
from tests.database import server_role
from tests.sgm_site.console.visitors import Visitor


def test_an_admin_cannot_lie_in_wait_under_the_name_of_another_tenants_person(acme, globex):
    _, mallory = people.enter(Visitor.of(globex, "mallory", "admin").person, "globex")
    people.accept_invitation(people.invite(mallory, "a friend", "auditor"), squatter := User(username="ada"))
    add = ("person", "add", "ada", "--role", "admin", "--tenant")

    with pytest.raises(CommandError, match="has roles in: globex"):
        call_command(*add, "acme")
    assert [tenant.slug for tenant in people.tenants_of(squatter)] == ["globex"]

    call_command(*add, "globex")
    call_command(*add, "acme", "--existing")
    assert [tenant.role for tenant in people.tenants_of(squatter)] == ["admin", "admin"]


def assert_outage_page(response):
    assert (response.status_code, response["Content-Type"]) == (503, "text/html; charset=utf-8")
    assert response["Retry-After"] == "1"


def test_without_postgresql_the_console_gives_a_503_page(acme, superuser_sql):
    ada = Visitor.of(acme, "ada", "admin")
    superuser_sql.execute(f"ALTER ROLE {server_role()} NOLOGIN")
    try:
        connection.close()
        for path in ("", "audit.csv", "/admin/", "/admin/login/", "/admin/join/x/", "/admin/nowhere"):
            assert_outage_page(ada.get(path))
        assert_outage_page(ada.post("/admin/login/", username="ada", password="whatever"))
        assert_outage_page(ada.post("/admin/logout/"))
    finally:
        superuser_sql.execute(f"ALTER ROLE {server_role()} LOGIN")
    ada.page("")


def test_so_does_an_outage_while_the_session_is_saved(acme, monkeypatch):
    def fail(*arguments):
        raise OperationalError

    ada = Visitor.of(acme, "ada", "admin")
    ada.client.raise_request_exception = False
    monkeypatch.setattr(SessionStore, "save", fail)
    assert_outage_page(ada.get(""))


def test_a_session_that_ends_during_a_request_gives_a_page(acme, monkeypatch):
    def fail(*arguments):
        raise UpdateError

    ada = Visitor.of(acme, "ada", "admin")
    monkeypatch.setattr(SessionStore, "save", fail)
    response = ada.get("")

    assert (response.status_code, response["Content-Type"]) == (400, "text/html; charset=utf-8")
