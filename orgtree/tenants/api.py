from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from orgtree.api.fields import Input, Zone
from orgtree.api.views import View
from orgtree.tenants.settings import MAX_DAYS, change_settings, read_settings


def _days(help_text: str) -> serializers.IntegerField:
    return serializers.IntegerField(
        required=False, allow_null=True, min_value=1, max_value=MAX_DAYS, help_text=f"{help_text} Null keeps them."
    )


class SettingsChange(Input):
    memory_retention_days = _days("Memories are erased this long after their commit.")
    event_retention_days = _days("Read and denial events are dropped after this long.")
    redact_secrets = serializers.BooleanField(
        required=False, help_text="Replace credentials before storing. On by default."
    )
    keep_missed_queries = serializers.BooleanField(
        required=False, help_text="Keep the text of recalls that found nothing, for 30 days. False erases it."
    )
    time_zone = Zone(required=False, allow_null=True, help_text="For recalls that name none. Null is UTC.")

    def validate_time_zone(self, name: str | None) -> str:
        return name or "UTC"


class Settings(serializers.Serializer):
    memory_retention_days = serializers.IntegerField(allow_null=True)
    event_retention_days = serializers.IntegerField(allow_null=True)
    redact_secrets = serializers.BooleanField()
    keep_missed_queries = serializers.BooleanField()
    time_zone = serializers.CharField()
    max_memories = serializers.IntegerField(allow_null=True, help_text="Set by an operator.")
    max_pending = serializers.IntegerField(allow_null=True, help_text="Set by an operator.")


class SettingsDetail(View):
    @extend_schema(responses=Settings)
    def get(self, request: Request) -> Response:
        """The tenant's retention periods, secret redaction, time zone and caps."""
        return Response(Settings(read_settings(self.caller)).data)

    @extend_schema(request=SettingsChange, responses=Settings)
    def patch(self, request: Request) -> Response:
        """Change the tenant's settings."""
        return Response(Settings(change_settings(self.caller, **self.body(SettingsChange))).data)
