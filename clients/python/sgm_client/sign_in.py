"""Signing in through the browser: OAuth's code flow with PKCE, which returns to a port on this machine."""

import json
import queue
import secrets
import socket
import threading
import time
import webbrowser
from base64 import urlsafe_b64encode
from hashlib import sha256
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from sgm_client import tokens
from sgm_client.saved import Account
from sgm_client.terminal import say
from sgm_client.transport import Failure, Server

WAIT_SECONDS = 600


def discover(server: Server) -> dict[str, Any]:
    deadline = time.monotonic() + tokens.SECONDS
    return server.request("/.well-known/oauth-authorization-server", None, {}, deadline).checked()


def sign_in(server: Server) -> Account:
    metadata = discover(server)
    issuer, page = metadata.get("issuer"), str(metadata.get("authorization_endpoint"))
    if issuer != server.url or not page.startswith(f"{issuer}/"):
        raise Failure(f"The server gives its address as {issuer}, so that is the --url to sign in at.")
    verifier = secrets.token_urlsafe(48)
    with _Listener() as listener:
        redirect_uri = f"http://127.0.0.1:{listener.server_address[1]}/callback"
        client = {"client_id": _register(server, redirect_uri), "redirect_uri": redirect_uri}
        query = client | {
            "response_type": "code",
            "scope": "read write share",
            "state": listener.state,
            "code_challenge": urlsafe_b64encode(sha256(verifier.encode()).digest()).decode().rstrip("="),
            "code_challenge_method": "S256",
            "resource": f"{server.url}/mcp",
        }
        returned = listener.return_from(f"{page}?{urlencode(query)}")
    if returned.get("iss") != issuer:
        raise Failure("The browser came back from another server, so you are not signed in.")
    if "code" not in returned:
        raise Failure(f"The connection was not allowed ({returned.get('error')}).")
    grant = {"code": returned["code"], "code_verifier": verifier, "redirect_uri": redirect_uri}
    account = Account(server, "", client_id=client["client_id"])
    return tokens.exchange(account, grant_type="authorization_code", **grant)


def _register(server: Server, redirect_uri: str) -> str:
    metadata = {
        "client_name": f"sgm-client on {socket.gethostname()}",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "token_endpoint_auth_method": "none",
    }
    deadline = time.monotonic() + tokens.SECONDS
    return server.request("/oauth/register", json.dumps(metadata).encode(), {}, deadline).checked()["client_id"]


class _Listener(ThreadingTCPServer):
    daemon_threads = True  # a browser opens connections that it never uses

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Return)
        self.state = secrets.token_urlsafe(24)
        self.returns: queue.SimpleQueue[dict[str, str]] = queue.SimpleQueue()

    def return_from(self, link: str) -> dict[str, str]:
        say('Sign in with your browser. For teammates to find your notes, choose "Also share with my team".')
        say(f"If it does not open, go to:\n\n{link}\n")
        threading.Thread(target=self.serve_forever, args=[0.1], daemon=True).start()
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()  # it may wait for the browser to end
        try:
            return self.returns.get(timeout=WAIT_SECONDS)
        except queue.Empty:
            raise Failure("Nobody signed in. Where there is no browser, set SGM_TOKEN to an agent's token.") from None
        finally:
            self.shutdown()


class _Return(BaseHTTPRequestHandler):
    server: _Listener

    def do_GET(self) -> None:
        query = dict(parse_qsl(urlsplit(self.path).query))
        if not secrets.compare_digest(query.get("state", "").encode(), self.server.state.encode()):
            self.send_error(400, "This is not the sign-in that sgm-client is waiting for")
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        self.wfile.write(b"You can close this page and go back to the terminal.")
        self.server.returns.put(query)

    def log_message(self, *arguments: Any) -> None:
        """The request's line holds the code."""
