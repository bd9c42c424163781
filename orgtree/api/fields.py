"""Strict input: what is unknown, blank where that would widen a request, or unstorable is refused by name."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, time, tzinfo
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from orgtree.addresses import ADDRESS_RULE, MAX_NAME, MAX_SLUG, SLUG_RULE, is_slug, parse_address
from orgtree.errors import Invalid

MAX_PROBLEMS = 20
UNSTORABLE = re.compile("[\0\ud800-\udfff]")
UNSTORABLE_RULE = "Text may not hold a NUL or a lone surrogate."
ZONE_RULE = "Give the IANA name of a time zone, such as America/Los_Angeles or UTC."


class Text(serializers.CharField):
    """A string, kept exactly as it was sent."""

    def __init__(self, max_length: int = MAX_NAME, **options: Any) -> None:
        super().__init__(max_length=max_length, trim_whitespace=False, **options)
        self.validators = self.validators[:1]  # the length; DRF's other checks walk the text a character at a time

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            raise ValidationError("Give a string.")
        if data.isspace():
            self.fail("blank")
        if UNSTORABLE.search(data):
            raise ValidationError(UNSTORABLE_RULE)
        return data


class Selector(Text):
    """A scope level, pin or the like. Blank or null is an error, since leaving it out would mean something wider."""

    default_error_messages = {
        "blank": "May not be blank. Give a name, or leave it out.",
        "null": "May not be null. Give a name, or leave it out.",
    }


class Slug(Text):
    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=MAX_SLUG, **options)

    def to_internal_value(self, data: Any) -> str:
        if not is_slug(super().to_internal_value(data)):
            raise ValidationError(SLUG_RULE)
        return data


class Address(Text):
    def to_internal_value(self, data: Any) -> str:
        address = parse_address(super().to_internal_value(data))
        if address is None:
            raise ValidationError(f"{ADDRESS_RULE} It may have {MAX_NAME} characters.")
        return address


class Choice(serializers.ChoiceField):
    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str) or data not in self.choices:
            raise ValidationError(f"Give one of: {', '.join(self.choices)}.")
        return data


class Id(serializers.UUIDField):
    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, str):
            self.fail("invalid")
        return super().to_internal_value(data)


@extend_schema_field({"type": "string", "description": "ISO 8601. A date alone, or a time with no offset, is UTC."})
class Time(serializers.Field):
    zone: tzinfo | None = UTC  # of a date, or of a time with no offset

    def __init__(self, *, date_means: time = time.min, **options: Any) -> None:
        super().__init__(**options)
        self.date_means = date_means

    def to_internal_value(self, data: Any) -> datetime:
        try:
            if len(data) <= len("2026-01-05"):
                return datetime.combine(date.fromisoformat(data), self.date_means, self.zone)
            moment = datetime.fromisoformat(data.upper())
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=self.zone)
        except (AttributeError, TypeError, ValueError, OverflowError):
            raise ValidationError(
                "Give an ISO 8601 date or time, such as 2026-01-05 or 2026-01-05T09:30:00Z."
            ) from None


@extend_schema_field({"type": "string", "description": "ISO 8601. With no offset, it is in the request's time zone."})
class LocalTime(Time):
    zone = None  # the action knows it


class Zone(Text):
    """Only a listed name, since ZoneInfo opens whatever path it is given."""

    def to_internal_value(self, data: Any) -> str:
        listed = zone_names().get(super().to_internal_value(data).strip().lower().replace(" ", "_"))
        if listed != data:
            raise ValidationError(f"Write it as {listed}." if listed else ZONE_RULE)
        return data


@cache
def zone_names() -> dict[str, str]:
    """By their lower-case form. The two that are left out are a system's own files."""
    return {name.lower(): name for name in sorted(available_timezones() - {"localtime", "Factory"})}


class Input(serializers.Serializer):
    """Null or "" counts as leaving a field out, except in a Selector, in a field named in `never_blank`, and for null
    in a field that allows it, which is how a PATCH clears."""

    never_blank: tuple[str, ...] = ()
    never_empty: tuple[str, ...] = ()  # null leaves these out, but "" is an error

    @classmethod
    def read(cls, data: Any) -> dict[str, Any]:
        if not isinstance(data, dict):
            raise Invalid("The body must be a JSON object.")
        try:
            return _reader(cls).run_validation(data)
        except ValidationError as error:
            problems = zip(range(MAX_PROBLEMS), _flatten(error.detail), strict=False)
            raise Invalid.of_fields(dict(problem for _, problem in problems)) from None

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, Mapping):
            raise ValidationError({"": ["Give an object."]})
        if unknown := [name for name in data if name not in self.fields][:MAX_PROBLEMS]:
            known = f"Known: {', '.join(self.fields)}." if self.fields else "None is taken here."
            raise ValidationError({_printable(name): [f"Unknown field. {known}"] for name in unknown})
        return super().to_internal_value({name: value for name, value in data.items() if self._given(name, value)})

    def _given(self, name: str, value: Any) -> bool:
        field = self.fields[name]
        if field.required or isinstance(field, Selector) or name in self.never_blank:
            return True
        return field.allow_null if value is None else value != "" or name in self.never_empty


class IdCursor(Input):
    cursor = Id(required=False)


@cache
def _reader(shape: type[Input]) -> Input:
    """Validation leaves a serializer unchanged, and building its fields costs more than a search does."""
    return shape()


def _printable(name: str) -> str:
    return UNSTORABLE.sub("?", name[:60]) or '""'


def _flatten(detail: Any, path: str = "") -> Iterator[tuple[str, list[str]]]:
    """Nested errors by dotted path, such as `memories.3.scope.user`."""
    if isinstance(detail, dict):
        for name, inner in detail.items():
            whole = name in ("", "non_field_errors")
            yield from _flatten(inner, path if whole else f"{path}.{name}".removeprefix("."))
    else:
        yield path, [str(problem) for problem in detail]
