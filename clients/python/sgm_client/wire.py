"""One exchange of HTTP/1.1. With `http.client`, which imports `email` and `ssl`, a hook starts too slowly."""

import socket
from collections.abc import Mapping
from contextlib import suppress
from io import BufferedReader
from urllib.parse import SplitResult

LONGEST_LINE = 2**16


def connect(address: SplitResult, seconds: float) -> socket.socket:
    port = address.port or (443 if address.scheme == "https" else 80)
    return socket.create_connection((address.hostname, port), seconds)


def tunnel(proxy: socket.socket, server: SplitResult, headers: Mapping[str, str]) -> None:
    target = server.netloc if server.port else f"{server.netloc}:443"
    proxy.sendall(_head(f"CONNECT {target}", {"Host": target, **headers}))
    with proxy.makefile("rb") as stream:
        if _read_head(stream)[0] != 200:
            raise ConnectionRefusedError


def exchange(peer: socket.socket, request: str, headers: Mapping[str, str], body: bytes) -> tuple[int, bytes]:
    """`request` is the method and the target. Gives the answer's status and body."""
    head = _head(request, {**headers, "Content-Length": str(len(body)), "Connection": "close"})
    with suppress(ConnectionError):  # a refusal may come before the body has been read
        peer.sendall(head + body)
    with peer.makefile("rb") as stream:
        status, fields = _read_head(stream)
        while status < 200:
            status, fields = _read_head(stream)
        if fields.get(b"transfer-encoding") != b"chunked":
            return status, stream.read(int(fields.get(b"content-length", -1)))
        chunks = []
        while size := int(stream.readline(LONGEST_LINE).partition(b";")[0], 16):
            chunks.append(stream.read(size))
            stream.readline(LONGEST_LINE)
        return status, b"".join(chunks)


def _head(request: str, headers: Mapping[str, str]) -> bytes:
    lines = [f"{request} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    if set("".join(lines)) & set("\r\n\0"):
        raise ValueError("A header holds a line break.")
    return "\r\n".join([*lines, "", ""]).encode()  # the server reads names as UTF-8


def _read_head(stream: BufferedReader) -> tuple[int, dict[bytes, bytes]]:
    if not (first := stream.readline(LONGEST_LINE)).startswith(b"HTTP/1."):
        raise ConnectionResetError
    fields = {}
    while line := stream.readline(LONGEST_LINE).strip().lower():
        name, _, value = line.partition(b":")
        fields[name] = value.strip()
    return int(first.split()[1]), fields
