"""Doing again what a ledger holds and the database lacks.

An ending's row is written with its act, so one that the database has is never repeated. That is what makes a replay
safe to run twice, and what keeps it from undoing anything that was done between an act and the backup.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from pathlib import Path
from uuid import UUID

from memories.actions import erase_again
from memories.uploads.erasing import discard_again, erase_uploads_again, stop_restored_imports
from orgtree.core import audit, endings
from orgtree.core.callers import Actor, administrator
from orgtree.core.endings import Kind, Outcome, Replayer
from orgtree.core.errors import Refusal
from orgtree.core.models import Ending, Tenant
from orgtree.core.tenancy import tenant_transaction
from orgtree.ledger import people, tokens, tree
from sgm_site.installation.home import SetupError
from sgm_site.ledger.folder import Folder, Head

LEDGER = Actor("system", "ledger", "ledger")
REPLAYERS: dict[Kind, Replayer] = (
    tree.REPLAYERS
    | tokens.REPLAYERS
    | people.REPLAYERS
    | erase_again.REPLAYERS
    | {Kind.UPLOADS_ERASED: erase_uploads_again, Kind.UPLOAD_DISCARDED: discard_again}
)
# Each says how its subject stood from then on, so only the last counts.
STATES = {
    *(Kind.TENANT_SUSPENSION, Kind.NODE_ARCHIVAL, Kind.GRANT_ACCESS, Kind.GROUP_ROLE),
    *(Kind.TOKEN_ROTATED, Kind.TOKEN_RIGHTS, Kind.TOKEN_PINNED, Kind.PERSON_ROLE, Kind.PERSON_USER),
}
PAGE = 500


@dataclass
class Report:
    head: Head
    entries: int = 0
    newest: datetime | None = None
    lacked: int = 0
    changed: Counter[str] = field(default_factory=Counter)  # entries, by kind
    advice: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def check(path: Path) -> tuple[Report, Counter[str]]:
    """Only reads. Also gives the kinds of the entries that the database lacks."""
    folder = Folder(path)
    report = Report(folder.head())
    return report, Counter(ending.kind for ending in _lacking(folder, report))


def replay(actor: Actor, path: Path) -> Report:
    """Changes nothing unless the whole ledger verifies."""
    folder = Folder(path)
    report = Report(folder.head())
    by_tenant: dict[tuple[int, datetime], list[Ending]] = defaultdict(list)
    for ending in _lacking(folder, report):
        by_tenant[ending.tenant_id, ending.tenant_created_at].append(ending)
    with endings.replaying():
        for (tenant_id, created_at), its_endings in by_tenant.items():
            if tenant := Tenant.objects.filter(pk=tenant_id, created_at=created_at).first():
                _replay_in(tenant, actor, its_endings, report)
            else:  # younger than the backup; kept all the same, so that a ledger made from this database is complete
                Ending.objects.bulk_create(its_endings, PAGE, ignore_conflicts=True)
    return report


def _lacking(folder: Folder, report: Report) -> list[Ending]:
    lacking: dict[UUID, Ending] = {}  # after a crash, a ledger may hold one twice
    entries = folder.read(report.head, Head())
    while page := list(islice(entries, PAGE)):
        known = Ending.objects.filter(tenant_id__in={it.tenant_id for it in page}, id__in=[it.id for it in page])
        known_ids = set(known.values_list("id", flat=True))
        lacking |= {ending.id: ending for ending in page if ending.id not in known_ids}
        report.entries, report.newest = report.entries + len(page), page[-1].at
    if any(ending.kind not in REPLAYERS for ending in lacking.values()):
        raise SetupError(f"the ledger in {folder.path} was written by a newer SGM. Upgrade to use it.")
    report.lacked = len(lacking)
    return sorted(lacking.values(), key=lambda ending: (ending.at, ending.id))


def _replay_in(tenant: Tenant, actor: Actor, its_endings: list[Ending], report: Report) -> None:
    last = {(ending.kind, ending.subject): ending for ending in its_endings}
    changed = Counter[str]()
    for upload_id in stop_restored_imports(tenant.pk, before=its_endings[-1].at):
        report.advice.append(f"{tenant.slug}: upload {upload_id}: its import is stopped. Upload it again if needed.")
    for ending in its_endings:
        is_outdated = ending.kind in STATES and last[ending.kind, ending.subject] is not ending
        try:
            outcome = Outcome(False) if is_outdated else _replay_one(tenant, ending)
        except Refusal as refusal:  # it stays lacking, and must not keep the others from their turn
            report.failures.append(f"{tenant.slug}: {ending.kind} {ending.id}: {refusal.reason or refusal.message}")
            continue
        Ending.objects.bulk_create([ending], ignore_conflicts=True)
        if outcome.changed:
            changed[ending.kind] += 1
        if outcome.advice:
            report.advice.append(f"{tenant.slug}: {outcome.advice}")
    with tenant_transaction(tenant.pk):
        caller, until = administrator(tenant, actor), its_endings[-1].at
        audit.record(caller, "ledger.replay", lasting=True, entries=len(its_endings), changed=changed, until=until)
    report.changed += changed


def _replay_one(tenant: Tenant, ending: Ending) -> Outcome:
    if not Tenant.objects.filter(pk=tenant.pk, deleted_at=None).exists():
        return Outcome(False)
    kind, caller = Kind(ending.kind), administrator(tenant, LEDGER)
    if _was_decided_since(ending):
        return Outcome(False, f"{kind} {ending.subject}: not replayed, because it was changed again since. Check it.")
    if kind in tree.INSTEAD_OF_DELETING and erase_again.was_used_since(ending):
        return tree.INSTEAD_OF_DELETING[kind](caller, ending)
    return REPLAYERS[kind](caller, ending)


def _was_decided_since(ending: Ending) -> bool:
    """As it can be if the database served between its restore and this replay."""
    later = Ending.objects.filter(tenant_id=ending.tenant_id, subject=ending.subject, at__gt=ending.at)
    return ending.kind in {*STATES, Kind.NODE_MOVED} and later.filter(kind=ending.kind).exists()
