"""What people do to get in."""

import base64
import time
from urllib.parse import urlsplit

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.contrib.sessions.models import Session

from tests.sgm_site.console.visitors import PASSWORD, browser, shown_once

NEW = "a password chosen anew"
NEW_TWICE = {"new_password1": NEW, "new_password2": NEW}
LONG_NEXT = "/admin/oauth/authorize/?redirect_uri=http%3A%2F%2F127.0.0.1%2Fback&scope=a+b&state=" + "x%2F" * 750


class App:
    """An authenticator app."""

    def __init__(self, visitor):
        self.secret = shown_once(visitor.page("/admin/account/second-factor/"), "secret")
        self._totp, self._spent = TOTP(base64.b32decode(self.secret), 6, SHA1(), 30), set()
        self.first = self.code()
        page = visitor.submit("/admin/account/second-factor/", password=PASSWORD, code=self.first)
        self.recovery_codes = shown_once(page, "codes").split()
        visitor.person.refresh_from_db()

    def _at(self, *steps):
        return [self._totp.generate(time.time() + 30 * step).decode() for step in steps]

    def code(self):
        """One that was not given before. There are two without waiting: the present one, and the next."""
        code = next(code for code in self._at(0, 1) if code not in self._spent)
        self._spent.add(code)
        return code

    def wrong_code(self):
        return next(code for digit in "012345" if (code := digit * 6) not in self._at(-1, 0, 1, 2))


def code_for(secret):
    return TOTP(base64.b32decode(secret), 6, SHA1(), 30).generate(time.time()).decode()


def sign_in(name="ada", password=PASSWORD, address="127.0.0.1", **form):
    return browser().post("/admin/login/", {"username": name, "password": password, **form}, REMOTE_ADDR=address)


def with_code(code, password=PASSWORD, address="127.0.0.1", **form):
    halfway = sign_in("ada", password, address, **form)
    return halfway.client.post(halfway["Location"], {"code": code}, REMOTE_ADDR=address)


def is_in(client):
    return client.get("/admin/account/").status_code == 200


def make_codes(visitor):
    return shown_once(visitor.submit("/admin/account/recovery-codes/", password=PASSWORD), "codes").split()


def recover(recovery_code, name="ada", **form):
    return browser().post("/admin/recover/", {"username": name, "recovery_code": recovery_code} | NEW_TWICE | form)


def ask_help(operator, name="ada", lost="password", password=PASSWORD):
    return operator.post("/admin/account/help/", name=name, lost=lost, password=password)


def link_for(operator, name="ada"):
    return urlsplit(shown_once(ask_help(operator, name), "link")).path


def everything_stored(superuser_sql):
    """As text, with what sessions hold in the clear."""
    tables = superuser_sql.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
    rows = [superuser_sql.execute(f"SELECT t::text FROM {table} t").fetchall() for (table,) in tables]
    return str([rows, [session.get_decoded() for session in Session.objects.all()]])
