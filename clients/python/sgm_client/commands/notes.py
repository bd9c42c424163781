"""`recall` and `commit`."""

import json
import os
import textwrap
from pathlib import Path

from sgm_client import saved
from sgm_client.connection import DEFAULT_URL
from sgm_client.models import Json
from sgm_client.remote import Remote, account_from_environment
from sgm_client.terminal import say
from sgm_client.transport import Server


def connect(folder: Path) -> tuple[saved.Account, Remote]:
    """With the saved credential, or if there is none, with the environment's."""
    if saved.exists(folder) or "SGM_TOKEN" not in os.environ:
        return saved.load(folder), Remote.of_saved(folder).working_in(Path.cwd())
    account = account_from_environment(Server.at(os.environ.get("SGM_URL") or DEFAULT_URL))
    return account, Remote(account.send).working_in(Path.cwd())


def recall(folder: Path, query: str, as_json: bool) -> int:
    answer = connect(folder)[1].call("recall_memory", {"query": query})
    say(json.dumps(answer) if as_json else "\n\n".join(map(_shown, answer["results"])) or "Nothing matched.")
    return 0


def commit(folder: Path, text: str, scope: str | None, all_projects: bool, as_json: bool) -> int:
    answer = connect(folder)[1].call("commit_memory", {"content": text, "scope": scope, "all_projects": all_projects})
    verb = "Proposed" if answer.get("status") else "Committed" if answer["created"] else "Already there:"
    lines = [f"{verb} {answer['id']} in {_place(answer)}."]
    if answer["redacted"]:
        lines.append(f"Secrets were taken out: {', '.join(answer['redacted'])}.")
    lines += [answer[name] for name in ("private", "note") if answer.get(name)]
    say(json.dumps(answer) if as_json else "\n".join(lines))
    return 0


def _place(memory: Json) -> str:
    scope = memory.get("scope", {})
    return ", ".join(
        [memory["namespace"], *(f"{level} {scope[level]}" for level in ("user", "project") if level in scope)]
    )


def _shown(memory: Json) -> str:
    """The text is indented, so that it cannot pass for another memory's heading."""
    author = next((name for kind, name in memory["author"].items() if name and kind != "home"), "")
    facts = [memory["id"], memory["occurred_at"][:10], _place(memory), f"by {author or memory['author']['home']}"]
    facts += ["weak match"] * (memory.get("match") == "weak") + ["excerpt"] * memory["truncated"]
    if memory.get("possibly_outdated_by"):
        facts.append(f"possibly outdated by {memory['possibly_outdated_by']}")
    heading = "  ".join(facts).replace("\n", " ")
    return f"{heading}\n{textwrap.indent(memory['content'], '    ')}"
