"""Before a key is retired, the current one vouches for its seals. Their digests stay, so saved heads still hold."""

from orgtree.acting.tenancy import tenant_transaction
from orgtree.models import Seal
from orgtree.trail import chain, sealing

PAGE_SEALS = 500


def countersign(tenant_id: int) -> int:
    """Returns how many seals were left alone because no key verifies them."""
    seals = Seal.objects.filter(tenant=tenant_id).defer("lasting_entries", "droppable_entries").order_by("number")
    broken, last = 0, 0
    while True:
        with tenant_transaction(tenant_id):
            sealing.lock_chain(tenant_id)  # waits for a seal that is being made
            page = list(seals.filter(number__gt=last)[:PAGE_SEALS])
            if not page:
                return broken
            older = [seal for seal in page if seal.digest != chain.signature(seal)]
            sound = list(filter(chain.is_signed, older))
            for seal in sound:
                seal.countersignature = chain.countersignature(seal)
            seals.bulk_update(sound, ["countersignature"])
        broken, last = broken + len(older) - len(sound), page[-1].number
