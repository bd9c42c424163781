"""The rate limit and Celery's broker read REDIS_URL alike. The servers here are real, on loopback."""

import contextlib
import os
import runpy
import subprocess
from types import SimpleNamespace

import pytest
import redis
import trustme
from celery import Celery
from kombu.exceptions import OperationalError

from orgtree.errors import RateLimited
from orgtree.redis_address import RedisAddress
from orgtree.tokens import rate_limit
from sgm_site.embedded.programs import program
from sgm_site.embedded.redis import redis_answers
from sgm_site.installation.home import SetupError
from tests.e2e.server import eventually, free_port


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """A server and two sentinels. Its certificate is for 127.0.0.1 alone, and it listens on 127.0.0.2 too."""
    folder, authority = tmp_path_factory.mktemp("redis"), trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    ports = {name: free_port() for name in ("plain", "tls", "sentinel", "tls_sentinel", "down")}
    tls = "tls-cert-file server.pem\ntls-key-file server.pem\ntls-ca-cert-file ca.pem\ntls-auth-clients no\n"
    watch = "sentinel monitor main 127.0.0.1 {} 1\nsentinel auth-pass main p@ss;\n"
    configurations = {
        "plain": f'port {ports["plain"]}\ntls-port {ports["tls"]}\n{tls}requirepass p@ss;\nsave ""\n',
        "sentinel": f"port {ports['sentinel']}\nrequirepass watch\n{watch.format(ports['plain'])}",
        "tls_sentinel": f"port 0\ntls-port {ports['tls_sentinel']}\n{tls}tls-replication yes\n"
        + watch.format(ports["tls"]),
    }
    with contextlib.ExitStack() as stack:
        for name, text in configurations.items():
            (folder / name).write_text(f"bind 127.0.0.1 127.0.0.2\n{text}")
            command = [program("redis-server"), name, *(["--sentinel"] if "sentinel" in name else [])]
            stack.callback(stack.enter_context(subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)).kill)
        names = ports | {"ca": f"ssl_ca_certs={folder / 'ca.pem'}", "login": ":p%40ss%3B"}
        eventually(lambda: all(redis_answers(url.format(**names)) for url in WORKING))
        client = stack.enter_context(redis.Redis("127.0.0.1", ports["plain"], db=3, password="p@ss;"))
        yield SimpleNamespace(names=names, client=client)


WORKING = [
    "redis://{login}@127.0.0.1:{plain}/3",
    "redis://default{login}@127.0.0.1:{plain}?db=3&socket_timeout=9",
    "rediss://{login}@127.0.0.1:{tls}/3?{ca}",
    "rediss://{login}@127.0.0.1:{tls}/3?{ca}&ssl_cert_reqs=CERT_REQUIRED",
    "rediss://{login}@127.0.0.1:{tls}/3?{ca}&ssl_cert_reqs=required",
    "rediss://{login}@127.0.0.1:{tls}/3?ssl_cert_reqs=CERT_NONE",
    "rediss://{login}@127.0.0.2:{tls}/3?{ca}&ssl_check_hostname=false",
    "sentinel://{login}@127.0.0.1:{down};sentinel://127.0.0.1:{sentinel}/3?master_name=main&sentinel_password=watch",
    "sentinels://{login}@127.0.0.1:{tls_sentinel}/3?master_name=main&{ca}",
]
UNTRUSTED = [
    "rediss://{login}@127.0.0.1:{tls}/3",
    "rediss://{login}@127.0.0.1:{tls}/3?ssl_cert_reqs=CERT_REQUIRED",
    "rediss://{login}@127.0.0.2:{tls}/3?{ca}",
    "sentinels://{login}@127.0.0.1:{tls_sentinel}/3?master_name=main",
]


@pytest.fixture
def read_settings(monkeypatch):
    def read(url):
        monkeypatch.setitem(os.environ, "REDIS_URL", url)
        return runpy.run_path("sgm_site/settings.py")

    return read


@pytest.mark.parametrize("url", WORKING + UNTRUSTED)
def test_both_reach_one_database_and_neither_trusts_an_unverified_server(servers, read_settings, settings, url):
    servers.client.flushall()
    settings.REDIS_URL = url.format(**servers.names)
    with Celery(set_as_current=False) as app, contextlib.suppress(OperationalError):
        app.config_from_object(read_settings(settings.REDIS_URL), namespace="CELERY")
        with app.connection_for_write(transport_options={"max_retries": 0}) as broker:
            app.send_task("a task", connection=broker)

    with contextlib.suppress(RateLimited):  # several tries, since a busy machine can miss the limiter's time-out
        eventually(lambda: rate_limit.count("a token", 1) or url in UNTRUSTED)

    reached = (servers.client.llen("celery"), len(servers.client.keys("sgm:rate*")))
    assert reached == ((1, 1) if url in WORKING else (0, 0))


@pytest.mark.pure
@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("amqp://:hunter2@localhost", "must look like"),
        ("redis://:hunter2/x@localhost", "must look like"),
        ("redis://:hunter2@localhost/first", "must look like"),
        ("sentinel://:hunter2@localhost/0", "master_name"),
        ("rediss://:hunter2@localhost?ssl_cert_reqs=yes", "required, optional or none"),
        ("rediss://:hunter2@localhost?ssl_ca_certs=/no/such.pem", "no file in ssl_ca_certs"),
        ("rediss://:hunter2@localhost?ssl_cert_req=none", "option that is unknown"),
        ("redis://:hunter2@localhost?ssl_cert_reqs=required", "its scheme does not take"),
    ],
)
def test_a_bad_url_stops_the_start_and_is_not_quoted(read_settings, url, advice):
    with pytest.raises(SetupError, match=f"REDIS_URL .*{advice}") as caught:
        read_settings(url)

    assert "hunter2" not in str(caught.value)


@pytest.mark.pure
def test_an_ipv6_address_keeps_its_brackets():
    assert RedisAddress.parse("redis://[::1]").broker_url() == "redis://:@[::1]:6379/0"
