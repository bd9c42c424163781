from orgtree.trail.sealing import drop_batch  # noqa: F401
