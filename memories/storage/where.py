"""Filters on metadata, as SQL. Names and values travel as parameters.

Row-level security keeps PostgreSQL from using an index on JSON, so each memory is tested. Comparing two jsonb values
takes twice as long as the other tests here, and is left for the conditions that need it.
"""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from memories.models import SMALL_METADATA

ORDERINGS = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}
OPERATORS = ("$eq", "$ne", *ORDERINGS, "$in", "$exists")
# Every memory meets one of these, and each has its index.
BY_SIZE = tuple(f"length(metadata::text) {sign} {SMALL_METADATA}" for sign in ("<=", ">"))

FieldPath = tuple[str, ...]  # names, from the metadata object inwards
Sql = tuple[str, dict[str, Any]]  # with its parameters


class Condition(NamedTuple):
    path: FieldPath
    operator: str
    operand: Any


def field_sql(path: FieldPath, name: str, as_text: bool = False) -> Sql:
    """A field of a memory's metadata, null if it has none. The parameters' names begin with `name`."""
    steps = {f"{name}_{depth}": step for depth, step in enumerate(path)}
    *outer, last = (f"%({step})s::text" for step in steps)
    return f"({' -> '.join(['metadata', *outer])} {'->>' if as_text else '->'} {last})", steps


def where_sql(conditions: Sequence[Condition]) -> Sql:
    """To append to a WHERE clause on memories."""
    sql, parameters = "", dict[str, Any]()
    for number, condition in enumerate(conditions):
        name = f"where_{number}"
        field, steps = field_sql(condition.path, name)
        test, operand = _test(condition, field, name)
        sql += f" AND {test}"
        parameters |= steps | {name: operand}
    return sql, parameters


def _test(condition: Condition, field: str, name: str) -> tuple[str, Any]:
    """SQL, and the value of its parameter `name`."""
    path, operator, operand = condition
    text, is_string = field_sql(path, name, as_text=True)[0], f"jsonb_typeof({field}) = 'string'"
    if operator == "$exists":
        return f"({field} IS NOT NULL) = %({name})s", operand
    if operator in ORDERINGS:
        # A JSON path compares values of one type only, and strings by code point. It quotes as JSON does.
        steps = ".".join(map(json.dumps, path))
        return f"metadata @@ %({name})s::jsonpath", f"strict $.{steps} {ORDERINGS[operator]} {json.dumps(operand)}"
    if operator == "$in":  # IS TRUE makes it a look-up in a hash table, where the planner might join in a loop
        if all(isinstance(choice, str) for choice in operand):
            return f"({text} IN (SELECT unnest(%({name})s::text[])) AND {is_string}) IS TRUE", operand
        choices = f"SELECT jsonb_array_elements(%({name})s::jsonb)"
        return f"(coalesce({field}, 'null') IN ({choices})) IS TRUE", json.dumps(operand)
    negation = "NOT " if operator == "$ne" else ""
    if isinstance(operand, str):
        return f"{negation}({text} = %({name})s AND {is_string}) IS TRUE", operand
    if isinstance(operand, int | float):
        nested: Any = operand
        for step in reversed(path):
            nested = {step: nested}
        return f"{negation}metadata @> %({name})s::jsonb", json.dumps(nested)
    return f"{negation}coalesce({field}, 'null') = %({name})s::jsonb", json.dumps(operand)
