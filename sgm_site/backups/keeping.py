"""Copying the database's endings to a ledger. The rows stay, so every worker's folder is complete, shared or not."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from uuid import UUID

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Max
from filelock import FileLock

from orgtree.digests import key_id
from orgtree.models import Ending, RetiredKey
from orgtree.storage.locks import lock_until_commit
from orgtree.workers import repeating
from sgm_site.backups.ledger import Head, Ledger
from sgm_site.backups.owning import Owner
from sgm_site.backups.signing import Endorsement, Signer, successors_of
from sgm_site.installation import secret_keys
from sgm_site.installation.home import SetupError

logger = logging.getLogger(__name__)

EVERY_SECONDS = 2
PAGE = 200
LOCK_SECONDS = 60


def bring_up_to_date(*, check_whole: bool = False, after_replay: bool = False) -> Path:
    """This database's own ledger, whose folder it returns. It only adds, and leaves alone one that does not verify."""
    owner = Owner.here()
    path = owner.own_folder(after_replay=after_replay)
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    ledger, keys = Ledger(path), secret_keys.read(settings.HOME)
    signer = Signer(keys.current)
    with FileLock(path / "lock", timeout=LOCK_SECONDS):
        written = ledger.head() if ledger.exists() else None
        head = replace(written or Head(), key=signer.public)
        head.endorsements = sorted({*head.endorsements, *_endorsements(keys, head)})
        present: set[UUID] = set()
        if check_whole or ledger.size() != head.size or not _goes_on_from(head):
            head, present = _read_whole(ledger, head)
        owner.claim(path)
        if written is None or (written.key, written.endorsements) != (head.key, head.endorsements):
            ledger.append(head, [], signer)
            ledger.write_head(head, signer)  # first, since lines are worthless without a head that trusts their key
        while _copy_page(ledger, head, present, signer):
            pass
        if head != ledger.head():
            ledger.write_head(head, signer)
    return path


def _endorsements(keys: secret_keys.SecretKeys, head: Head) -> list[Endorsement]:
    """After a restore, an "old" key may be later than the current one, and must not vouch for it."""
    of_retired = RetiredKey.objects.exclude(endorsement=[]).values_list("endorsement", flat=True)
    current, later = Signer(keys.current), successors_of(keys.current, head.endorsements)
    links = [*(Signer(key).endorse(current) for key in keys.old), *(Endorsement(*link) for link in of_retired)]
    return [link for link in links if not (link.by in later and link.successor == current.public)]


def hand_over(keys: secret_keys.SecretKeys) -> None:
    """While old keys are being retired. Backups that hold only those can then check ledgers that are begun later."""
    for key in keys.old:
        RetiredKey.objects.filter(id=key_id(key)).update(endorsement=Signer(key).endorse(Signer(keys.current)))
    bring_up_to_date()


def _goes_on_from(head: Head) -> bool:
    """Not after a restore, which winds the database's numbers back."""
    number, ending_id = head.copied
    return Ending.objects.filter(number=number, id=ending_id).exists() if number else True


def _read_whole(ledger: Ledger, head: Head) -> tuple[Head, set[UUID]]:
    """A head from which copying can go on, and the endings that it must then pass over."""
    reached = Head(copied=head.copied if _goes_on_from(head) else (0, ""), key=head.key, endorsements=head.endorsements)
    present = {ending.id for ending in ledger.read(head, reached)}
    if unknown := len(present - set(Ending.objects.values_list("id", flat=True))):
        raise SetupError(
            f"the database lacks {unknown} of the ledger's entries, so what they ended may be back. "
            f"Run `sgm ledger replay {ledger.path}`."
        )
    return reached, present


@transaction.atomic
def _copy_page(ledger: Ledger, head: Head, present: set[UUID], signer: Signer) -> bool:
    """Numbers are given here and not by the acts, so that they follow the order of commits and none is passed over.
    They are rolled back if the disk fails, which `seconds_unwritten` then shows."""
    _number_page()
    page = list(Ending.objects.filter(number__gt=head.copied[0]).order_by("number")[:PAGE])
    if page:
        ledger.append(head, [ending for ending in page if ending.id not in present], signer)
        head.copied = (page[-1].number or 0, str(page[-1].id))
        ledger.write_head(head, signer)
    return len(page) == PAGE


def _number_page() -> None:
    waiting = Ending.objects.filter(number=None)
    if not waiting.exists():
        return
    lock_until_commit("ledger")
    last = Ending.objects.aggregate(last=Max("number"))["last"] or 0
    page = waiting.order_by("at", "id").values_list("tenant_id", "id")[:PAGE]
    for number, (tenant_id, ending_id) in enumerate(page, start=last + 1):
        Ending.objects.filter(tenant_id=tenant_id, id=ending_id).update(number=number)


@contextmanager
def kept() -> Iterator[None]:
    """No sweep, since every worker has a folder to keep, and neither a backlog nor Redis may hold the ledger up."""
    fault: str | None = None  # what went wrong last time, which is logged once; None before the first

    def keep() -> None:
        nonlocal fault
        last_fault, fault = fault, ""
        try:
            path = bring_up_to_date(check_whole=last_fault != "")
            if last_fault != "" and path != settings.SGM_LEDGER:
                logger.warning("SGM_LEDGER holds another database's ledger, so this one's is in %s", path)
        except Exception as error:
            connection.close()
            fault = str(error) if isinstance(error, SetupError | OSError) else type(error).__name__
            if fault != last_fault:
                logger.error("The ledger is not being written: %s", fault)

    try:
        with repeating(keep, EVERY_SECONDS):
            yield
    finally:
        keep()
