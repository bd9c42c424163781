"""Running hand-written SQL."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from django.db import connection
from psycopg.pq import Format


def fetch(sql: str, /, **parameters: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.cursor.format = Format.BINARY  # in which packed arrays and times need no parsing
        cursor.execute(sql, parameters)
        return cursor.fetchall()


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
