import pytest


@pytest.fixture(autouse=True)
def quick_passwords(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def admin(acme):
    from tests.sgm_site.console.visitors import Visitor

    return Visitor.of(acme, "ada", "admin")


@pytest.fixture
def auditor(acme):
    from tests.sgm_site.console.visitors import Visitor

    return Visitor.of(acme, "otto", "auditor")


@pytest.fixture
def operator(acme):
    from django.contrib.auth.models import User

    from tests.sgm_site.console.visitors import PASSWORD, Visitor

    return Visitor(User.objects.create_superuser("operator", password=PASSWORD), "acme")
