"""What an import must know of the versions that are stored. Unlike a read, this sees expired ones."""

from typing import NamedTuple
from uuid import UUID

from memories.models import Memory
from memories.places import Place
from memories.storage.records import IN_HISTORY, PLACE_OF_MEMORY
from orgtree.storage.planning import PER_ROW
from orgtree.storage.sql import fetch


class Version(NamedTuple):
    place: Place
    uuid: UUID
    first_version: UUID
    current: bool
    content: str
    retracted: bool


def by_uuid(tenant_id: int, uuids: set[UUID]) -> dict[UUID, Version]:
    return {version.uuid: version for version in _last_where("uuid = key", tenant_id, uuids)}


def newest(tenant_id: int, first_versions: set[UUID]) -> dict[UUID, Version]:
    """Of each memory, by its first version's id."""
    versions = _last_where(f"first_version = key AND {IN_HISTORY}", tenant_id, first_versions)
    return {version.first_version: version for version in versions}


def ended_fingerprints(tenant_id: int, author_node_id: int) -> set[UUID]:
    """Of this author's versions that have been corrected, retracted or moved."""
    ended = Memory.objects.filter(tenant=tenant_id, author_node_id=author_node_id, current=False)
    return set(ended.values_list("fingerprint", flat=True))


def _last_where(condition: str, tenant_id: int, keys: set[UUID]) -> list[Version]:
    sql = f"""
        SELECT n.address, s."user", s.project, m.session, m.task, m.uuid, m.first_version, m.current, m.content,
            m.retraction IS NOT NULL
        FROM unnest(%(keys)s::uuid[]) wanted(key), LATERAL (
            SELECT * FROM (SELECT * FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND {condition} {PER_ROW}) v
            ORDER BY id DESC LIMIT 1
        ) m, {PLACE_OF_MEMORY}
    """
    return [Version(Place(*row[:5]), *row[5:]) for row in fetch(sql, tenant=tenant_id, keys=list(keys))]
