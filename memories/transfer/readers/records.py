"""JSON records: mem0's, the reference MCP memory server's, and plain ones."""

from collections.abc import Iterable, Iterator
from datetime import date, timedelta

from memories.transfer.readers import plain
from memories.transfer.readers.dates import iso_time
from memories.transfer.readers.entries import Entry, Fields, Note, Options, shown, spelling
from orgtree.core.errors import Invalid

MEM0_FIELDS = {
    "memory": "content",
    "user_id": "user",
    "run_id": "session",
    "categories": "tags",
    "metadata": "metadata",
    "created_at": "occurred_at",
    "id": "metadata.mem0_id",
    **{name: f"metadata.mem0_{name}" for name in ("agent_id", "app_id", "actor_id", "role", "attributed_to")},
}
MEM0 = (*MEM0_FIELDS, "updated_at", "expiration_date", "hash", "score", "immutable", "structured_attributes")
ENTITY = ("type", "name", "entityType", "observations")
RELATION = ("type", "from", "relationType", "to")


def rows(entries: Iterable[Entry | Note], options: Options) -> Iterator[Entry | Note]:
    agents: set[str] = set()
    bare_entities = 0
    for entry in entries:
        if isinstance(entry, Note) or isinstance(entry.value, Invalid):
            yield entry
            continue
        names_user = plain.names_user(entry.value.items(), options)
        try:
            memories = _memories(entry.value, options)
        except Invalid as problem:
            yield Entry(entry.where, problem, names_user)
            continue
        bare_entities += not memories
        for fields in memories:
            if "metadata.mem0_agent_id" in fields and len(agents) < 2:
                agents.add(str(fields["metadata.mem0_agent_id"]))
            yield Entry.of(entry.where, plain.row, fields, options)._replace(names_user=names_user)
    if len(agents) > 1:
        yield Note(
            "The records have several agent_ids, and share one namespace here. To part them, import a dump each."
        )
    if bare_entities:
        yield Note(f"Entities with no observations give no memory. The file has {bare_entities:,}.")


def _memories(record: Fields, options: Options) -> list[Fields]:
    if any(plain.field_named(name, plain.FIELDS, options) == "content" for name in record):
        return [plain.given(record, plain.FIELDS, options)]
    spelt = {spelling(name): value for name, value in record.items()}
    if "memory" in spelt:
        return [_mem0(plain.given(record, MEM0, options), options)]
    if "type" not in spelt:
        raise Invalid(
            "There is no content field, nor mem0's memory. If the text has another name: --rename OLD=content."
        )
    kind = spelling(str(spelt["type"]))
    if kind == "entity":
        return _observations(plain.given(record, ENTITY, options))
    if kind == "relation":
        return [_relation(plain.given(record, RELATION, options))]
    if kind in ("export", "node", "grant", "namespace", "end"):
        raise Invalid("This is part of an export, which is JSON Lines and begins with its line of type export.")
    raise Invalid.field("type", f"{shown(spelt['type'])} is not entity or relation, and there is no content field.")


def _mem0(record: Fields, options: Options) -> Fields:
    if isinstance(record.get("metadata"), dict):
        # Wherever a dump puts the user, losing it would share private memories.
        inner = plain.without_blanks((spelling(name), value) for name, value in record["metadata"].items())
        record = {name: inner[spelling(name)] for name in ("user_id", "run_id") if spelling(name) in inner} | record
    fields = {ours: record[theirs] for theirs, ours in MEM0_FIELDS.items() if theirs in record}
    if "updated_at" in record:
        fields.setdefault("occurred_at", record["updated_at"])
    if "expiration_date" in record:
        last_day = date.fromisoformat(iso_time("expiration_date", record["expiration_date"], options.date_order)[:10])
        if last_day < date.max:
            fields["expires_at"] = (last_day + timedelta(days=1)).isoformat()
    return fields


def _observations(entity: Fields) -> list[Fields]:
    name, observations = _text(entity, "name"), entity.get("observations", [])
    if not isinstance(observations, list) or not all(isinstance(text, str) for text in observations):
        raise Invalid.field("observations", "Give a list of strings.")
    about = plain.without_blanks([("entity", name), ("entity_type", entity.get("entityType"))])
    return [{"content": f"{name}: {text}", "metadata": about} for text in observations if text.strip()]


def _relation(relation: Fields) -> Fields:
    parts = {"from": _text(relation, "from"), "relation": _text(relation, "relationType"), "to": _text(relation, "to")}
    return {"content": " ".join(parts.values()), "metadata": parts}


def _text(record: Fields, name: str) -> str:
    if not isinstance(record.get(name), str):
        raise Invalid.field(name, "Give a string that is not blank.")
    return record[name]
