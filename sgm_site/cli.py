"""The `sgm` command: a few commands that manage processes, and Django's management commands."""

import argparse
import os
import sys
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name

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
# A command is the function of its name in `sgm_site.commands`. Those that are not listed have a module of their own.
MODULES = {
    **dict.fromkeys(("backup", "restore", "ledger"), "backups"),
    **dict.fromkeys(("web", "worker", "beat"), "servers"),
}
LEDGER_VERBS = {
    "check": "verify a ledger and count what the database lacks of it, changing nothing",
    "replay": "after a restore, end again all that a ledger holds and the database lacks",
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
    "distribute": "Spread a migrated database over the workers of a Citus cluster",
}


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "sgm_site.settings")
    name, *arguments = sys.argv[1:] or ["help"]
    try:
        if name in ("help", "--help", "-h") and not arguments:
            print(overview())
        elif name in ("version", "--version"):
            print(f"sgm {version('sgm')}")
        elif name == "test":
            _run_tests(arguments)
        elif name in PROCESS_COMMANDS:
            options = process_parser(name).parse_args(arguments)
            resolve_name(f"sgm_site.commands.{MODULES.get(name, name)}:{name}")(**vars(options))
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
    commands = "".join(f"  {name:<12}{summary}\n" for name, summary in (PROCESS_COMMANDS | DJANGO_COMMANDS).items())
    others = "Django's own commands, such as check and changepassword, work too."
    return f"usage: sgm COMMAND [--help]\n       sgm --version\n\n{commands}\n{others}"


def process_parser(name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"sgm {name}", description=PROCESS_COMMANDS[name])
    add = parser.add_argument
    match name:
        case "up":
            add("--port", type=_port, default=8000, help="the web server's port (default: 8000)")
            add("--demo", action="store_true", help="add two example tenants and print tokens for them")
        case "status":
            parser.epilog = "The exit status is 0 if all is well."
        case "backup":
            add("file", type=Path, help="the file to write, such as sgm-backup.tar")
        case "restore":
            add("file", type=Path, help="a file that `sgm backup` wrote")
            either = parser.add_mutually_exclusive_group().add_argument
            which = "the ledger to replay (default: the one in SGM_LEDGER, and the one whose place the backup records)"
            either("--ledger", type=Path, metavar="DIR", help=which)
            either(
                "--without-ledger",
                action="store_true",
                help="bring back even what was erased or revoked after the backup",
            )
        case "ledger":
            verbs = parser.add_subparsers(dest="verb", required=True)
            for verb, summary in LEDGER_VERBS.items():
                verbs.add_parser(verb, help=summary).add_argument(
                    "folder", type=Path, metavar="DIR", help="the ledger, such as the old home's ledger/"
                )
        case "provision":
            parser.epilog = (
                "It connects with SGM_SUPERUSER_DATABASE_URL, and takes the names and passwords to set from "
                "DATABASE_URL (the server's role) and SGM_OWNER_DATABASE_URL (the role that migrates). It is safe to "
                "run again. If that administrator is no superuser and lacks a right, it prints the SQL that is left "
                "to run."
            )
        case "web":
            add("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
            add("--port", type=_port, default=8000, help="the port to listen on (default: 8000)")
            # SGM_WEB_PROCESSES: The processes of a web server. Each has its own database connections and copy of the
            # model.
            processes = os.environ.get("SGM_WEB_PROCESSES") or min(os.cpu_count() or 1, 4)
            add("--processes", type=int, default=processes, help="default: SGM_WEB_PROCESSES, or one per core up to 4")
        case "worker":
            # SGM_WORKER_THREADS: The threads of a worker. Each has a database connection, and they share one model.
            add(
                "--threads",
                type=int,
                default=os.environ.get("SGM_WORKER_THREADS") or min(max(os.cpu_count() or 1, 2), 8),
                help="the threads that run sweeps; default: SGM_WORKER_THREADS, or one per core from 2 to 8",
            )
        case "beat":
            parser.epilog = "It wakes the workers every 5 seconds. One is enough, and a second does no harm."
    return parser


def _port(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 65536:
        raise argparse.ArgumentTypeError("a port is a number from 1 to 65535")
    return int(text)


def _run_tests(arguments: list[str]) -> None:
    checkout = Path(__file__).resolve().parents[1]
    if not (checkout / "tests" / "conftest.py").exists():
        raise SetupError("the tests are not part of the installed package; run ./sgm test in a checkout.")
    os.chdir(checkout)
    del os.environ["DJANGO_SETTINGS_MODULE"]  # the suite sets Django up once its own servers run
    os.execv(sys.executable, [sys.executable, "-m", "pytest", *arguments])  # noqa: S606


def _run_django_command(name: str, arguments: list[str]) -> None:
    from django.core.management import execute_from_command_line
    from django.db import OperationalError

    from orgtree.acting.tenancy import Misconfigured

    if name in ("migrate", "distribute"):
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
