"""Numbering a whole tree in one pass. django-mptt renumbers it for each node, which is quadratic in a large change."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import count

from orgtree.models import Node


def save_tree(nodes: Sequence[Node], changed: Collection[str] = ()) -> None:
    """`nodes` are all of a tenant's, the root first and siblings in order, each with its `parent` among them. Saves
    those that are new or `changed`, by address, and those whose numbers change."""
    children = defaultdict(list)
    for node in nodes[1:]:
        children[str(node.parent)].append(node)
    numbers, levels = count(1), defaultdict(list)

    def number(node: Node, level: int) -> None:
        left = next(numbers)
        for child in children[node.address]:
            number(child, level + 1)
        place = left, next(numbers), level
        if node.address in changed or place != (node.lft, node.rght, node.level):
            node.lft, node.rght, node.level = place
            levels[level].append(node)

    number(nodes[0], 0)
    for level in sorted(levels):  # a new parent gets its id before its children need it
        Node.objects.bulk_create(
            levels[level],
            batch_size=2000,
            update_conflicts=True,
            unique_fields=["tenant", "kind", "slug"],
            update_fields=["name", "parent", "lft", "rght", "level"],
        )
