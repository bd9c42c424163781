from orgtree.trail.sealing import sign_anew  # noqa: F401
