"""Metadata, and the filters on it."""

import math
import re
from collections.abc import Iterator
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from memories import limits
from memories.json_size import exported_size, stored_size
from memories.serializers.operators import advice_on, refuse_foreign_operators
from memories.storage.where import OPERATORS, ORDERINGS, Condition, FieldPath
from orgtree.api.fields import UNSTORABLE, UNSTORABLE_RULE, Text

_STEP = re.compile(r"\.((?:\\.?|[^.\\])*)", re.DOTALL)


@extend_schema_field({"type": "object", "additionalProperties": {}})
class Metadata(serializers.Field):
    depth = limits.METADATA_DEPTH
    size = staticmethod(stored_size)

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, dict):
            raise ValidationError("Give an object.")
        too_large = ValidationError(
            f"May be at most {limits.METADATA_BYTES // 1024} KB as JSON, with numbers written out."
        )
        level: list[Any] = [data]
        for _ in range(self.depth):
            inner = [item for box in level for item in ([*box, *box.values()] if isinstance(box, dict) else box)]
            if len(inner) > limits.METADATA_BYTES:
                raise too_large
            if any(isinstance(item, str) and UNSTORABLE.search(item) for item in inner):
                raise ValidationError(UNSTORABLE_RULE)
            if any(isinstance(item, float) and not math.isfinite(item) for item in inner):
                raise ValidationError("Numbers must be finite.")
            level = [item for item in inner if isinstance(item, dict | list)]
        if level:
            raise ValidationError(f"May be at most {self.depth} levels deep.")
        if self.size(data) > limits.METADATA_BYTES:
            raise too_large
        return data


class ExportedMetadata(Metadata):
    size = staticmethod(exported_size)


class Where(Metadata):
    depth = limits.METADATA_DEPTH + 2  # an operator, and its list

    def to_internal_value(self, data: Any) -> list[Condition]:
        conditions = list(_conditions(super().to_internal_value(data), ()))
        if len(conditions) > limits.CONDITIONS:
            raise ValidationError(f"May have at most {limits.CONDITIONS} conditions.")
        return conditions


class FieldName(Text):
    def to_internal_value(self, data: Any) -> Any:
        return _path(super().to_internal_value(data))


def _path(name: str, within: FieldPath = ()) -> FieldPath:
    """Dots part the steps. A backslash makes the next character plain."""
    steps = _STEP.findall(f".{name}")
    path = within + tuple(re.sub(r"\\(.)", r"\1", step, flags=re.DOTALL) for step in steps)
    if len(path) > limits.METADATA_DEPTH:
        raise ValidationError(f"A field is at most {limits.METADATA_DEPTH} levels deep.")
    return path


def _conditions(wanted: dict[str, Any], path: FieldPath) -> Iterator[Condition]:
    refuse_foreign_operators(wanted, is_nested=bool(path))
    for name, value in wanted.items():
        if name.startswith("$"):
            yield _condition(path, name, value)
        elif not isinstance(value, dict):
            yield Condition(_path(name, path), "$eq", value)
        elif value:
            yield from _conditions(value, _path(name, path))
        else:
            # An encoder that drops unset values would otherwise turn a filter into none.
            raise ValidationError('A field has no condition. To find an empty object, give {"$eq": {}}.')


def _condition(path: FieldPath, operator: str, operand: Any) -> Condition:
    if operator not in OPERATORS:
        raise ValidationError(advice_on(operator))
    if not path:
        raise ValidationError(f'An operator goes under a field, as in {{"priority": {{"{operator}": …}}}}.')
    if operator in ORDERINGS and type(operand) not in (int, float, str):
        raise ValidationError(f"{operator} takes a number or a string.")
    if operator == "$in" and not isinstance(operand, list):
        raise ValidationError("$in takes a list.")
    if operator == "$exists" and not isinstance(operand, bool):
        raise ValidationError("$exists takes true or false.")
    return Condition(path, operator, operand)
