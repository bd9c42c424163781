"""What a seal holds, and how it is signed. A change here breaks every existing chain."""

import hashlib
import json
import struct
from collections.abc import Iterable
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import QuerySet

from orgtree.digests import is_signature, keyed_digest
from orgtree.ids import EPOCH
from orgtree.models import Seal
from orgtree.models.tenant_settings import EVENT_RETENTION_DAYS
from orgtree.storage.seals import Fingerprint

SEAL_EVENTS = 1000  # at most, in one seal
HEAD = r"[1-9][0-9]{0,18}:[0-9a-f]{64}"  # a seal as text

_PACKED = struct.Struct(">16sq16s")
_MICROSECOND = timedelta(microseconds=1)


def pack(events: Iterable[Fingerprint]) -> bytes:
    return b"".join(_PACKED.pack(event.id.bytes, _microseconds(event.at), event.digest) for event in events)


def unpack(packed: bytes | memoryview) -> list[Fingerprint]:
    return [
        Fingerprint(UUID(bytes=event_id), EPOCH + at * _MICROSECOND, digest)
        for event_id, at, digest in _PACKED.iter_unpack(packed)
    ]


def list_hash(packed: bytes | memoryview) -> str:
    return hashlib.sha256(packed).hexdigest()


def signature(seal: Seal) -> str:
    return keyed_digest("seal", _signed(seal))


def countersignature(seal: Seal) -> str:
    return keyed_digest("countersigned seal", _signed(seal) + seal.digest.encode())


def is_signed(seal: Seal) -> bool:
    signed = _signed(seal)
    return is_signature(seal.digest, "seal", signed) or is_signature(
        seal.countersignature, "countersigned seal", signed + seal.digest.encode()
    )


def _signed(seal: Seal) -> bytes:
    times = (seal.at, seal.horizon, seal.retention_set_at, seal.dropped_before, seal.newest_droppable)
    signed = [seal.tenant_id, seal.number, seal.previous, seal.retention_days, seal.lasting_hash, seal.droppable_hash]
    return json.dumps([*signed, *map(_microseconds, times)]).encode()


def origin() -> Seal:
    """What the first seal follows."""
    return Seal(
        number=0, horizon=EPOCH, retention_days=EVENT_RETENTION_DAYS, retention_set_at=EPOCH, dropped_before=EPOCH
    )


def links(tenant_id: int) -> QuerySet[Seal]:
    """The seals in order, without their long lists."""
    return Seal.objects.filter(tenant=tenant_id).defer("lasting_entries", "droppable_entries").order_by("number")


def head(tenant_id: int) -> Seal | None:
    return links(tenant_id).last()


def _microseconds(moment: datetime) -> int:
    return (moment - EPOCH) // _MICROSECOND
