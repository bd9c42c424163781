"""Reads REDIS_URL once for both redis-py and Celery, which would each read it in a way of their own."""

import ssl
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from redis import Redis, RedisError, Sentinel
from redis.backoff import NoBackoff
from redis.connection import URL_QUERY_ARGUMENT_PARSERS, to_bool
from redis.exceptions import AskError, ClusterCrossSlotError, ClusterDownError
from redis.retry import Retry

CLUSTER = "REDIS_URL names a Redis in cluster mode, which Celery's queue cannot use. Give one server, or sentinels."
_PORTS = {"redis": 6379, "rediss": 6379, "sentinel": 26379, "sentinels": 26379}
_CHECKS = {"required": ssl.CERT_REQUIRED, "optional": ssl.CERT_OPTIONAL, "none": ssl.CERT_NONE}
_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
# Time-outs and the like, which SGM sets for itself.
_IGNORED = {name for name in URL_QUERY_ARGUMENT_PARSERS if not name.startswith("ssl")} | {"client_name"}


@dataclass(frozen=True, repr=False)
class RedisAddress:
    hosts: list[tuple[str, int]]  # the server, or its sentinels
    username: str | None
    password: str | None
    database: int
    tls: dict[str, Any]  # empty without TLS
    master_name: str | None
    sentinel_password: str | None

    @classmethod
    def parse(cls, url: str) -> Self:
        """A ValueError ends the sentence "The URL…", and quotes nothing, since any part might be a password's."""
        try:
            parts = [urlsplit(part) for part in (url.split(";") if url.startswith("sentinel") else [url])]
            first = parts[0]
            hosts = [(part.hostname or "localhost", part.port or _PORTS[part.scheme]) for part in parts]
            options = {name: value for part in parts for name, value in parse_qsl(part.query)}
            database = int(options.pop("db", "") or next(filter(None, (part.path.strip("/") for part in parts)), 0))
        except (KeyError, ValueError):
            raise ValueError(
                "must look like redis://:PASSWORD@HOST:6379/0, or begin with rediss://, sentinel:// or sentinels://"
            ) from None
        tls = _take_tls(options) if first.scheme in ("rediss", "sentinels") else {}
        master_name = sentinel_password = None
        if first.scheme.startswith("sentinel"):
            master_name, sentinel_password = options.pop("master_name", None), options.pop("sentinel_password", None)
            if not master_name:
                raise ValueError("must name what the sentinels watch, with ?master_name=NAME")
        username = unquote(first.username or "") or options.pop("username", "") or None
        password = unquote(first.password or "") or options.pop("password", "") or None
        if options.keys() - _IGNORED:  # likely a misspelling, or TLS that would not be used
            raise ValueError("has an option that is unknown, or that its scheme does not take")
        return cls(hosts, username, password, database, tls, master_name, sentinel_password)

    def client(self, timeout: float) -> Redis:
        """It never tries twice."""
        patience: dict[str, Any] = {
            "socket_timeout": timeout,
            "socket_connect_timeout": timeout,
            "retry": Retry(NoBackoff(), 0),
        }
        options = patience | self.tls
        options.update(username=self.username, password=self.password, db=self.database, ssl=bool(self.tls))
        if not self.master_name:
            return Redis(*self.hosts[0], **options)
        sentinels = Sentinel(self.hosts, sentinel_kwargs=self._sentinel_options() | patience)
        return sentinels.master_for(self.master_name, **options)

    def broker_url(self) -> str:
        """With no options: Celery takes those from `tls` and `broker_options`."""
        scheme = "sentinel" if self.master_name else "rediss" if self.tls else "redis"
        login = ":".join(quote(text or "", safe="") for text in (self.username, self.password))
        hosts = (f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in self.hosts)
        return ";".join(f"{scheme}://{login}@{host}/{self.database}" for host in hosts)

    def broker_options(self, **timeouts: float) -> dict[str, Any]:
        if not self.master_name:
            return timeouts
        sentinel_options = self._sentinel_options() | timeouts | {"retry": Retry(NoBackoff(), 0)}
        return timeouts | {"master_name": self.master_name, "sentinel_kwargs": sentinel_options}

    def _sentinel_options(self) -> dict[str, Any]:
        return {"password": self.sentinel_password, "ssl": bool(self.tls)} | self.tls


@cache
def redis_client(url: str, timeout: float = 1) -> Redis:
    return RedisAddress.parse(url).client(timeout)


def is_cluster(url: str) -> bool:
    """False if it does not answer. It tries what a cluster refuses, since hosted services may hide INFO."""
    try:
        redis_client(url).exists("sgm:a", "sgm:b")  # in two slots
    except (AskError, ClusterCrossSlotError, ClusterDownError):
        return True
    except RedisError as error:
        return "cluster mode" in str(error)  # to SELECT, of any database but 0
    return False


def _take_tls(options: dict[str, str]) -> dict[str, Any]:
    check = _CHECKS.get(options.pop("ssl_cert_reqs", "required").lower().removeprefix("cert_"))
    if check is None:
        raise ValueError("takes required, optional or none for ssl_cert_reqs")
    check_name = bool(to_bool(options.pop("ssl_check_hostname", "true"))) and check != ssl.CERT_NONE
    files = {name: options.pop(name) for name in _FILES if name in options}
    for name, path in files.items():
        if not Path(path).is_file():
            raise ValueError(f"names no file in {name}")
    return {"ssl_cert_reqs": check, "ssl_check_hostname": check_name} | files
