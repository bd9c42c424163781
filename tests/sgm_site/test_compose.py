"""compose.yaml's settings, given to the same proxy handling that `sgm web` uses. No container or socket is involved."""

import re
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from starlette.testclient import TestClient
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from sgm_site.asgi import Application

WEB = YAML(typ="safe").load(Path(__file__).parents[2] / "compose.yaml")["services"]["web"]


@pytest.mark.parametrize(
    ("peer", "status"), [("172.18.0.1", 401), ("192.168.65.1", 401), ("10.89.0.1", 401), ("203.0.113.9", 301)]
)
def test_a_tls_proxy_that_arrives_from_dockers_gateway_is_not_redirected(settings, peer, status):
    settings.SECURE_SSL_REDIRECT = True
    trusted = re.fullmatch(r"\$\{SGM_TRUSTED_PROXIES:-(.*)\}", WEB["environment"]["SGM_TRUSTED_PROXIES"])[1]
    client = TestClient(ProxyHeadersMiddleware(Application(), trusted), "http://localhost", client=(peer, 40000))

    response = client.get("/api/v1/whoami", headers={"X-Forwarded-Proto": "https"}, follow_redirects=False)

    assert response.status_code == status


def test_only_the_host_can_reach_the_port_that_trusts_those_addresses():
    assert [port.partition(":")[0] for port in WEB["ports"]] == ["127.0.0.1"]
