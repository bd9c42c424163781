"""The command `sgm-client`. Each branch imports what it needs, since a hook starts before every prompt."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from sgm_client import saved
from sgm_client.transport import Failure

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace


def main() -> None:
    match sys.argv[1:]:
        # Not through argparse, which is slow to import, and whose status for a mistake would block the prompt.
        case ["hook", *rest] if not {"-h", "--help"} & set(rest):
            from sgm_client.agents.hook import run

            run("".join(rest[:1]), Path(rest[2]) if rest[1:-1] == ["--config"] else saved.default_folder())
        case ["refresh", "--config", folder]:  # started by `saved.send`, which reads the reason
            from sgm_client.tokens import refresh

            try:
                refresh(Path(folder), sys.stdin.read())
            except Failure as failure:
                sys.stdout.buffer.write(str(failure).encode(errors="replace"))
                sys.exit(1)
        case _:
            from sgm_client.terminal import say

            try:
                sys.exit(_run(_parser().parse_args()))
            except (Failure, OSError) as error:
                say(f"sgm-client: {error}", sys.stderr)
                sys.exit(1)
            except KeyboardInterrupt:
                sys.exit(130)


def _parser() -> "ArgumentParser":
    from argparse import ArgumentParser

    parser = ArgumentParser(prog="sgm-client")
    commands = parser.add_subparsers(required=True, dest="command", metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.add_argument("--config", type=Path, metavar="FOLDER", help="In place of ~/.config/sgm-client")
        return added

    setup = command("setup", "Sign in, or take SGM_TOKEN, and give your coding agents the hooks and the MCP entry")
    setup.add_argument("agents", nargs="*", metavar="AGENT", help="claude, codex, gemini or cursor; or those installed")
    setup.add_argument("--url", help="The server's address; a second run knows it")
    choice = setup.add_mutually_exclusive_group()
    choice.add_argument("--sign-in", action="store_true", help="Sign in again, and end the saved connection")
    choice.add_argument("--remove", action="store_true", help="Undo it for the agents named, or else altogether")
    command("status", "Show the server, workspace and project, whether each agent is wired, and what is wrong")
    recall = command("recall", "Search this repository's project, and the notes that have none")
    recall.add_argument("query", metavar="QUERY")
    commit = command("commit", "Save a note in this repository's project")
    commit.add_argument("text", metavar="TEXT")
    commit.add_argument("--scope", help="LOCAL, the default, or TEAM")
    commit.add_argument("--all-projects", action="store_true", help="The note holds in every project")
    for each in (recall, commit):
        each.add_argument("--json", action="store_true", help="Print the tool's answer")
    command("hook", "What an agent runs, with its event on standard input").add_argument("agent", metavar="AGENT")
    mcp = command(
        "mcp",
        "Speak MCP over stdio, forwarding to SGM_URL with SGM_TOKEN, and SGM_USER and SGM_PROJECT if they are set; "
        "with --config, or with no SGM_URL and SGM_TOKEN, use what setup saved",
    )
    mcp.add_argument("--folder", default="", help="Where the agent works, if that is not the current folder")
    return parser


def _run(given: "Namespace") -> int:
    folder = (given.config or saved.default_folder()).absolute()
    if given.command == "mcp":
        return _mcp(given, folder)
    from sgm_client.agents.wiring import AGENTS
    from sgm_client.commands import notes, setup, status

    if given.command == "recall":
        return notes.recall(folder, given.query, given.json)
    if given.command == "commit":
        return notes.commit(folder, given.text, given.scope, given.all_projects, given.json)
    if given.command == "status":
        return status.status(folder)
    if unknown := [name for name in given.agents if name not in AGENTS]:
        raise Failure(f"There is no agent {unknown[0]}. Choose from: {', '.join(AGENTS)}.")
    if os.name != "posix":
        raise Failure("Setup works on Linux and macOS.")
    if given.remove:
        return setup.remove(folder, given.agents)
    return setup.setup(folder, given.agents, given.url, given.sign_in)


def _mcp(given: "Namespace", folder: Path) -> int:
    from sgm_client import forwarder
    from sgm_client.connection import Connection

    if given.config or (saved.exists(folder) and not {"SGM_URL", "SGM_TOKEN"} & os.environ.keys()):
        # Claude Code promises only its variable. An editor with no folder open may leave a placeholder in --folder.
        named = (Path(name).expanduser() for name in (given.folder, os.environ.get("CLAUDE_PROJECT_DIR")) if name)
        forwarder.forward_saved(folder, next(filter(Path.is_dir, named), Path()).resolve())
        return 0
    try:
        connection = Connection.of()
    except ValueError as error:
        raise Failure(str(error)) from None
    forwarder.forward_stdio(connection)
    return 0
