from orgtree.trail.vocabulary import MISSHAPEN  # noqa: F401
