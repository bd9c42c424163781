"""JSON records: plain ones, or another store's."""

from collections.abc import Iterable, Iterator

from memories.transfer.readers import plain
from memories.transfer.readers.doubts import Doubt, Unsettled
from memories.transfer.readers.entries import Entry, Fields, Note, Options, Wrapper, shown, spelling
from memories.transfer.readers.peers import NamesOwner, PeerReader, refuse_owner
from orgtree.errors import Invalid

NAMED_FIELDS = 30


def rows(entries: Iterable[Entry | Note | Wrapper], options: Options) -> Iterator[Entry | Note]:
    peers, agents = PeerReader(options), set[str]()
    bare_entities, wrapped = 0, Fields()
    for entry in entries:
        if isinstance(entry, Wrapper):
            wrapped = entry.fields
            continue
        if isinstance(entry, Note) or isinstance(entry.value, Invalid):
            yield entry
            continue
        names_user = plain.names_user(entry.value.items(), options)
        try:
            memories = _memories(entry.value, peers)
        except Invalid as problem:
            yield Entry(entry.where, problem, names_user or isinstance(problem, NamesOwner))
            continue
        bare_entities += not memories
        for fields in memories:
            if "metadata.mem0_agent_id" in fields and len(agents) < 2:
                agents.add(str(fields["metadata.mem0_agent_id"]))
            has_user = names_user or "user" in fields
            yield Entry.of(entry.where, _row, fields, wrapped, options)._replace(names_user=has_user)
    if peers.kept_as_metadata:
        names = [shown(name) for name in peers.kept_as_metadata]
        more = f" and {len(names) - NAMED_FIELDS:,} more" * (len(names) > NAMED_FIELDS)
        kept = f"Kept as metadata: {', '.join(names[:NAMED_FIELDS])}{more}."
        yield Note(f"{kept} --ignore NAME leaves one out.", Doubt("renamed", kept, tuple(peers.kept_as_metadata)))
    if len(agents) > 1:
        yield Note(
            "The records have several agent_ids, and share one namespace here. To part them, import a dump each."
        )
    if bare_entities:
        yield Note(f"Entities with no observations give no memory. The file has {bare_entities:,}.")


def _row(fields: Fields, wrapped: Fields, options: Options) -> Fields:
    """What the wrapper says of an owner holds for each row that has no user of its own."""
    row = plain.row(fields, options)
    if "user" not in row:
        for name, value in plain.without_blanks(wrapped.items()).items():
            if plain.field_named(name, ("user", "user_id"), options):
                return plain.row(row | {"user": value}, options)
        for name in wrapped:
            if spelling(name) not in options.renamed:
                refuse_owner(name, wrapped[name])
    return row


def _memories(record: Fields, peers: PeerReader) -> list[Fields]:
    if any(plain.field_named(name, plain.FIELDS, peers.options) == "content" for name in record):
        return [plain.given(record, plain.FIELDS, peers.options)]
    spelt = {spelling(name): value for name, value in record.items()}
    if "memory" in spelt:
        return [peers.mem0(record)]
    kind = spelling(str(spelt.get("type") or ""))
    if kind == "entity" or "observations" in spelt or (not kind and "entitytype" in spelt):
        return peers.entity(record)
    if kind == "relation" or {"from", "to"} <= spelt.keys():
        return [peers.relation(record)]
    if not kind:
        raise Unsettled.by(
            "renamed",
            "There is no content field, nor mem0's memory.",
            "If the text has another name: --rename OLD=content.",
            plain.unknown_among(record, peers.options),
        )
    if kind in ("export", "node", "grant", "namespace", "end"):
        raise Invalid("This is part of an export, which is JSON Lines and begins with its line of type export.")
    raise Invalid.field("type", f"{shown(spelt['type'])} is not entity or relation, and there is no content field.")
