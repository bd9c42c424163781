"""The input that REST and MCP share, and how it becomes an action's arguments."""

import base64
from dataclasses import replace
from datetime import time
from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from memories import limits
from memories.actions.recall import Question
from memories.places import LEVELS, SHORTHANDS, NamedPlace
from memories.serializers.metadata import Metadata, Where
from memories.storage.listing import Position
from memories.storage.selection import Filters
from orgtree.addresses import MAX_NAME
from orgtree.api.fields import Address, Id, Input, LocalTime, Selector, Text, Time, Zone

SCOPE_SCHEMA = {
    "anyOf": [
        {"type": "string", "enum": list(SHORTHANDS)},
        {
            "type": "object",
            "properties": {level: {"type": "string", "minLength": 1, "maxLength": MAX_NAME} for level in LEVELS},
            "additionalProperties": False,
        },
    ]
}
PROJECT_TOO = "A project is named too. Give one or the other."
_PINNED = " pinned"  # ends a cursor that stopped among the pinned memories


class Levels(Input):
    def get_fields(self) -> dict[str, serializers.Field]:
        return {level: Selector(required=False) for level in LEVELS}


@extend_schema_field(SCOPE_SCHEMA)
class Scope(serializers.Field):
    levels = Levels()

    def to_internal_value(self, data: Any) -> str | dict[str, str]:
        if isinstance(data, dict):
            return self.levels.run_validation(data)
        if isinstance(data, str) and data.upper() in SHORTHANDS:
            return data.upper()
        raise ValidationError(f"Give {', '.join(SHORTHANDS)} or an object with any of: {', '.join(LEVELS)}.")


class Tags(serializers.ListField):
    def __init__(self) -> None:
        super().__init__(child=Text(), required=False, max_length=limits.TAGS)

    def to_internal_value(self, data: Any) -> list[str]:
        if not isinstance(data, list) or len(data) > limits.TAGS:
            raise ValidationError(f"Give a list of at most {limits.TAGS} strings.")
        try:
            return list(dict.fromkeys(self.child.run_validation(tag) for tag in data))
        except ValidationError as error:
            raise ValidationError([f"A tag is not valid. {problem}" for problem in error.detail]) from None


class Key(Text):
    default_error_messages = {"blank": "May not be blank. Give a name, or leave it out."}

    def __init__(self, help_text: str) -> None:
        super().__init__(limits.KEY, required=False, help_text=help_text)


@extend_schema_field(str)
class Cursor(serializers.Field):
    """It holds only what the caller has seen of one memory, so it needs no signature."""

    def to_representation(self, value: Position) -> str:
        text = f"{value.occurred_at.isoformat()} {value.uuid}{_PINNED if value.pinned else ''}"
        return base64.urlsafe_b64encode(text.encode()).decode()

    def to_internal_value(self, data: Any) -> Position:
        try:
            text = base64.urlsafe_b64decode(data).decode()
            moment, uuid = text.removesuffix(_PINNED).split(" ")
            return Position(Time().to_internal_value(moment), UUID(uuid), text.endswith(_PINNED))
        except (TypeError, ValueError, ValidationError):
            raise ValidationError("Give the `next` of an earlier answer.") from None


class Query(Text):
    def to_internal_value(self, data: Any) -> str:
        return "" if isinstance(data, str) and data.isspace() else super().to_internal_value(data)


class Threshold(serializers.FloatField):
    def __init__(self, lowest: int, help_text: str) -> None:
        super().__init__(required=False, min_value=lowest, max_value=1, help_text=help_text)
        self.lowest = lowest

    def to_internal_value(self, data: Any) -> float:
        if isinstance(data, bool) or not self.lowest <= (value := super().to_internal_value(data)) <= 1:
            raise ValidationError(f"Give a number from {self.lowest} to 1.")
        return value


class Placed(Input):
    scope = Scope(required=False, help_text='LOCAL, TEAM, GLOBAL, or levels such as {"user": "alice"}.')
    namespace = Address(required=False, help_text="An address, such as team:growth or incident:42.")

    never_empty: tuple[str, ...] = ("key",)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        scope, namespace = attrs.pop("scope", {}), attrs.pop("namespace", "")
        return attrs | {
            "naming": NamedPlace(namespace, scope) if isinstance(scope, str) else NamedPlace(namespace, "", scope)
        }


class Destination(Placed):
    all_projects = serializers.BooleanField(required=False, help_text="Take no project from the headers.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        all_projects, attrs = attrs.pop("all_projects", False), super().validate(attrs)
        if all_projects and "project" in attrs["naming"].levels:
            raise ValidationError({"all_projects": [PROJECT_TOO]})
        return attrs | {"naming": replace(attrs["naming"], all_projects=all_projects)}


class Commit(Destination):
    content = Text(limits.CONTENT)
    tags = Tags()
    metadata = Metadata(required=False, help_text="Any JSON object. A recall can filter by it.")
    occurred_at = Time(required=False, help_text="When it happened. By default, the time of the commit.")
    expires_at = Time(required=False, allow_null=True, help_text="When to forget it. A correction keeps it by default.")
    supersedes = Id(required=False, help_text="The id of the memory that this one replaces.")
    pinned = serializers.BooleanField(required=False, help_text="Pinned memories lead a listing.")
    locked = serializers.BooleanField(required=False, help_text="For control: no agent may change or outrank it.")
    key = Key("A name, unique at the place. The memory that has it is superseded.")
    idempotency_key = Text(required=False, help_text="Makes a retry a repeat, even if the memory has changed since.")
    similar = serializers.BooleanField(required=False, help_text="List the memories that this may repeat or change.")
    verbatim = serializers.BooleanField(required=False, help_text="Refuse the commit if a secret would be replaced.")
    decoded = Text(limits.CONTENT, required=False, help_text="What it holds encoded. Not stored; a secret is a 400.")

    kept_unless_given: tuple[str, ...] = ("expires_at",)  # by a correction, from the version that it replaces

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        return super().validate(attrs) | {"keeps": tuple(name for name in self.kept_unless_given if name not in attrs)}


class Retract(Input):
    reason = Text(limits.REASON, required=False, help_text="Whoever may read the memory sees it in its history.")


class Renew(Input):
    expires_at = Time(help_text="It counts only if it is later than the memory's expiry.")


class Commits(serializers.ListSerializer):
    def to_internal_value(self, data: Any) -> list[Any]:
        if not isinstance(data, list) or not 0 < len(data) <= limits.BATCH:
            raise ValidationError({"": [f"Give a list of 1 to {limits.BATCH} memories."]})
        commits = []
        for position, item in enumerate(data):
            try:
                commits.append(self.run_child_validation(item))
            except ValidationError as error:
                raise ValidationError({str(position): error.detail}) from None
        return commits


class Batch(Input):
    memories = Commits(child=Commit())


class Selecting(Placed):
    inherit = serializers.BooleanField(required=False, help_text="Also search the places above the one that is named.")
    cross_scope = serializers.BooleanField(required=False, help_text="Also search other workspaces and users.")
    exact = serializers.BooleanField(required=False, help_text="Leave out narrower projects, sessions and tasks.")
    tags = Tags()
    since = LocalTime(required=False, help_text="The earliest `occurred_at`, inclusive.")
    # A day's last hour may come twice.
    until = LocalTime(required=False, date_means=time.max.replace(fold=1), help_text="The latest, inclusive.")
    time_zone = Zone(required=False, help_text="An IANA name, for days in the query and filters. Else the tenant's.")
    where = Where(
        required=False, help_text='A filter on metadata, such as {"status": "open", "priority": {"$gte": 2}}.'
    )


class Recall(Selecting):
    query = Query(limits.QUERY, required=False, help_text="Without one, memories are listed: pinned, then newest.")
    key = Key("The memory that has this name at the place, and then any that the place inherits.")
    limit = serializers.IntegerField(required=False, min_value=1, max_value=limits.RESULTS, help_text="10 by default.")
    offset = serializers.IntegerField(
        required=False,
        min_value=0,
        max_value=limits.LISTED_OFFSET,
        help_text="Results to skip. With a query, at most 1,000.",
    )
    min_similarity = Threshold(-1, "Leave out results with a lower cosine.")
    min_relevance = Threshold(0, "Leave out results with a lower relevance.")
    rerank = serializers.BooleanField(required=False, help_text="Reorder the best 30 with a cross-encoder. It is slow.")
    explain = serializers.BooleanField(required=False, help_text="Give each result of a query its `why`.")
    cursor = Cursor(required=False, help_text="The `next` of a listing's previous page.")


def with_filters(given: dict[str, Any]) -> dict[str, Any]:
    """What `Selecting` has read, as an action takes it."""
    filters = {name: given.pop(name) for name in ("tags", "since", "until", "key", "where") if name in given}
    return given | {"filters": Filters(**filters)}


def question_of(given: dict[str, Any]) -> Question:
    """From what `Recall` has read."""
    return Question(**with_filters(given))


class Whose(Input):
    user = Selector(required=False, help_text="Only this user's memories.")
