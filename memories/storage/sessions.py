"""Finds the memories committed just before and after some others in their sessions."""

from collections.abc import Callable
from functools import partial

import numpy as np

from memories.search import fusion
from memories.storage.selection import Selection
from orgtree.storage.planning import among_few
from orgtree.storage.sql import fetch, number_array, unpack

# Reading the order of this many takes about as long as embedding a query, which goes on meanwhile.
READ_AHEAD_MEMORIES = 1500

_STEPS = np.array([step for step in range(-fusion.NEIGHBOUR_REACH, fusion.NEIGHBOUR_REACH + 1) if step])


def neighbour_finder(selection: Selection) -> Callable[[np.ndarray], fusion.Neighbours]:
    """From seeds to their neighbours. For small shelves, it reads their order before the seeds are known."""
    if selection.size_of(selection.shelves).memories > READ_AHEAD_MEMORIES:
        return partial(_look_up, selection)
    [row] = fetch(
        f"""
        SELECT array_send(array_agg(id)), array_send(array_agg(hashtextextended(session, shelf_id))),
            array_send(array_agg(length))
        FROM memory_plugin.memory
        WHERE {among_few("shelf_id", "shelves")} AND session > '' AND current AND {selection.condition("id")}
        """,
        **selection.parameters,
    )
    ids, sessions, lengths = map(unpack, row, ("i8", "i8", "i4"))
    order = np.lexsort((ids, sessions))
    return partial(_among, ids[order], sessions[order], lengths[order])


def _among(ids: np.ndarray, sessions: np.ndarray, lengths: np.ndarray, seeds: np.ndarray) -> fusion.Neighbours:
    seed_rows = np.flatnonzero((ids[:, None] == seeds).any(axis=1))
    seed_rows, steps = seed_rows.repeat(len(_STEPS)), np.tile(_STEPS, len(seed_rows))
    rows = seed_rows + steps
    beside = (rows >= 0) & (rows < len(ids)) & (sessions[rows % max(len(ids), 1)] == sessions[seed_rows])
    return fusion.Neighbours(ids[seed_rows[beside]], steps[beside], ids[rows[beside]], lengths[rows[beside]])


def _look_up(selection: Selection, seeds: np.ndarray) -> fusion.Neighbours:
    beside = f"""
        SELECT id, length FROM memory_plugin.memory
        WHERE shelf_id = seed.shelf AND session = seed.name AND current AND {selection.condition("id")}
    """
    reach = fusion.NEIGHBOUR_REACH
    [row] = fetch(
        f"""
        SELECT array_send(array_agg(key)), array_send(array_agg(m.step)), array_send(array_agg(m.id)),
            array_send(array_agg(m.length))
        FROM unnest(%(seeds)s::bigint[]) key, LATERAL (
            SELECT shelf_id AS shelf, session AS name FROM memory_plugin.memory
            WHERE tenant_id = %(tenant)s AND id = key AND session <> '' LIMIT 1
        ) seed, LATERAL (
            SELECT *, -row_number() OVER () AS step FROM ({beside} AND id < key ORDER BY id DESC LIMIT {reach}) m
            UNION ALL
            SELECT *, row_number() OVER () FROM ({beside} AND id > key ORDER BY id LIMIT {reach}) m
        ) m
        """,
        seeds=number_array(seeds.tolist()),
        **selection.parameters,
    )
    return fusion.Neighbours(*map(unpack, row, ("i8", "i8", "i8", "i4")))
