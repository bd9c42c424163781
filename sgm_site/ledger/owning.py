"""A ledger belongs to one database. What a restored copy ended there, the next replay would end in the original."""

import os
from pathlib import Path

from django.conf import settings

from orgtree.storage.identity import database_identity
from sgm_site.installation.home import SetupError, replace_file
from sgm_site.ledger.folder import Folder

OWNER = "database"  # a file in the ledger's folder


def own_folder() -> Path:
    """SGM_LEDGER, unless it holds another database's ledger. A home with its own database then uses its own folder."""
    path, home = settings.SGM_LEDGER, settings.HOME
    if os.environ.get("DATABASE_URL"):
        if _is_anothers(Folder(path)):
            raise SetupError(
                f"the ledger in {path} is another database's, such as the one that this was restored from. "
                "Replay it, and then give SGM_LEDGER an empty folder."
            )
        return path
    return home.own_ledger if _is_anothers(Folder(path)) else path


def claim(folder: Folder) -> None:
    if _owner(folder) != (identity := _identity()):
        replace_file(folder.path / OWNER, identity.encode())
    state = settings.HOME.read_state("ledger")
    if state.get("folder") != str(folder.path) and not os.environ.get("DATABASE_URL"):
        settings.HOME.write_state("ledger", state | {"folder": str(folder.path)})  # for `sgm backup`


def _is_anothers(folder: Folder) -> bool:
    """One that names no owner is an earlier release's, or a copy."""
    if not folder.exists():
        return False
    owner = _owner(folder)
    return owner != _identity() if owner else "restored" in settings.HOME.read_state("ledger")


def _owner(folder: Folder) -> str:
    return (folder.path / OWNER).read_text() if (folder.path / OWNER).exists() else ""


def _identity() -> str:
    """A copy of a home's folder has the same PostgreSQL, so the place counts too."""
    return database_identity() + ("" if os.environ.get("DATABASE_URL") else f" in {settings.HOME.path}")
