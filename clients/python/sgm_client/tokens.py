"""Getting, renewing and ending the tokens of a person who signs in. They go only to the account's own address."""

import time
from pathlib import Path
from urllib.parse import urlencode

from sgm_client import saved
from sgm_client.saved import Account
from sgm_client.transport import NOT_SGM, Answer, Failure, SignedOut

SECONDS = 30
EARLY_SECONDS = 60  # a token counts as expired this long before it is


def exchange(account: Account, **grant: str) -> Account:
    answer = _post(account, "/oauth/token", grant)
    match answer.body:
        case {"access_token": str(token), "refresh_token": str(refresh_token), "expires_in": int(life)}:
            scopes = str(answer.body.get("scope", "")).split()
            return account._replace(
                token=token,
                refresh_token=refresh_token,
                expires_at=time.time() + life - EARLY_SECONDS,
                shares="share" in scopes,
            )
        case {"error": "invalid_grant" | "invalid_client"}:
            raise SignedOut("Signed out: the server has ended this connection. Run `sgm-client setup` again.")
        case {"error": "temporarily_unavailable"} if answer.status == 503:
            raise Failure("The organization is suspended, the workspace is archived, or the server is at fault (503).")
    answer.checked()
    raise Failure(f"{NOT_SGM}.")


def refresh(folder: Path, stale_token: str) -> None:
    """Of all the processes that found this token stale, the first renews it and the others find that done."""
    started = time.monotonic()
    with saved.locked(folder):
        account = saved.load(folder)
        if account.token != stale_token or not account.refresh_token:
            return
        if time.monotonic() - started > SECONDS:  # or they would pile up behind a server that hangs
            raise Failure("The server is slow: it did not renew the credential in time.")
        saved.save(folder, exchange(account, grant_type="refresh_token", refresh_token=account.refresh_token))


def revoke(account: Account) -> None:
    if account.refresh_token:
        answer = _post(account, "/oauth/revoke", {"token": account.refresh_token, "token_type_hint": "refresh_token"})
        if answer.status != 200:
            raise Failure(f"The server refused the request ({answer.status}).")


def _post(account: Account, path: str, form: dict[str, str]) -> Answer:
    body = urlencode({"client_id": account.client_id, **form}).encode()
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    return account.server.request(path, body, headers, time.monotonic() + SECONDS)
