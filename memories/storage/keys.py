"""Finding memories by key. A unique index holds each key to one current version of a place."""

from collections.abc import Collection
from typing import NamedTuple
from uuid import UUID

from memories.storage.records import IN_HISTORY, TOKEN_KINDS
from memories.storage.shelves import Extent, memories_in_extent
from orgtree.storage.planning import PER_ROW
from orgtree.storage.sql import fetch


class Slot(NamedTuple):
    """A key at a place."""

    shelf_id: int
    session: str
    task: str
    key: str


class Holder(NamedTuple):
    id: int
    expired: bool


class Keyed(NamedTuple):
    key: str
    uuid: UUID
    fingerprint: UUID
    current: bool
    text_digest: bytes  # SHA-256
    imported: bool  # a command or a person, and so no agent, wrote one of the key's versions


def holders(tenant_id: int, slots: Collection[Slot]) -> dict[Slot, Holder]:
    rows = fetch(
        """
        SELECT slot.*, m.* FROM unnest(%(shelf_id)s::bigint[], %(session)s::text[], %(task)s::text[], %(key)s::text[])
            slot(shelf, in_session, in_task, name), LATERAL (
                SELECT id, coalesce(expires_at <= now(), false) FROM memory_plugin.memory
                WHERE tenant_id = %(tenant)s AND shelf_id = shelf AND given_key = name AND session = in_session
                  AND task = in_task AND current LIMIT 1
            ) m
        """,
        tenant=tenant_id,
        **{name: [getattr(slot, name) for slot in slots] for name in Slot._fields},
    )
    return {Slot(*row[:4]): Holder(*row[4:]) for row in rows}


def with_prefix(tenant_id: int, extent: Extent, prefix: str) -> dict[str, Keyed]:
    """For each key that begins so, the version that holds it, or else the last that did."""
    columns = "given_key, uuid, fingerprint, current, sha256(convert_to(content, 'UTF8')) AS digest, author_kind, id"
    condition = (
        "given_key IS NOT NULL AND starts_with(given_key, %(prefix)s) AND (expires_at IS NULL OR expires_at > now())"
    )
    rows = fetch(
        f"""SELECT DISTINCT ON (1) given_key, uuid, fingerprint, current, digest,
                bool_or(author_kind NOT IN {TOKEN_KINDS}) OVER (PARTITION BY given_key)
            FROM ({memories_in_extent(columns, condition)}) m ORDER BY 1, current DESC, id DESC""",
        tenant=tenant_id,
        prefix=prefix,
        **extent.parameters(),
    )
    return {row[0]: Keyed(*row) for row in rows}


def memories_named(tenant_id: int, extent: Extent, key: str) -> list[UUID]:
    """The first versions' ids of the memories whose last version has the key, whether or not it is current."""
    rows = fetch(
        f"""
        SELECT first_version FROM ({memories_in_extent("id, first_version", "given_key = %(key)s")}) named
        WHERE NOT EXISTS (SELECT FROM memory_plugin.memory WHERE tenant_id = %(tenant)s
                          AND first_version = named.first_version AND id > named.id AND {IN_HISTORY} {PER_ROW})
        """,
        tenant=tenant_id,
        key=key,
        **extent.parameters(),
    )
    return [first_version for (first_version,) in rows]
