import pytest


@pytest.fixture(scope="session")
def running_provider():
    from tests.sgm_site.console.sign_in.provider import Provider

    with Provider.running() as provider:
        yield provider


@pytest.fixture
def provider(running_provider, settings):
    settings.SGM_OIDC_ISSUER = running_provider.issuer
    settings.SGM_OIDC_CLIENT_ID, settings.SGM_OIDC_CLIENT_SECRET = "sgm", "the client's secret"
    return running_provider


@pytest.fixture
def app(admin):
    """The authenticator app of the admin, who has turned the second factor on with it."""
    from tests.sgm_site.console.sign_in.steps import App

    return App(admin)
