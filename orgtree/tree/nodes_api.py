from orgtree.tree.api import NewNode  # noqa: F401
