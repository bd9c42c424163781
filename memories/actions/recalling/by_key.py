from memories.places import Place
from memories.storage import records
from memories.storage.records import Record
from memories.storage.selection import Selection
from orgtree.tree.lookup import Tree


def holders_of_key(selection: Selection, tree: Tree, asked: Place) -> list[Record]:
    """Locked ones, and then the nearest: by namespace up the tree and through the grants, by user, and by path."""
    found = records.as_picked(selection.tenant_id, selection.picked.numbers())
    upwards = [asked.namespace, *reversed(tree.lineage(asked.namespace))] if len(found) > 1 else []

    def distance(record: Record) -> tuple[bool, int, str, bool, int]:
        place = record.place
        steps = upwards.index(place.namespace) if place.namespace in upwards else len(upwards)
        return not record.locked, steps, place.namespace, not place.user, -len(place.path)

    return sorted(found, key=distance)
