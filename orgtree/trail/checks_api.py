from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from orgtree.api.fields import Input, Text
from orgtree.api.views import View
from orgtree.long_requests.turns import long_request
from orgtree.trail.checks import dismiss_alarm, verify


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
        with long_request(self.caller, "audit.verify"):
            return Response(Verdict(verify(self.caller, **given)).data)


class Dismissal(View):
    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request) -> Response:
        """Dismiss the alarm of a failed check, so that later checks no longer need its saved heads."""
        self.body(Input)
        dismiss_alarm(self.caller)
        return Response(status=204)
