"""Fetching the metadata document of a client whose id is a URL."""

import socket
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPException, HTTPSConnection
from ipaddress import IPv6Address, ip_address
from typing import Any
from urllib.parse import ParseResult

from oauth2_provider import cimd
from oauth2_provider.settings import oauth2_settings
from oauthlib.common import Request

from orgtree.tokens import rate_limit
from sgm_site.oauth.clients import InvalidMetadata, InvalidRedirect, checked_metadata

PERSON = "sgm.person"  # a key of `request.META`, which no header can set
FETCHES_A_MINUTE = 10  # for one person


class ForPeopleOnly:
    """Only the consent page fetches. The endpoints that are open to strangers use what it stored."""

    def has_permission(self, request: Request, client_id: str) -> bool:
        if PERSON not in request.headers:
            return False
        rate_limit.count(f"fetch:{request.headers[PERSON]}", FETCHES_A_MINUTE)
        return True


class Fetcher(cimd.SafeMetadataFetcher):
    """The toolkit's checks, on a connection that can be cut.

    The toolkit's own time limit is on each read, so a server that sends a byte now and then could hold it for hours.
    It offers no hook for the connection, and its checks of the URL, the addresses and the answer have only private
    names. A copy of those would miss its fixes, so pyproject.toml pins its version instead.
    """

    def fetch(self, client_id: str) -> tuple[dict[str, Any], int]:
        deadline = time.monotonic() + oauth2_settings.CIMD_FETCH_TIMEOUT_SECONDS
        url = cimd._validate_client_id_url(client_id)
        addresses = cimd._resolve_and_validate(url.hostname, url.port or 443)
        if any(map(_is_special, addresses)):
            raise cimd.CIMDError("the host has an address that is not public")
        for address in addresses:
            try:
                metadata, seconds = self._fetch_from(address, url, deadline)
                return checked_metadata(metadata), seconds
            except (OSError, HTTPException):
                continue
            except (InvalidMetadata, InvalidRedirect) as refusal:
                raise cimd.CIMDError(refusal.message) from None
        raise cimd.CIMDError("no address answered in time")

    def _fetch_from(self, address: str, url: ParseResult, deadline: float) -> tuple[dict[str, Any], int]:
        """Connects to the address that was checked, so that a second look-up cannot give another."""
        context = ssl.create_default_context()
        with (
            socket.create_connection((address, url.port or 443), _seconds_until(deadline)) as plain,
            _cut_at(deadline, plain),
            context.wrap_socket(plain, server_hostname=url.hostname) as encrypted,
        ):
            connection = HTTPSConnection(url.netloc, context=context)
            connection.sock = encrypted
            target = url._replace(scheme="", netloc="").geturl()
            connection.request("GET", target, headers={"Accept": "application/json"})
            with connection.getresponse() as response:
                return self._read_document(response)


def _is_special(address: str) -> bool:
    """Ranges that Python, and so the toolkit, counts as global."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address) and ip not in cimd.NAT64_PREFIX:
        return ip.is_multicast or ip.is_site_local or ip.is_reserved
    return ip.is_multicast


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
