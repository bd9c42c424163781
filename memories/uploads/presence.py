from orgtree.workers import WORKER_KEY as SEEN_KEY
from orgtree.workers import has_worker

__all__ = ["SEEN_KEY", "has_worker"]
