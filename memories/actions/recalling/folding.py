"""Finds the results that are copies of others, so that a model need read only one."""

from collections.abc import Collection, Sequence

from memories.search.freshness import Link
from memories.search.wording import bare_words
from memories.storage.records import Record


def copies_among(results: Sequence[Record], links: Collection[Link]) -> dict[int, list[Record]]:
    """By the id of the first of each group, its other members, oldest first.

    Only linked ones count, since a person's "Keep all" takes the link out of recall."""
    by_id, groups = {record.id: record for record in results}, dict[int, set[int]]()
    for older, newer, relation, _ in links:
        if relation == "restates" and older.id in by_id and newer.id in by_id:
            group = groups.get(older.id, {older.id}) | groups.get(newer.id, {newer.id})
            groups |= dict.fromkeys(group, group)
    copies: dict[int, list[Record]] = {}
    for record in (record for record in results if record.id in groups):
        first = next((key for key in copies if key in groups[record.id] and _are_copies(by_id[key], record)), None)
        if first is None:
            copies[record.id] = []
        else:
            copies[first] = sorted([*copies[first], record], key=lambda copy: copy.id)
    return copies


def _are_copies(one: Record, other: Record) -> bool:
    return bare_words(one.content) == bare_words(other.content) and _particulars(one) == _particulars(other)


def _particulars(record: Record) -> tuple[object, ...]:
    """What can make the same words two facts. A time that the author gave counts in full, and a commit's by its day."""
    when = record.occurred_at.date() if record.occurred_at == record.created_at else record.occurred_at
    whose = record.place.user, record.place.project, record.key, record.authority
    return *whose, set(record.tags), record.metadata, when, record.expires_at
