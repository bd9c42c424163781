"""Running hand-written SQL."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from django.db import InterfaceError, OperationalError, connection


def fetch(sql: str, /, **parameters: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.cursor.format = 1  # binary, in which packed arrays and times need no parsing
        cursor.execute(sql, parameters)
        return cursor.fetchall()


def send(sql: str, /, **parameters: Any) -> Callable[[], list[Any]]:
    """Within `trips.one_trip`, it does not wait for the answer. What it returns gives the rows, once."""
    cursor = connection.cursor()
    cursor.cursor.format = 1
    cursor.execute(sql, parameters)
    return cursor.fetchall


def fetch_first(sql: str, /, **parameters: Any) -> list[Any]:
    """For the read that begins a request. It stands in for Django's test of a kept connection, saving a round trip."""
    kept = connection.connection is not None and not connection.in_atomic_block
    connection.health_check_done = True
    try:
        return fetch(sql, **parameters)
    except (OperationalError, InterfaceError):
        if not kept:
            raise
        connection.close()
        return fetch(sql, **parameters)


def execute(sql: str, /, **parameters: Any) -> int:
    """Returns the number of rows changed."""
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.rowcount


def number_array(numbers: Iterable[int]) -> str:
    """A parameter to cast to an integer array. Far quicker to send than a list, which psycopg inspects item by item."""
    return "{" + ",".join(map(str, numbers)) + "}"


def unpack(packed: bytes | None, item_type: str) -> np.ndarray:
    """The result of `array_send(array_agg(…))`: after a 20-byte header, each item follows its 4-byte size."""
    if packed is None:
        return np.empty(0, item_type)
    layout = [("size", ">i4"), ("item", f">{item_type}")]
    return np.frombuffer(packed, layout, offset=20)["item"].astype(item_type)
