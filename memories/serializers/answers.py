"""Memories as callers see them. The serializers only describe them for OpenAPI: they are too slow to render with."""

from datetime import datetime
from typing import Any, get_args

from rest_framework import serializers

from memories import limits, policy
from memories.actions.drafts import Committed
from memories.actions.recall import Recalled
from memories.actions.recalling.loading import Hit
from memories.search.freshness import Effect
from memories.search.relevance import Match
from memories.serializers.requests import Cursor
from memories.storage.proposals import Action, Proposed
from memories.storage.records import Author, Record, Retraction
from orgtree.addresses import CUSTOM, NODE_KINDS, kind_of
from orgtree.callers import Caller

PROPOSED = "proposed"
_CURSOR = Cursor()
_PRIVATE = "If a commit or move to a team has a user: that teammates will not find it, and how to share."


def memory_json(record: Record, organization: str) -> dict[str, Any]:
    return {
        "id": str(record.uuid),
        "content": record.content,
        "namespace": record.place.namespace,
        "kind": kind_of(record.place.namespace),
        "scope": record.place.scope(organization),
        "author": author_json(record.author),
        "tags": record.tags,
        "metadata": record.metadata,
        "created_at": time_json(record.created_at),
        "occurred_at": time_json(record.occurred_at),
        "expires_at": record.expires_at and time_json(record.expires_at),
        "supersedes": record.supersedes and str(record.supersedes),
        "current": record.current,
        "embedded": record.embedded,
        "pinned": record.pinned,
        "key": record.key,
        "locked": record.locked,
        "replaced_by": record.replaced_by and str(record.replaced_by),
        "retraction": record.retraction and retraction_json(record.retraction),
    }


def retraction_json(retraction: Retraction) -> dict[str, Any]:
    return {
        "at": time_json(retraction.at),
        "by": author_json(retraction.by),
        "reason": retraction.reason,
        "moved_to": retraction.moved_to and str(retraction.moved_to),
    }


def committed_json(committed: Committed, organization: str) -> dict[str, Any]:
    if committed.proposal:
        return proposal_json(committed.proposal, organization) | {"redacted": committed.redacted}
    return memory_json(committed.record, organization) | {"redacted": committed.redacted} | similar_json(committed)


def private_json(caller: Caller, committed: Committed) -> dict[str, str]:
    """For the answer to a commit or move."""
    notice = policy.privacy_notice(caller, committed.record.place)
    return {"private": notice} if notice else {}


def proposal_json(pending: Proposed, organization: str) -> dict[str, Any]:
    return memory_json(pending.record, organization) | {
        "status": PROPOSED,
        "action": pending.action,
        "reason": pending.reason or None,
        "replaces": pending.target and memory_json(pending.target, organization),
    }


def similar_json(committed: Committed) -> dict[str, Any]:
    if committed.similar is None:
        return {}
    return {
        "similar": [
            {
                "id": str(record.uuid),
                "content": record.content[: limits.HINT],
                "namespace": record.place.namespace,
                "occurred_at": time_json(record.occurred_at),
            }
            for record in committed.similar
        ]
    }


def recalled_json(recalled: Recalled, organization: str) -> dict[str, Any]:
    return {
        "results": [hit_json(hit, organization) for hit in recalled.hits],
        "match": recalled.match,
        "pending": recalled.pending,
        "next": recalled.next and _CURSOR.to_representation(recalled.next),
        "mode": recalled.mode,
        "reranked": recalled.reranked,
    }


def hit_json(hit: Hit, organization: str) -> dict[str, Any]:
    ranking = {
        "score": hit.score,
        "similarity": hit.similarity,
        "relevance": hit.relevance,
        "match": hit.match,
        "possibly_outdated_by": hit.possibly_outdated_by and str(hit.possibly_outdated_by),
        "follows": hit.follows and str(hit.follows),
    }
    return memory_json(hit.record, organization) | ranking | why_json(hit)


def why_json(hit: Hit) -> dict[str, Any]:
    if hit.why is None:
        return {}
    return {"why": hit.why | {"link": hit.move and {"effect": hit.move.effect, "id": str(hit.move.other.uuid)}}}


def author_json(author: Author) -> dict[str, str | None]:
    """A person or command has a key of its own, so no token's name can pass for one."""
    return {"token": None, author.kind: author.actor.name, "home": author.home}


def time_json(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")


class MemoryAuthor(serializers.Serializer):
    token = serializers.CharField(allow_null=True)
    person = serializers.CharField(required=False)
    command = serializers.CharField(required=False)
    home = serializers.CharField()


class MemoryRetraction(serializers.Serializer):
    at = serializers.DateTimeField()
    by = MemoryAuthor()
    reason = serializers.CharField(allow_null=True)
    moved_to = serializers.UUIDField(allow_null=True, help_text="The copy that a move made, if the caller may read it.")


class Memory(serializers.Serializer):
    id = serializers.UUIDField()
    content = serializers.CharField()
    namespace = serializers.CharField()
    kind = serializers.ChoiceField([*NODE_KINDS, CUSTOM])
    scope = serializers.DictField(child=serializers.CharField())
    author = MemoryAuthor()
    tags = serializers.ListField(child=serializers.CharField())
    metadata = serializers.DictField()
    created_at = serializers.DateTimeField()
    occurred_at = serializers.DateTimeField()
    expires_at = serializers.DateTimeField(allow_null=True)
    supersedes = serializers.UUIDField(allow_null=True)
    current = serializers.BooleanField(help_text="False for a version that has been replaced or retracted.")
    embedded = serializers.BooleanField(help_text="False until the worker has stored its vector.")
    pinned = serializers.BooleanField()
    locked = serializers.BooleanField()
    key = serializers.CharField(allow_null=True)
    replaced_by = serializers.UUIDField(allow_null=True, help_text="The next stored version.")
    retraction = MemoryRetraction(allow_null=True)


class SimilarMemory(serializers.Serializer):
    id = serializers.UUIDField()
    content = serializers.CharField(help_text=f"Its first {limits.HINT} characters.")
    namespace = serializers.CharField()
    occurred_at = serializers.DateTimeField()


class CommittedMemory(Memory):
    similar = SimilarMemory(many=True, required=False, help_text="If asked for: what it may repeat or change.")
    redacted = serializers.ListField(child=serializers.CharField(), help_text="The kinds of secret that were replaced.")
    private = serializers.CharField(required=False, help_text=_PRIVATE)


class CommittedBatch(serializers.Serializer):
    memories = CommittedMemory(many=True)


class Proposal(Memory):
    """The memory as it would be. The id, author and time of commit are the proposal's."""

    status = serializers.ChoiceField([PROPOSED])
    action = serializers.ChoiceField(Action.values)
    reason = serializers.CharField(allow_null=True, help_text="A retraction's.")
    replaces = Memory(allow_null=True, help_text="The version that it would replace, retract or move.")
    private = serializers.CharField(required=False, help_text=_PRIVATE)


class ProposedBatch(CommittedBatch):
    """Those that wait have the fields of a proposal too."""

    status = serializers.ChoiceField([PROPOSED])


class History(serializers.Serializer):
    results = Memory(many=True)
    next = serializers.UUIDField(allow_null=True, help_text="The `cursor` for the later versions, if there are any.")


class WhyLink(serializers.Serializer):
    effect = serializers.ChoiceField(get_args(Effect))
    id = serializers.UUIDField(help_text="The other memory.")


class Why(serializers.Serializer):
    """What each kind of evidence added to the relevance. The numbers add up to it."""

    meaning = serializers.FloatField()
    keywords = serializers.FloatField()
    time = serializers.FloatField()
    session = serializers.FloatField()
    reranker = serializers.FloatField(required=False)
    link = WhyLink(allow_null=True, help_text="A link moves a memory, and adds nothing to its relevance.")


class ScoredMemory(Memory):
    score = serializers.FloatField(allow_null=True, help_text="From 1 down, in the results' order. Null in a listing.")
    similarity = serializers.FloatField(allow_null=True, help_text="The cosine to the query, where it is known.")
    relevance = serializers.FloatField(allow_null=True, help_text="0 to 1, on a fixed scale. Null in a listing.")
    match = serializers.ChoiceField(get_args(Match), allow_null=True, help_text="strong from 0.6, weak from 0.3.")
    possibly_outdated_by = serializers.UUIDField(allow_null=True, help_text="A later memory that seems to change it.")
    follows = serializers.UUIDField(allow_null=True, help_text="An earlier result that this one may update.")
    why = Why(required=False)


class RecallAnswer(serializers.Serializer):
    results = ScoredMemory(many=True)
    match = serializers.ChoiceField(get_args(Match), allow_null=True, help_text="The best result's. Null in a listing.")
    pending = serializers.IntegerField(help_text="Visible memories that are not embedded yet.")
    next = serializers.CharField(allow_null=True)
    mode = serializers.ChoiceField(["hybrid", "keyword", "listing"], help_text="keyword: the model is unavailable.")
    reranked = serializers.BooleanField()
