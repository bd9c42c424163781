from collections.abc import Iterator
from pathlib import Path

from sgm_client import repository, saved
from sgm_client.agents.state import last_failure
from sgm_client.agents.wiring import AGENTS, SettingsError
from sgm_client.commands.notes import connect
from sgm_client.models import Json
from sgm_client.terminal import say
from sgm_client.transport import Failure

HOOK_SECONDS = 1.5


def status(folder: Path) -> int:
    faults: list[Exception] = []
    try:
        for line in _connection(folder):
            say(line)
    except Failure as failure:
        faults.append(failure)
    for name, agent in AGENTS.items():
        try:
            if agent.is_wired(folder):
                say("\n  ".join([f"{agent.title}: wired", *agent.hindrances()]))
            else:
                say(f"{agent.title}: not wired" + " (not installed)" * (not agent.is_installed()))
        except SettingsError as error:
            faults.append(error)
        if why := last_failure(folder, name):
            say(f"  Its last hook was quiet. {why}")
    for fault in faults:
        say(f"Problem: {fault}")
    return 1 if faults else 0


def _connection(folder: Path) -> Iterator[str]:
    account, remote = connect(folder)
    yield f"Server: {account.server.url}" + " (through a proxy)" * bool(account.server.proxy)
    yield f"Project: {repository.project_of(repository.find(Path.cwd())) or 'none, since this is not a git repository'}"
    briefing = remote.briefing()
    yield f"Workspace: {briefing['workspace']}"
    if not saved.exists(folder):
        raise Failure("Not set up: the hooks do not use SGM_URL and SGM_TOKEN. Run `sgm-client setup --url URL`.")
    yield f"Access: {access(account, briefing)}"
    # As a hook asks, but with no room, so that no memory counts as given.
    remote.post("/api/v1/context", {"prompt": "ok", "budget": 0}, HOOK_SECONDS).checked()


def access(account: saved.Account, briefing: Json) -> str:
    change = " To change that, run `sgm-client setup --sign-in`." if account.refresh_token else ""
    if not account.writes:
        return f"Agents can recall, but not commit.{change}"
    if not briefing["team"]:
        return "Agents can recall and commit. The workspace is in no team, so there are no TEAM commits."
    if not account.shares:
        why = "sharing was not allowed when you signed in" if account.refresh_token else "they are made for one user"
        return f"Agents can recall and commit. TEAM commits stay private, since {why}.{change}"
    return f"Agents can recall and commit. TEAM commits are shared with {briefing['team']}."
