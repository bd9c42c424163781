from orgtree.tree.api import NewGrant  # noqa: F401
