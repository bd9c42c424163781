"""What `sgm ledger check` and `sgm ledger replay` do and say, once Django is set up."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from orgtree.callers import command_actor
from sgm_site.backups.keeping import bring_up_to_date
from sgm_site.backups.ledger import Head
from sgm_site.backups.replaying import Report, check, replay
from sgm_site.backups.signing import Signer, successors_of
from sgm_site.installation import secret_keys
from sgm_site.installation.home import SetupError
from sgm_site.installation.key_check import register_key

NOT_REPLAYED = "Settings, review, locks and corrections are as they were at the backup. Look over those that matter."


def check_and_tell(path: Path) -> None:
    _require_migrated()
    report = check(path)
    lacking = sorted(Counter(ending.kind for ending in report.lacking).items())
    print(_intact(report), *(f"  not replayed {kind}: {count:,}" for kind, count in lacking), sep="\n")
    if _later_keys(report.head):
        print("The ledger knows a later secret key than the one that signs here.")


def _require_migrated() -> None:
    migrations = MigrationExecutor(connection)
    if migrations.migration_plan(migrations.loader.graph.leaf_nodes()):
        raise SetupError("the database is of an earlier release. Run `sgm migrate` first.")


def replay_and_tell(path: Path) -> None:
    _require_migrated()
    report = replay(command_actor(), path)
    print(*_summary(report), *_follow_rotation(report.head), sep="\n")
    if report.failures:
        raise SetupError("\n  ".join(["these entries could not be replayed, so do not serve yet:", *report.failures]))
    try:
        bring_up_to_date(after_replay=True)
    except (SetupError, OSError) as error:
        print(f"The replay is complete, but this machine's own ledger cannot be written: {error}")


def _intact(report: Report) -> str:
    newest = f", the newest of {report.newest:%Y-%m-%dT%H:%M:%SZ}" if report.newest else ""
    return f"The ledger is intact. Entries: {report.entries:,}{newest}. New to this database: {len(report.lacking):,}."


def _summary(report: Report) -> Iterator[str]:
    yield _intact(report)
    yield from (f"  replayed {kind}: {count:,}" for kind, count in sorted(report.changed.items()))
    if report.advice:
        yield "To finish by hand:"
        yield from (f"  {advice}" for advice in dict.fromkeys(report.advice))
    yield NOT_REPLAYED


def _later_keys(head: Head) -> set[str]:
    """By the endorsements, since a worker that started before the replay has signed the head with the backup's key."""
    return successors_of(secret_keys.read(settings.HOME).current, head.endorsements)


def _follow_rotation(head: Head) -> Iterator[str]:
    """The secret key is a rotated secret too: the backup's must not go on signing."""
    if not (later := _later_keys(head)):
        return
    if secret_keys.are_in_environment():
        yield "SGM_SECRET_KEY was replaced after this backup. Make it an old key again: see `sgm key rotate`."
        return
    secret_keys.rotate(settings.HOME)  # to a new key, which every other can endorse without endorsing a predecessor
    register_key()
    yield "The secret key had been rotated, so it is rotated again. If the old one was retired, run `sgm key retire`."
    if later - {Signer(key).public for key in secret_keys.read(settings.HOME).old}:
        yield "The backup lacks the later key, so a token that was rotated under that one must be rotated again."
