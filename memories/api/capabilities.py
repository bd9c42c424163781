from pathlib import Path

from django.conf import settings
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memories import limits
from memories.embedding.names import ModelName
from memories.embedding.serving import active_model
from memories.places import LEVELS, SHORTHANDS
from orgtree.addresses import MAX_NAME
from orgtree.api.views import View
from orgtree.tree.lookup import MAX_DEPTH

FEATURES = [
    "audit_chain",
    "audit_feed",
    "batch",
    "briefing",
    "caps",
    "context",
    "context_headers",
    "expiry",
    "explain",
    "export",
    "grants",
    "hybrid_search",
    "idempotency_key",
    "inherit",
    "insights",
    "keys",
    "leads",
    "links",
    "locked",
    "mcp",
    "move",
    "oauth",
    "pinned",
    "read_only",
    "readers",
    "redaction",
    "relevance",
    "renew",
    "repository",
    "rerank",
    "retention",
    "retract",
    "review",
    "similar",
    "supersede",
    "time_zone",
    "where",
]


class Capabilities(serializers.Serializer):
    levels = serializers.ListField(child=serializers.CharField())
    shorthands = serializers.ListField(child=serializers.CharField())
    cross_scope_retrieval = serializers.BooleanField()
    features = serializers.ListField(child=serializers.CharField())
    limits = serializers.DictField(child=serializers.IntegerField())
    embedding_model = serializers.CharField()


class CapabilityList(View):
    @extend_schema(responses=Capabilities)
    def get(self, request: Request) -> Response:
        """What this server supports, and its limits."""
        model = Path(ModelName.parse(active_model().name).source)
        return Response(
            {
                "levels": LEVELS,
                "shorthands": SHORTHANDS,
                "cross_scope_retrieval": True,
                "features": FEATURES,
                "limits": {
                    "content_characters": limits.CONTENT,
                    "query_characters": limits.QUERY,
                    "prompt_characters": limits.PROMPT,
                    "reason_characters": limits.REASON,
                    "metadata_bytes": limits.METADATA_BYTES,
                    "metadata_depth": limits.METADATA_DEPTH,
                    "where_conditions": limits.CONDITIONS,
                    "key_characters": limits.KEY,
                    "tags": limits.TAGS,
                    "name_characters": MAX_NAME,
                    "proposals": limits.PROPOSALS,
                    "batch": limits.BATCH,
                    "results": limits.RESULTS,
                    "body_bytes": settings.DATA_UPLOAD_MAX_MEMORY_SIZE,
                    "tree_depth": MAX_DEPTH,
                    "requests_per_minute": settings.SGM_RATE_LIMIT,
                },
                "embedding_model": model.name if model.is_absolute() else str(model),  # a folder's path stays private
            }
        )
