"""The address and the credential that `setup` keeps, and requests with them."""

import json
import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from sgm_client.repository import header_for
from sgm_client.transport import Answer, Failure, Server, SignedOut

FILE = "credential.json"
DRAFT = "credential.json.new"
LOCK = "lock"


class Account(NamedTuple):
    server: Server
    token: str
    user: str | None = None  # sent as SGM-User
    writes: bool = True
    shares: bool = True  # whether its TEAM commits reach the team
    # Of a person who signed in.
    client_id: str | None = None
    refresh_token: str | None = None
    expires_at: float | None = None

    def send(self, path: str, body: bytes | None, headers: Mapping[str, str], deadline: float) -> Answer:
        own = {"Authorization": f"Bearer {self.token}"} | ({"SGM-User": self.user} if self.user else {})
        return self.server.request(path, body, {**headers, **own}, deadline)


def default_folder() -> Path:
    base = Path(os.environ.get("XDG_CONFIG_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".config") / "sgm-client"


def command(folder: Path, *arguments: str) -> list[str]:
    """Runs this client on this folder, whatever the environment and the current folder hold.

    It names a file, since `-I` hides a package that was installed with `--user` from `-m`.
    """
    return [sys.executable, "-I", str(Path(__file__).with_name("__main__.py")), *arguments, "--config", str(folder)]


def exists(folder: Path) -> bool:
    return (folder / FILE).exists()


def load(folder: Path) -> Account:
    try:
        fields = json.loads((folder / FILE).read_bytes())
        return Account(**fields | {"server": Server(**fields["server"])})
    except FileNotFoundError:
        raise SignedOut("Not set up. Run `sgm-client setup --url URL`.") from None
    except (OSError, ValueError, TypeError, KeyError):
        raise SignedOut(f"{folder / FILE} cannot be read. Run `sgm-client setup --url URL`.") from None


def save(folder: Path, account: Account) -> None:
    """Call it under `locked`."""
    draft = folder / DRAFT
    draft.unlink(missing_ok=True)
    with open(draft, "x", opener=private) as file:
        json.dump(account._asdict() | {"server": account.server._asdict()}, file, indent=2)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(folder / FILE)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """For whoever changes the credential. Readers need no lock, since the file is replaced whole."""
    import fcntl  # which Windows lacks

    with open(folder / LOCK, "a", opener=private) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def private(path: str, flags: int) -> int:
    """An opener. A file that is missing is made, for this user alone."""
    return os.open(path, flags | os.O_CREAT, 0o600)


def post(folder: Path, path: str, body: Any, *, project: str | None, seconds: float) -> dict[str, Any]:
    """The server's answer to JSON, within so many seconds in all, or else a `Failure`."""
    return send(folder, path, json.dumps(body).encode(), header_for(project), time.monotonic() + seconds).checked()


def send(folder: Path, path: str, body: bytes, headers: Mapping[str, str], deadline: float) -> Answer:
    account = load(folder)
    is_expired = account.expires_at is not None and account.expires_at < time.time()
    answer = Answer(401, None) if is_expired else account.send(path, body, headers, deadline)
    if answer.status == 401 and account.refresh_token:
        _refresh(folder, account, deadline)
        answer = load(folder).send(path, body, headers, deadline)
    if answer.status == 401:
        raise SignedOut(
            "Signed out: the server refused the saved credential. Unless the organization is suspended or the "
            "workspace is archived, run `sgm-client setup` again."
        )
    return answer


def _refresh(folder: Path, stale: Account, deadline: float) -> None:
    """In a process of its own, which saves the new tokens even if this one gives up or is killed."""
    from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired

    child = Popen(command(folder, "refresh"), stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True)
    try:
        reason = child.communicate(stale.token.encode(), deadline - time.monotonic())[0].decode().strip()
    except TimeoutExpired:
        raise Failure("The server is slow: it did not renew the credential in time.") from None
    if child.returncode:
        kind = SignedOut if reason.startswith("Signed out") else Failure
        raise kind(reason or f"The credential in {folder} could not be renewed.")
