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

from django.contrib.sessions.models import Session

from memories.actions import erase_again
from memories.uploads import erasing as uploads
from orgtree.acting import audit, endings
from orgtree.acting.endings import Kind, Outcome, Replayer
from orgtree.acting.tenancy import tenant_transaction
from orgtree.callers import Actor, administrator
from orgtree.errors import Refusal
from orgtree.models import Ending, RecoverySecret, Tenant
from sgm_site.backups import access, tree
from sgm_site.backups.ledger import Head, Ledger
from sgm_site.installation.home import SetupError

LEDGER = Actor("system", "ledger", "ledger")
REPLAYERS: dict[str, Replayer] = {
    Kind.TENANT_DELETED: tree.delete_tenant,
    Kind.NODE_DELETED: tree.delete_node,
    Kind.NODE_MOVED: tree.move,
    Kind.STOPPED: tree.stop,
    Kind.ACCESS_ENDED: access.end,
    Kind.ACCESS_NARROWED: access.narrow,
    Kind.TOKEN_ROTATED: access.rotate,
    Kind.ERASED: erase_again.erase,
    Kind.UPLOADS_ERASED: uploads.erase_again,
    Kind.RETRACTION: erase_again.retract,
}
# Each says how its subject stood from then on, so only the last counts.
STATES = (Kind.STOPPED, Kind.TOKEN_ROTATED, Kind.RETRACTION)
PAGE = 500
# The kinds that earlier releases wrote.
_ENDED = ("token.revoked", "grant.withdrawn", "person.removed", "invitation.ended", "group.unmapped")
_CHANGED = ("token.rights", "token.pinned", "grant.access", "person.role", "group.role")
# They noted every change of rights. These took nothing away.
_WIDER = [
    *[("read_only", False), ("require_user", False), ("inherit", True), ("cross_scope", True)],
    *[("expires_at", None), ("pinned", False), ("access", "write"), ("role", "admin")],
]


@dataclass
class Report:
    head: Head
    entries: int = 0
    newest: datetime | None = None
    lacking: list[Ending] = field(default_factory=list)
    changed: Counter[str] = field(default_factory=Counter)  # entries, by kind
    advice: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def add(self, ending: Ending, outcome: Outcome, where: str) -> None:
        Ending.objects.bulk_create([ending], ignore_conflicts=True)
        self.changed += Counter({ending.kind: outcome.changed})
        if outcome.advice:
            self.advice.append(f"{where}: {outcome.advice}")


def check(path: Path) -> Report:
    """Only reads. It fails unless the whole ledger verifies."""
    ledger = Ledger(path)
    report = Report(ledger.head())
    lacking: dict[UUID, Ending] = {}  # after a crash, a ledger may hold one twice
    entries = ledger.read(report.head, Head())
    while page := list(islice(entries, PAGE)):
        known = Ending.objects.filter(tenant_id__in={it.tenant_id for it in page}, id__in=[it.id for it in page])
        known_ids = set(known.values_list("id", flat=True))
        lacking |= {ending.id: ending for ending in page if ending.id not in known_ids}
        report.entries, report.newest = report.entries + len(page), page[-1].at
    report.lacking = sorted(lacking.values(), key=lambda ending: (ending.at, ending.id))
    for ending in report.lacking:
        _upgrade(ending)
        if ending.kind not in list(Kind):
            raise SetupError(f"the ledger in {path} was written by a newer SGM. Upgrade to use it.")
    return report


def _upgrade(ending: Ending) -> None:
    """Gives an earlier release's entry today's form. One that ended nothing becomes an erasure of nothing."""
    kind, facts = ending.kind, ending.facts
    if kind in _ENDED:
        ending.kind = Kind.ACCESS_ENDED
    elif kind in _CHANGED and any(fact in _WIDER for fact in facts.items()):
        ending.kind, ending.facts = Kind.ERASED, {"ids": []}
    elif kind in (*_CHANGED, "person.user"):
        ending.kind, ending.facts = Kind.ACCESS_NARROWED, {"only_user": kind == "person.user"}
        ending.subject = ending.subject.partition("/")[0]
    elif kind in ("tenant.suspension", "node.archival"):
        ending.kind, ending.facts = Kind.STOPPED, {"stopped": any(facts.values())}
    elif kind in ("memories.erased", "proposals.ended", "misses.erased"):
        ending.kind = Kind.ERASED
    elif kind == "retractions.undone":
        ending.kind, ending.subject, ending.facts = Kind.RETRACTION, str(ending.id), facts | {"undone": True}
    elif kind == "upload.discarded":
        ending.kind = Kind.UPLOADS_ERASED


def replay(actor: Actor, path: Path) -> Report:
    report = check(path)
    by_tenant: dict[tuple[int, datetime], list[Ending]] = defaultdict(list)
    for ending in report.lacking:
        by_tenant[ending.tenant_id, ending.tenant_created_at].append(ending)
    with endings.replaying():
        for (tenant_id, created_at), its_endings in by_tenant.items():
            if tenant_id == endings.NO_TENANT:
                for ending in its_endings:
                    report.add(ending, access.end_credential(LEDGER, ending), "account")
            elif tenant := Tenant.objects.filter(pk=tenant_id, created_at=created_at).first():
                _replay_in(tenant, actor, its_endings, report)
            else:  # younger than the backup; kept all the same, so that a ledger made from this database is complete
                Ending.objects.bulk_create(its_endings, PAGE, ignore_conflicts=True)
    # These last for hours at most, so the ledger does not say which have ended.
    Session.objects.all().delete()
    RecoverySecret.objects.exclude(expires_at=None).delete()
    return report


def _replay_in(tenant: Tenant, actor: Actor, its_endings: list[Ending], report: Report) -> None:
    last, before = {(ending.kind, ending.subject): ending for ending in its_endings}, report.changed.copy()
    for upload_id in uploads.stop_restored_imports(tenant.pk, before=its_endings[-1].at):
        report.advice.append(f"{tenant.slug}: upload {upload_id}: its import is stopped. Upload it again if needed.")
    # Retractions come last, since an erasure can bring an earlier version back.
    for ending in sorted(its_endings, key=lambda ending: ending.kind == Kind.RETRACTION):
        is_outdated = ending.kind in STATES and last[ending.kind, ending.subject] is not ending
        try:
            report.add(ending, Outcome(False) if is_outdated else _replay_one(tenant, ending), tenant.slug)
        except Refusal as refusal:  # it stays lacking, and must not keep the others from their turn
            report.failures.append(f"{tenant.slug}: {ending.kind} {ending.id}: {refusal.reason or refusal.message}")
    with tenant_transaction(tenant.pk):
        caller, changed, until = administrator(tenant, actor), report.changed - before, its_endings[-1].at
        audit.record(caller, "ledger.replay", lasting=True, entries=len(its_endings), changed=changed, until=until)


def _replay_one(tenant: Tenant, ending: Ending) -> Outcome:
    if not Tenant.objects.filter(pk=tenant.pk, deleted_at=None).exists():
        return Outcome(False)
    # As there can be if the database served between its restore and this replay.
    later = Ending.objects.filter(tenant_id=tenant.pk, kind=ending.kind, subject=ending.subject, at__gt=ending.at)
    if ending.kind in (*STATES, Kind.NODE_MOVED) and later.exists():
        return Outcome(False, f"{ending.kind} {ending.subject}: not replayed, because it has changed again. Check it.")
    return REPLAYERS[ending.kind](administrator(tenant, LEDGER), ending)
