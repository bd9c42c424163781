"""A ledger belongs to one database. What a restored copy ended there, the next replay would end in the original."""

import os
from pathlib import Path
from typing import NamedTuple, Self

from django.conf import settings
from filelock import FileLock

from orgtree.storage.installation import database_identity
from sgm_site.installation.home import SetupError, holds_ledger, replace_file

OWNER = "database"  # a file in the ledger's folder


class Owner(NamedTuple):
    database: str
    home: str  # empty unless the database is a home's own

    @classmethod
    def here(cls) -> Self:
        return cls(database_identity(), "" if os.environ.get("DATABASE_URL") else str(settings.HOME.path))

    @classmethod
    def of(cls, folder: Path) -> Self:
        database, _, home = ((folder / OWNER).read_text() if (folder / OWNER).exists() else "").partition("\n")
        return cls(database, home)

    def own_folder(self, *, after_replay: bool = False) -> Path:
        """SGM_LEDGER, unless it holds another database's ledger. A home with its own database then uses its own."""
        path, home = settings.SGM_LEDGER, settings.HOME
        if self.home:
            return home.own_ledger if self._is_anothers(path, "restored" in home.read_state("ledger")) else path
        if self._is_anothers(path, after_replay):
            raise SetupError(
                f"the ledger in {path} is another database's, such as the one that this was restored from. "
                "Once it is replayed, give SGM_LEDGER an empty folder."
            )
        return path

    def claim(self, folder: Path) -> None:
        if Owner.of(folder) != self:
            replace_file(folder / OWNER, "\n".join(self).encode())
        state = settings.HOME.read_state("ledger")
        if self.home and state.get("folder") != str(folder):
            with FileLock(settings.HOME.folder("run") / "ledger.lock"):
                settings.HOME.write_state("ledger", state | {"folder": str(folder)})  # for `sgm backup`

    def _is_anothers(self, folder: Path, is_restored: bool) -> bool:
        if not holds_ledger(folder):
            return False
        database, home = Owner.of(folder)
        if not database:  # an earlier release's, or a copy
            return is_restored
        # A home that was copied has the same PostgreSQL, as has one that was moved.
        return database != self.database or (home not in ("", self.home) and Path(home).exists())
