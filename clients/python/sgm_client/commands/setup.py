import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from sgm_client import forwarder, saved, tokens
from sgm_client.agents.state import forget_all
from sgm_client.agents.wiring import AGENTS, Agent, SettingsError
from sgm_client.commands.status import access
from sgm_client.models import Json
from sgm_client.remote import CHECK_SECONDS, Remote, account_from_environment
from sgm_client.saved import Account
from sgm_client.sign_in import discover, sign_in
from sgm_client.terminal import say
from sgm_client.transport import Failure, Server, SignedOut

REMINDER = (
    "After real work, an agent is asked once to commit what a teammate would need. "
    "To turn that off, run `git config --global sgm.ask false` or set SGM_ASK=0."
)


def setup(folder: Path, names: Sequence[str], url: str | None, sign_in_again: bool) -> int:
    earlier = _saved_in(folder)
    has_token = not sign_in_again and bool(os.environ.get("SGM_TOKEN", "").strip())
    server = _server(url, earlier, has_token)
    briefing = None
    if earlier and earlier.server.url == server.url and not has_token and not sign_in_again:
        briefing = _keep(folder, earlier, server)
    briefing = briefing or _adopt(folder, _with_token(server) if has_token else sign_in(server))
    forwarder.keep_tools(folder)
    say(f"Connected to {server.url} as {briefing['workspace']}. The credential is in {folder}, for you alone to read.")
    say(access(saved.load(folder), briefing))

    names = names or [name for name, agent in AGENTS.items() if agent.is_installed()]
    if not names:
        say(f"No coding agent was found. Name yours, from: {', '.join(AGENTS)}.")
        return 0
    status = _for_each(names, lambda name: _wire(AGENTS[name], folder))
    say(f"\n{REMINDER}")
    return status


def remove(folder: Path, names: Sequence[str]) -> int:
    """With names, the other agents keep the credential."""
    status = _for_each(names or list(AGENTS), lambda name: AGENTS[name].unwire(folder))
    if names or not folder.is_dir():
        say("Done." if names else "No credential was saved.")
        return status
    with saved.locked(folder):
        account = _saved_in(folder)
        forget_all(folder)
        for name in (saved.FILE, saved.DRAFT, forwarder.KNOWN_FILE, saved.LOCK):
            (folder / name).unlink(missing_ok=True)
    with suppress(OSError):  # it holds something of the user's
        folder.rmdir()
    say("The saved credential is deleted.")
    _end(account)
    return status


def _wire(agent: Agent, folder: Path) -> list[str]:
    changes = agent.wire(folder)
    lines = [*changes, agent.approval] if changes else ["Already set up."]
    return lines + [line for line in agent.hindrances() if line not in lines]


def _for_each(names: Sequence[str], change: Callable[[str], list[str]]) -> int:
    """One agent's broken settings do not hold up the others."""
    status = 0
    for name in dict.fromkeys(names):
        try:
            lines = change(name)
        except SettingsError as error:
            lines, status = [f"Nothing was changed. {error}"], 1
        if lines:
            say("\n  ".join([f"\n{AGENTS[name].title}:", *lines]))
    return status


def _saved_in(folder: Path) -> Account | None:
    try:
        return saved.load(folder)
    except SignedOut:
        return None


def _server(url: str | None, earlier: Account | None, has_token: bool) -> Server:
    """Once an address is saved, only --url changes it: a shell may have taken SGM_URL from a repository."""
    if url is not None:
        return Server.at(url)
    named = os.environ.get("SGM_URL")
    if earlier and has_token and named and Server.at(named).url != earlier.server.url:
        raise Failure("SGM_URL is not the saved address. Say with --url which server SGM_TOKEN is for.")
    if earlier:
        return earlier.server
    if named:
        return Server.at(named)
    raise Failure("Give the server's address with --url.")


def _keep(folder: Path, earlier: Account, server: Server) -> Json | None:
    """The briefing, if the saved credential still works."""
    if server != earlier.server:  # another proxy or authority
        discover(server)
        with saved.locked(folder):
            if (account := saved.load(folder)).server.url == server.url:
                saved.save(folder, account._replace(server=server))
    try:
        return Remote.of_saved(folder).briefing()
    except SignedOut:
        if earlier.refresh_token:
            return None
        raise Failure("The server refused the saved token. Set SGM_TOKEN to another, or give --sign-in.") from None


def _with_token(server: Server) -> Account:
    account = account_from_environment(server)
    identity = account.send("/api/v1/whoami", None, {}, time.monotonic() + CHECK_SECONDS).checked()
    return account._replace(shares=not (account.user or identity.get("user")))


def _adopt(folder: Path, account: Account) -> Json:
    """Checks a new credential, saves it in place of the old one, and gives its briefing."""
    try:
        briefing = Remote(account.send).briefing()
        if not briefing["workspace"]:
            raise Failure("This token is not an agent's. Give one whose home is a workspace.")
        writes = any(held["access"] == "write" for held in briefing["namespaces"])
        folder.mkdir(0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        with saved.locked(folder):
            replaced = _saved_in(folder)
            saved.save(folder, account._replace(writes=writes))
    except (Failure, OSError):
        _end(account)
        raise
    _end(replaced)
    return briefing


def _end(account: Account | None) -> None:
    if account and account.refresh_token:
        try:
            tokens.revoke(account)
            say(f"Ended the old connection to {account.server.url}.")
        except Failure as failure:
            say(f"{failure} So end this machine's old connection in the console at {account.server.url}.")
