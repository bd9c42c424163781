from orgtree.workers import nudge as nudge_after_commit

__all__ = ["nudge_after_commit"]
