"""The lines of an export, as an import validates them. Every later release must read every earlier VERSION."""

from typing import Any
from uuid import UUID

from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from memories import limits
from memories.serializers.metadata import ExportedMetadata
from memories.serializers.requests import Tags
from orgtree.addresses import TEAM, WORKSPACE, is_slug, kind_of, slug_of
from orgtree.api.fields import Address, Choice, Id, Input, Selector, Slug, Text, Time
from orgtree.models import Access

FORMAT, VERSION = "sgm", 3
SCOPE_LEVELS = ("user", "project", "session", "task")  # the namespace says the rest, whatever the tenant's slug


class Header(Input):
    format = Choice([FORMAT])
    version = serializers.IntegerField(min_value=1)
    organization = Slug()
    user = Text(required=False)
    exported_at = Time()


class NodeLine(Input):
    address = Address()
    parent = Address()  # type: ignore[assignment]
    name = Text()
    archived = serializers.BooleanField()

    def validate_address(self, address: str) -> str:
        if kind_of(address) not in (TEAM, WORKSPACE) or not is_slug(slug_of(address)):
            raise ValidationError("Give team:slug or workspace:slug.")
        return address


class GrantLine(Input):
    namespace = Address()
    node = Address()
    access = Choice(Access.values)


class NamespaceLine(Input):
    address = Address()
    metadata = ExportedMetadata()
    expires_at = Time(allow_null=True)
    review = serializers.BooleanField(required=False)


class VersionId(Id):
    def to_internal_value(self, data: Any) -> UUID:
        uuid = super().to_internal_value(data)
        if uuid.version != 7:
            raise ValidationError("Give a version 7 UUID.")
        return uuid


class LineScope(Input):
    def get_fields(self) -> dict[str, serializers.Field]:
        return {level: Selector(required=False) for level in SCOPE_LEVELS}


class LineAuthor(Input):
    kind = Choice(["token", "client", "person", "command", "system"])
    id = Text()
    name = Text()
    home = Address()
    home_deleted = serializers.BooleanField()


class LineRetraction(Input):
    at = Time()
    by = LineAuthor()
    reason = Text(limits.REASON, allow_null=True)
    moved_to = VersionId(allow_null=True)


class MemoryLine(Input):
    id = VersionId()
    namespace = Address()
    scope = LineScope()
    content = Text(limits.CONTENT)
    tags = Tags()
    metadata = ExportedMetadata()
    created_at = Time()
    occurred_at = Time()
    expires_at = Time(allow_null=True)
    first_version = VersionId()
    supersedes = VersionId(allow_null=True)
    current = serializers.BooleanField()
    author = LineAuthor()
    # Since version 2.
    pinned = serializers.BooleanField(required=False)
    retraction = LineRetraction(required=False, allow_null=True)
    # Since version 3.
    key = Text(limits.KEY, required=False)
    locked = serializers.BooleanField(required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if (attrs["id"] == attrs["first_version"]) != (attrs["supersedes"] is None):
            raise ValidationError({"supersedes": ["Must be null in a memory's first version, and only there."]})
        if attrs["supersedes"] == attrs["id"]:
            raise ValidationError({"supersedes": ["A version cannot replace itself."]})
        if attrs["current"] and attrs.get("retraction"):
            raise ValidationError({"retraction": ["Must be null in a current version."]})
        return attrs


class End(Input):
    counts = serializers.DictField(child=serializers.IntegerField())
