from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memories import limits
from memories.actions.health.misses import MissedQuestion
from memories.actions.health.report import UNUSED_DAYS, HealthQuery, read_health
from memories.serializers import answers
from memories.storage.records import Record
from orgtree.api.fields import Address, Id, Input
from orgtree.api.views import View

WORDINGS = 5


class InsightQuery(Input):
    namespace = Address(required=False, help_text="A node, with all below it, or a custom namespace. By default, all.")
    days = serializers.IntegerField(
        required=False, min_value=1, max_value=limits.UNUSED_DAYS, help_text=f"For `unused`. {UNUSED_DAYS} by default."
    )
    limit = serializers.IntegerField(required=False, min_value=1, max_value=limits.RESULTS, help_text="Of each list.")
    offset = serializers.IntegerField(required=False, min_value=0, max_value=limits.LISTED_OFFSET)
    cursor = Id(required=False, help_text="For `unused`, which `offset` does not move.")

    never_blank = ("namespace",)


class InsightConflict(serializers.Serializer):
    older = answers.Memory()
    newer = answers.Memory()


class InsightDuplicates(serializers.Serializer):
    memories = answers.Memory(many=True)
    promote_to = serializers.CharField(allow_null=True, help_text="The team whose workspaces each hold the fact.")


class InsightDay(serializers.Serializer):
    day = serializers.DateField()
    recalls = serializers.IntegerField()
    misses = serializers.IntegerField()


class InsightQuestion(serializers.Serializer):
    queries = serializers.ListField(child=serializers.CharField())
    times = serializers.IntegerField()
    namespaces = serializers.ListField(child=serializers.CharField())
    place = serializers.DictField(
        child=serializers.CharField(), help_text="The namespace and levels that it was asked at, unless it is general."
    )
    last_at = serializers.DateTimeField()


class Insights(serializers.Serializer):
    namespace = serializers.CharField()
    conflicts = InsightConflict(many=True)
    duplicates = InsightDuplicates(many=True)
    unused = answers.Memory(many=True)
    misses = InsightDay(many=True, help_text="The days on which a query found nothing.")
    missed_queries = InsightQuestion(many=True, help_text="Empty unless the tenant keeps them.")
    counts = serializers.DictField(child=serializers.IntegerField())
    next = serializers.UUIDField(allow_null=True, help_text="The cursor for more of `unused`.")


class InsightList(View):
    @extend_schema(parameters=[InsightQuery], responses=Insights)
    def get(self, request: Request) -> Response:
        """Conflicts, duplicates, unused memories, and recalls that found nothing."""
        report = read_health(self.caller, HealthQuery(**self.parameters(InsightQuery)))

        def shown(record: Record) -> dict[str, Any]:
            return answers.memory_json(record, self.caller.organization)

        return Response(
            {
                "namespace": report.namespace,
                "conflicts": [{"older": shown(older), "newer": shown(newer)} for older, newer in report.conflicts],
                "duplicates": [
                    {"memories": list(map(shown, memories)), "promote_to": place and place.namespace}
                    for memories, _, place in report.duplicates
                ],
                "unused": list(map(shown, report.unused)),
                "misses": [day._asdict() for day in report.days if day.misses],
                "missed_queries": list(map(_question_json, report.questions)),
                "counts": {
                    "conflicts": report.conflict_count,
                    "duplicates": report.duplicate_count,
                    "recalls": sum(day.recalls for day in report.days),
                    "misses": sum(day.misses for day in report.days),
                    "missed_queries": report.question_count,
                },
                "next": report.next_unused,
            }
        )


def _question_json(question: MissedQuestion) -> dict[str, Any]:
    return {
        "queries": question.wordings[:WORDINGS],
        "times": len(question.asked),
        "namespaces": question.namespaces,
        "place": {} if question.is_general else {level: it for level, it in question.place._asdict().items() if it},
        "last_at": answers.time_json(question.last_at),
    }
