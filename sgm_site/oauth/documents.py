"""Fetching the metadata document of a client whose id is a URL."""

import json
import re
import socket
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPException, HTTPSConnection
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any
from urllib.parse import SplitResult, urlsplit, urlunsplit

from oauth2_provider import cimd
from oauth2_provider.settings import oauth2_settings
from oauthlib.common import Request

from orgtree.errors import Invalid
from orgtree.tokens import rate_limit
from sgm_site.oauth.clients import checked_metadata
from sgm_site.oauth.parameters import MAX_BYTES

PERSON = "sgm.person"  # a key of `request.META`, which no header can set
FETCHES_A_MINUTE = 10  # for one person
KEPT_SECONDS = 300
_JSON = re.compile(r"application/(.+\+)?json")
_GLOBAL_UNICAST = ip_network("2000::/3")


class ForPeopleOnly:
    """Only the consent page fetches. The endpoints that are open to strangers use what it stored."""

    def has_permission(self, request: Request, client_id: str) -> bool:
        if PERSON not in request.headers:
            return False
        rate_limit.count(f"fetch:{request.headers[PERSON]}", FETCHES_A_MINUTE)
        return True


class Fetcher:
    """In place of the toolkit's, whose time limit is on each read: a slow server could hold that one for hours."""

    def fetch(self, client_id: str) -> tuple[dict[str, Any], int]:
        deadline = time.monotonic() + oauth2_settings.CIMD_FETCH_TIMEOUT_SECONDS
        try:
            url = _checked_url(client_id)
            for address in _public_addresses(url):
                with suppress(OSError, HTTPException):
                    return checked_metadata(self._fetch_from(address, url, deadline), ["none"]), KEPT_SECONDS
        except (Invalid, OSError, RecursionError, ValueError) as error:
            raise cimd.CIMDError("the URL or its document cannot be used") from error
        raise cimd.CIMDError("no address answered in time")

    def _fetch_from(self, address: str, url: SplitResult, deadline: float) -> Any:
        """Connects to the address that was checked, so that a second look-up cannot give another."""
        context = ssl.create_default_context()
        with (
            socket.create_connection((address, url.port or 443), _seconds_until(deadline)) as plain,
            _cut_at(deadline, plain),
            context.wrap_socket(plain, server_hostname=url.hostname) as encrypted,
        ):
            connection = HTTPSConnection(url.netloc, context=context)
            connection.sock = encrypted
            target = urlunsplit(("", "", url.path, url.query, ""))
            connection.request("GET", target, headers={"Accept": "application/json"})
            with connection.getresponse() as response:
                if response.status != 200 or not _JSON.fullmatch(response.headers.get_content_type()):
                    raise ValueError("the answer is not a JSON document")
                if len(body := response.read(MAX_BYTES + 1)) > MAX_BYTES:
                    raise ValueError("the document is too large")
                return json.loads(body)


def _checked_url(client_id: str) -> SplitResult:
    url = urlsplit(client_id)
    is_plain = "@" not in url.netloc and "#" not in client_id and not {".", ".."} & set(url.path.split("/"))
    if not (url.scheme == "https" and url.hostname and url.path and is_plain):
        raise ValueError("a client's id cannot have this form")
    return url


def _public_addresses(url: SplitResult) -> list[str]:
    addresses = [
        str(found[4][0]) for found in socket.getaddrinfo(url.hostname, url.port or 443, proto=socket.IPPROTO_TCP)
    ]
    if not all(map(_is_public, addresses)):
        raise ValueError("the host has an address that is not public")
    return addresses


def _is_public(address: str) -> bool:
    """Python counts multicast as global, and some IPv6 addresses that lead to a private IPv4 one."""
    ip = ip_address(address)
    if ip in cimd.NAT64_PREFIX:
        ip = IPv4Address(ip.packed[-4:])
    if isinstance(ip, IPv6Address) and (ip not in _GLOBAL_UNICAST or ip.sixtofour or ip.teredo):
        return False
    return ip.is_global and not ip.is_multicast


def _seconds_until(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds


@contextmanager
def _cut_at(deadline: float, connection: socket.socket) -> Iterator[None]:
    def cut() -> None:
        with suppress(OSError):
            handle.shutdown(socket.SHUT_RDWR)

    with connection.dup() as handle:  # TLS takes the original over
        timer = threading.Timer(_seconds_until(deadline), cut)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
