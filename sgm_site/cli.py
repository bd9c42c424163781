"""The `sgm` command: a few commands that manage processes, and Django's management commands."""

import argparse
import importlib
import os
import sys
from importlib.metadata import version

from sgm_site.installation.home import SetupError

PROCESS_COMMANDS = {
    "up": "Start everything on this machine, in the foreground",
    "status": "Show what is running, and the embedding backlog",
    "backup": "Write the home's database and keys to one file",
    "restore": "Restore a backup into a new home",
    "ledger": "After a restore, end again what was erased, revoked, rotated or deleted",
    "provision": "Create the database and its roles on your own PostgreSQL",
    "web": "Run a web server",
    "worker": "Run a Celery worker",
    "beat": "Run the Celery scheduler",
    "mcp": "Speak MCP over stdio, forwarding to SGM_URL with SGM_TOKEN",
    "test": "Run the test suite; other arguments go to pytest",
}
DJANGO_COMMANDS = {
    "tenant": "Create, suspend or delete a tenant, or issue it a control token",
    "person": "Give a person a role in a tenant",
    "apply": "Make a tenant's tree, grants and tokens match a YAML file",
    "audit": "Verify a tenant's audit trail, seal it, or print its head",
    "key": "Rotate the secret key, or retire old ones",
    "limits": "Show or set the caps on a tenant's memories",
    "import": "Import memories from Markdown, an export, mem0, the MCP memory server, JSON Lines or CSV",
    "export": "Write a tenant, or one user's memories, as JSON Lines",
    "model": "Download, show or change the embedding model",
    "bootstrap": "Create the first operator",
    "migrate": "Bring the database's schema up to date",
}


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "sgm_site.settings")
    name, *arguments = sys.argv[1:] or ["help"]
    try:
        if name in ("help", "--help", "-h") and not arguments:
            print(overview())
        elif name in ("version", "--version"):
            print(f"sgm {version('sgm')}")
        elif name in PROCESS_COMMANDS:
            _run_process_command(name, arguments)
        else:
            _run_django_command(name, arguments)
    except SetupError as error:
        sys.exit(f"sgm: {error}")
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"sgm: {error.filename}: {error.strerror}.")
    except KeyboardInterrupt:
        sys.exit(130)


def overview() -> str:
    commands = "".join(f"  {name:<10}{summary}\n" for name, summary in (PROCESS_COMMANDS | DJANGO_COMMANDS).items())
    others = "Django's own commands, such as check and changepassword, work too."
    return f"usage: sgm COMMAND [--help]\n       sgm --version\n\n{commands}\n{others}"


def process_parser(name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"sgm {name}", description=PROCESS_COMMANDS[name])
    importlib.import_module(f"sgm_site.commands.{name}").add_arguments(parser)
    return parser


def _run_process_command(name: str, arguments: list[str]) -> None:
    options = argparse.Namespace(arguments=arguments) if name == "test" else process_parser(name).parse_args(arguments)
    importlib.import_module(f"sgm_site.commands.{name}").run(options)


def _run_django_command(name: str, arguments: list[str]) -> None:
    from django.core.management import execute_from_command_line
    from django.db import OperationalError

    from orgtree.acting.tenancy import Misconfigured

    if name == "migrate":
        os.environ["SGM_AS_OWNER"] = "1"
    try:
        execute_from_command_line(["sgm", name, *arguments])
    except Misconfigured as error:
        raise SetupError(str(error)) from error
    except OperationalError as error:
        cause = str(error).partition("\n")[0]
        raise SetupError(
            f"PostgreSQL is not available ({cause}). Start `sgm up` with the same SGM_HOME, or check DATABASE_URL."
        ) from error
