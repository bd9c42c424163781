"""A ledger belongs to one database. What a restored copy ended there, the next replay would end in the original."""

import os
from pathlib import Path

from django.conf import settings
from filelock import FileLock

from orgtree.storage.identity import database_identity
from sgm_site.installation.home import SetupError, replace_file
from sgm_site.ledger.folder import Folder

OWNER = "database"  # a file in the ledger's folder


def own_folder(*, after_replay: bool = False) -> Path:
    """SGM_LEDGER, unless it holds another database's ledger. A home with its own database then uses its own folder."""
    path, home = settings.SGM_LEDGER, settings.HOME
    if not os.environ.get("DATABASE_URL"):
        return home.own_ledger if _is_anothers(Folder(path), "restored" in home.read_state("ledger")) else path
    if _is_anothers(Folder(path), after_replay):
        raise SetupError(
            f"the ledger in {path} is another database's, such as the one that this was restored from. "
            "Once it is replayed, give SGM_LEDGER an empty folder."
        )
    return path


def claim(folder: Folder) -> None:
    if _owner(folder) != (identity := _identity()):
        replace_file(folder.path / OWNER, "\n".join(identity).encode())
    state = settings.HOME.read_state("ledger")
    if state.get("folder") != str(folder.path) and not os.environ.get("DATABASE_URL"):
        with FileLock(settings.HOME.folder("run") / "ledger.lock"):
            settings.HOME.write_state("ledger", state | {"folder": str(folder.path)})  # for `sgm backup`


def _is_anothers(folder: Folder, is_restored: bool) -> bool:
    if not folder.exists():
        return False
    (database, home), (our_database, our_home) = _owner(folder), _identity()
    if not database:  # an earlier release's, or a copy
        return is_restored
    # A home that was copied has the same PostgreSQL, as has one that was moved.
    return database != our_database or (home not in ("", our_home) and Path(home).exists())


def _owner(folder: Folder) -> tuple[str, str]:
    path = folder.path / OWNER
    database, _, home = (path.read_text() if path.exists() else "").partition("\n")
    return database, home


def _identity() -> tuple[str, str]:
    return database_identity(), "" if os.environ.get("DATABASE_URL") else str(settings.HOME.path)
