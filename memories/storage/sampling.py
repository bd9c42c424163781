"""A guess at how many memories pass a filter, from a few of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from orgtree.storage.sql import fetch, number_array

SPOTS, MEMORIES_A_SPOT = 32, 8


def share_passing(tenant_id: int, sizes: Mapping[int, int], condition: str, parameters: dict[str, Any]) -> float:
    """Of the shelves with these sizes. The spots are spread over the shelves and their times, and not over ids, which
    would let other callers' memories decide the sample."""
    counts = np.array(list(sizes.values()))
    ends = counts.cumsum()
    spots = (np.arange(SPOTS) + 0.5) * ends[-1] / SPOTS
    rows = ends.searchsorted(spots)
    on_shelf = "FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND shelf_id = shelf AND current"
    [(share,)] = fetch(
        f"""
        SELECT count(*) FILTER (WHERE {condition})::float8 / greatest(count(*), 1)
        FROM unnest(%(shelves)s::bigint[], %(ages)s::float8[]) spot(shelf, age), LATERAL (
            SELECT (SELECT occurred_at {on_shelf} ORDER BY occurred_at LIMIT 1),
                (SELECT occurred_at {on_shelf} ORDER BY occurred_at DESC LIMIT 1) LIMIT 1
        ) span(oldest, newest), LATERAL (
            SELECT * {on_shelf} AND occurred_at <= newest - age * (newest - oldest)
            ORDER BY occurred_at DESC LIMIT {MEMORIES_A_SPOT}
        ) m
        """,
        tenant=tenant_id,
        shelves=number_array(np.array(list(sizes))[rows].tolist()),
        ages=((ends[rows] - spots) / counts[rows]).tolist(),
        **parameters,
    )
    return share
