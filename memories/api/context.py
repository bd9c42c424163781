from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from memories import limits
from memories.actions.context import Occasion, give_context
from memories.serializers import answers, requests
from orgtree.api.fields import UNSTORABLE, Id, Text
from orgtree.api.views import View


class Prompt(Text):
    """It is not stored, so it may hold whatever a terminal has printed."""

    def run_validation(self, data: Any = serializers.empty) -> Any:
        if not isinstance(data, str):
            return super().run_validation(data)
        if len(data) > limits.PROMPT:
            raise ValidationError(f"May have at most {limits.PROMPT:,} characters. Send its start and its end.")
        return UNSTORABLE.sub(" ", data)


class Names(serializers.ListField):
    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, list) or len(data) > (self.max_length or 0):  # before it reads each
            raise ValidationError(f"Give a list of at most {self.max_length:,}.")
        return frozenset(super().to_internal_value(data))


class ContextRequest(requests.Selecting):
    prompt = Prompt(
        limits.PROMPT,
        required=False,
        allow_blank=True,
        help_text="What the person typed or pasted. Without one, the answer is the briefing for a new conversation.",
    )
    budget = serializers.IntegerField(
        required=False,
        min_value=0,
        max_value=limits.BUDGET,
        help_text="The most characters in `text`; 2,000 by default.",
    )
    exclude = Names(
        child=Id(), required=False, max_length=limits.EXCLUDED, help_text="Ids that this conversation has been given."
    )
    exclude_files = Names(
        child=Text(limits.PATH),
        required=False,
        max_length=limits.EXCLUDED_FILES,
        help_text="Imported Markdown that the agent has read, such as shop/AGENTS.md. A folder's name ends in /.",
    )

    never_empty = ("prompt",)  # an empty prompt is not the start of a conversation


class ContextAnswer(serializers.Serializer):
    text = serializers.CharField(allow_blank=True, help_text="To put before the prompt. Usually it is empty.")
    results = answers.ScoredMemory(many=True, help_text="The memories in `text`.")


class GiveContext(View):
    @extend_schema(request=ContextRequest, responses=ContextAnswer)
    def post(self, request: Request) -> Response:
        """What is worth telling a model before it answers a prompt."""
        told = give_context(self.caller, Occasion(**requests.with_filters(self.body(ContextRequest))))
        results = [answers.hit_json(hit, self.caller.organization) for hit in told.hits]
        return Response({"text": told.text, "results": results})
