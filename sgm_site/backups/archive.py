"""A home as one file: a tar archive of a dump of its database and the keys that its tokens and seals need."""

import json
import os
import shutil
import subprocess
import tarfile
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

import psycopg

from sgm_site.embedded.postgres import OWNER, SUPERUSER, has_cluster, running_postgres, start_postgres
from sgm_site.embedded.programs import program
from sgm_site.embedded.supervisor import Supervisor, run_sgm
from sgm_site.installation import secret_keys
from sgm_site.installation.home import Home, SetupError, holds_ledger, replace_file

FORMAT = 1
MANIFEST, DUMP = "manifest.json", "database.dump"
# The database's and Redis's passwords are left out: a restored home makes its own.
KEYS = ("secret", "metrics")


def back_up(home: Home, target: Path) -> None:
    """From one snapshot, so the service may keep running."""
    _require_embedded()
    if target.exists():
        raise SetupError(f"{target} exists already.")
    with running_postgres(home), tempfile.TemporaryDirectory(dir=target.parent) as drafts:
        before = secret_keys.read(home)
        manifest, dump, draft = (Path(drafts) / name for name in (MANIFEST, DUMP, "archive"))
        _run(home, OWNER, "pg_dump", "--format=custom", f"--file={dump}")
        replace_file(manifest, _manifest(home, before))
        draft.touch(mode=0o600)
        with tarfile.open(draft, "w") as archive:
            archive.add(manifest, MANIFEST)
            archive.add(dump, DUMP)
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(target)


def _manifest(home: Home, before: secret_keys.SecretKeys) -> bytes:
    """With the keys of both ends of the dump, during which one may have been added or retired."""
    now = secret_keys.read(home)
    others = dict.fromkeys([*now.next, *now.old, before.current, *before.old])
    keys = {"secret": now.current, "metrics": home.key("metrics")}
    old = [key for key in others if key != now.current]
    ledger = home.read_state("ledger").get("folder", str(home.ledger))
    return json.dumps({"format": FORMAT, "keys": keys, "ledger": ledger, "old_secrets": old}).encode()


def restore(home: Home, source: Path, ledger: Path | None, *, without_ledger: bool) -> str:
    """Returns what replaying said, if there was a ledger. Such a folder is only read."""
    _require_embedded()
    if has_cluster(home):
        raise SetupError(f"{home.path} has a database already. Set SGM_HOME to a new folder.")
    # Restored beside the home's own folders and moved in at the end, so that a failure leaves the home empty.
    with Supervisor(home):
        draft = Home(home.folder("restoring"))
        try:
            with Supervisor(draft) as supervisor:
                for left in ("postgres", "ledger"):  # by an attempt that was killed
                    shutil.rmtree(draft.path / left, ignore_errors=True)
                keys, recorded = _unpack(source, draft.path)
                # A home that has lost its database may hold later keys than the backup, which exist nowhere else.
                keys[secret_keys.OLD] = "\n".join([*secret_keys.held_in(home), keys[secret_keys.OLD]]).strip()
                for name, key in keys.items():
                    draft.replace_key(name, key)
                start_postgres(supervisor)
                _run(draft, SUPERUSER, "pg_restore", "--single-transaction", str(draft.path / DUMP))
                with psycopg.connect(draft.database_url(SUPERUSER), autocommit=True) as admin:
                    had_ledger = admin.execute("SELECT FROM pg_tables WHERE tablename = 'orgtree_ending'").rowcount
                    found = [] if without_ledger else [ledger] if ledger else _ledgers(home, recorded, bool(had_ledger))
                    replayed = _replay(draft, found) if found else ""
                    admin.execute("VACUUM ANALYZE")
            _move_in(draft, home)
        finally:
            shutil.rmtree(draft.path)
    return replayed


def _ledgers(home: Home, recorded: str, required: bool) -> list[Path]:
    """Every one that there is, since any of them may be behind."""
    places = list(dict.fromkeys([home.ledger, Path(recorded or home.ledger), home.own_ledger]))
    found = [place for place in places if holds_ledger(place)]
    if required and not found:
        raise SetupError(
            f"there is no ledger in {' or '.join(map(str, places))}, so whatever was erased or revoked after this "
            "backup would come back. Name it with --ledger DIR, or accept that with --without-ledger.\n"
            "Nothing was restored."
        )
    return found


def _replay(draft: Home, ledgers: list[Path]) -> str:
    try:
        run_sgm(draft, "migrate", "--no-input", "--skip-checks")
        return "".join(
            f"Replayed the ledger in {ledger}.\n"
            + run_sgm(draft, "ledger", "replay", str(ledger.resolve()), SGM_LEDGER=str(draft.own_ledger))
            for ledger in ledgers
        )
    except SetupError as error:
        raise SetupError(f"{error}\nNothing was restored.") from error


def _move_in(draft: Home, home: Home) -> None:
    if holds_ledger(home.own_ledger):  # the lost database's
        home.own_ledger.replace(home.path / f"ledger-before-{datetime.now(UTC):%Y%m%dT%H%M%S}")
    if draft.own_ledger.exists() and not home.own_ledger.exists():
        draft.own_ledger.replace(home.own_ledger)
    home.write_state("ledger", {"folder": str(home.own_ledger), "restored": True})
    os.sync()
    # The old keys go first, so that a crash loses none.
    for path in sorted(draft.folder("keys").iterdir(), key=lambda path: path.name != secret_keys.OLD):
        path.replace(home.folder("keys") / path.name)
    (draft.path / "postgres").replace(home.path / "postgres")


def _unpack(source: Path, folder: Path) -> tuple[dict[str, str], str]:
    """Puts the dump in the folder. Returns the keys, and where the ledger was, if the backup says."""
    try:
        with tarfile.open(source) as archive, (folder / DUMP).open("wb") as dump:
            manifest = json.load(_member(archive, MANIFEST))
            if manifest["format"] != FORMAT:
                raise SetupError(f"{source} was made by a newer SGM. Upgrade to restore it.")
            shutil.copyfileobj(_member(archive, DUMP), dump)
        old = {secret_keys.OLD: "\n".join(manifest.get("old_secrets", ()))}
        keys = {name: str(manifest["keys"][name]) for name in KEYS} | old
        return keys, str(manifest.get("ledger", ""))
    except (tarfile.TarError, EOFError, KeyError, TypeError, ValueError) as error:
        raise SetupError(f"{source} is not an SGM backup, or is cut short.") from error


def _member(archive: tarfile.TarFile, name: str) -> IO[bytes]:
    member = archive.extractfile(name)
    if member is None:
        raise KeyError(name)
    return member


def _run(home: Home, role: str, name: str, *arguments: str) -> None:
    where = ["--host=127.0.0.1", f"--port={home.port('postgres')}", f"--username={role}", "--dbname=sgm"]
    environment = os.environ | {"PGPASSWORD": home.key(f"postgres-{role}")}
    result = subprocess.run([program(name), *where, *arguments], env=environment, capture_output=True, text=True)
    if result.returncode:
        cause = result.stderr.partition("\n")[0]  # later lines can quote a row
        raise SetupError(f"{name} failed: {cause}")


def _require_embedded() -> None:
    if os.environ.get("DATABASE_URL"):
        raise SetupError("with DATABASE_URL set, use pg_dump and pg_restore as the owner, and keep SGM_SECRET_KEY.")
