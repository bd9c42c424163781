import re
from datetime import time
from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from orgtree import models
from orgtree.api.fields import Address, Choice, Id, IdCursor, Input, Selector, Text, Time
from orgtree.api.schema import page_of
from orgtree.api.views import View
from orgtree.bulk_reads import bulk_read
from orgtree.errors import Invalid
from orgtree.storage.events import START, Position
from orgtree.trail.checks import dismiss_alarm, verify
from orgtree.trail.events import EventFilter, list_events, read_feed


@extend_schema_field(str)
class FeedCursor(serializers.Field):
    def to_representation(self, value: Position) -> str:
        return "start" if value == START else f"{value.seal}.{value.id.hex}"

    def to_internal_value(self, data: Any) -> Position:
        if data == "start":
            return START
        if parts := re.fullmatch(r"([1-9][0-9]{0,17})\.([0-9a-f]{32})", str(data)):
            return Position(int(parts[1]), UUID(parts[2]))
        raise serializers.ValidationError("Give start, or the `next` of an earlier answer to `after`.")


class EventQuery(IdCursor):
    after = FeedCursor(required=False, help_text="start, or the last `next`: follow the trail, oldest first.")
    actor = Text(required=False, help_text="The name or id of a token or person.")
    action = Text(required=False, help_text="Such as recall or token.create.")
    outcome = Choice(models.Event.Outcome.values, required=False)
    namespace = Address(required=False)
    memory = Id(required=False, help_text="Events that name this memory's id.")
    user = Selector(required=False, help_text="A user's name. Events hold only its digest.")
    since = Time(required=False)
    until = Time(required=False, date_means=time.max)
    limit = serializers.IntegerField(required=False, min_value=1, max_value=1000, help_text="100 by default.")

    never_blank = ("after",)


class EventActor(serializers.Serializer):
    kind = serializers.CharField(source="actor_kind")
    id = serializers.CharField(source="actor_id")
    name = serializers.CharField(source="actor_name")


class Event(serializers.Serializer):
    id = serializers.UUIDField()
    at = serializers.DateTimeField()
    actor = EventActor(source="*")
    action = serializers.CharField()
    outcome = serializers.ChoiceField(models.Event.Outcome.values)
    reason = serializers.CharField(help_text="Why it was denied.")
    namespaces = serializers.ListField(child=serializers.CharField())
    user_digests = serializers.ListField(child=serializers.CharField())
    memory_ids = serializers.ListField(child=serializers.UUIDField())
    detail = serializers.JSONField()
    altered = serializers.BooleanField(help_text="It is no longer as it was sealed, so do not rely on it.")


class EventList(View):
    @extend_schema(operation_id="audit_list", parameters=[EventQuery], responses=page_of(Event))
    def get(self, request: Request) -> Response:
        """The audit trail, newest first. A page may be short or empty: follow `next` until it is null.

        With `after` it is a feed, oldest first, whose `next` is never null.
        """
        given = self.parameters(EventQuery)
        limit, after = given.pop("limit", 100), given.pop("after", None)
        if after and "cursor" in given:
            raise Invalid.field("cursor", "It pages backwards, and `after` forwards. Give one.")
        if after:
            events, position = read_feed(self.caller, EventFilter(**given), after, limit)
            following: object = FeedCursor().to_representation(position)
        else:
            events, following = list_events(self.caller, EventFilter(**given), limit, altered_too=True)
        return Response({"results": Event(events, many=True).data, "next": following})


class Verification(Input):
    head = Text(required=False, help_text="The head from an earlier check, which the chain must still hold.")

    never_blank = ("head",)  # an unset variable must not pass for a head that was checked


class TrailBreak(serializers.Serializer):
    kind = serializers.CharField(help_text="edited, removed, inserted, seal or head.")
    message = serializers.CharField()
    seal = serializers.IntegerField(allow_null=True)
    event = serializers.UUIDField(allow_null=True)


class Verdict(serializers.Serializer):
    intact = serializers.BooleanField()
    broken = TrailBreak(allow_null=True)
    seals = serializers.IntegerField()
    events = serializers.IntegerField()
    unsealed = serializers.IntegerField()
    head = serializers.CharField(allow_null=True)
    sealed_at = serializers.DateTimeField(allow_null=True)


class TrailCheck(View):
    @extend_schema(request=Verification, responses=Verdict)
    def post(self, request: Request) -> Response:
        """Check the audit trail's hash chain. A broken trail answers 200 too, with `intact` false."""
        given = self.body(Verification)
        with bulk_read(self.caller, "audit.verify"):
            return Response(Verdict(verify(self.caller, **given)).data)


class Dismissal(View):
    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request) -> Response:
        """Dismiss the alarm of a failed check, so that later checks no longer need its saved heads."""
        self.body(Input)
        dismiss_alarm(self.caller)
        return Response(status=204)
