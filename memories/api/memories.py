from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memories import limits
from memories.actions import erase
from memories.actions.amend import move, renew, retract
from memories.actions.commit import commit
from memories.actions.counts import count_beyond_erasure
from memories.actions.drafts import Committed, Draft
from memories.actions.read import read_history, read_memory
from memories.actions.readers import who_could_read
from memories.actions.recall import recall
from memories.serializers import answers, requests
from memories.storage.records import Record
from orgtree.api.fields import Id, Input, Text, Time
from orgtree.api.views import View, created_or_existing, id_in_url
from orgtree.callers import Caller
from orgtree.errors import Invalid


class Erase(requests.Placed):
    token = Id(
        required=False, help_text="Instead of a place: erase all that this token wrote, and undo its retractions."
    )
    key = requests.Key("Erase only the memory that has this name at the place.")
    cross_scope = serializers.BooleanField(required=False, help_text="Also erase in other workspaces, for other users.")
    confirm = Text(required=False, help_text="The tenant's slug, to erase all of its memories.")
    dry_run = serializers.BooleanField(required=False, help_text="Count, and erase nothing.")

    never_blank = ("scope", "namespace", "token", "key", "dry_run")

    def validate_scope(self, scope: str | dict[str, str]) -> str | dict[str, str]:
        # JSON encoders drop unset values, which would turn one project of a namespace into all of it.
        if not scope:
            raise serializers.ValidationError("May not be empty. Name a level, or leave it out.")
        return scope


class Move(requests.Destination):
    """Where the memory goes: a scope, a namespace or both."""


class HistoryQuery(Input):
    cursor = Id(required=False, help_text="The `next` of an earlier answer.")
    limit = serializers.IntegerField(required=False, min_value=1, help_text=f"More counts as {limits.RESULTS}.")

    def validate_limit(self, limit: int) -> int:
        return min(limit, limits.RESULTS)


class LeftMemory(serializers.Serializer):
    id = serializers.UUIDField()
    namespace = serializers.CharField()
    scope = serializers.DictField(child=serializers.CharField())
    current = serializers.BooleanField(help_text="False if recall does not give it. It can still be read by id.")


class Receipt(serializers.Serializer):
    erased = serializers.IntegerField()
    remaining = serializers.IntegerField(
        required=False, help_text="For control and leads: the user's versions that stay in other namespaces, if any."
    )
    left = LeftMemory(many=True, required=False, help_text="What the erased memories were moved from or to, if any.")


class Moment(Input):
    at = Time(required=False, help_text="Now by default.")

    never_blank = ("at",)


class ReadingToken(serializers.Serializer):
    id = serializers.UUIDField()
    token = serializers.CharField(help_text="Its name at that time.")
    home = serializers.CharField()
    why = serializers.CharField()


class ReadingPerson(serializers.Serializer):
    person = serializers.CharField()
    role = serializers.CharField()


class Readers(serializers.Serializer):
    results = ReadingToken(many=True)
    people = ReadingPerson(many=True)
    known = serializers.BooleanField(help_text="False if the record does not reach back that far.")
    note = serializers.CharField(allow_null=True, help_text="Why nobody is listed.")


def _left_json(record: Record, organization: str) -> dict[str, Any]:
    memory = answers.memory_json(record, organization)
    return {name: memory[name] for name in ("id", "namespace", "scope", "current")}


def _headers_of(receipt: erase.Receipt) -> dict[str, str]:
    left = ", ".join(str(record.uuid) for record in receipt.left[:LEFT_IN_HEADER])
    return {"SGM-Receipt": str(receipt.event)} | ({"SGM-Left": left} if left else {})


LEFT_IN_HEADER = 50  # proxies commonly take 4 KB of headers
WRITTEN = {201: answers.CommittedMemory, 200: answers.CommittedMemory, 202: answers.Proposal}


def _placed_json(caller: Caller, committed: Committed) -> dict[str, Any]:
    return answers.committed_json(committed, caller.organization) | answers.private_json(caller, committed)


def _written(committed: Committed, answer: dict[str, Any]) -> Response:
    return Response(answer, status=202) if committed.proposal else created_or_existing(answer, committed.created)


class CommitOne(View):
    @extend_schema(request=requests.Commit, responses=WRITTEN)
    def post(self, request: Request) -> Response:
        """Store a memory. A repeat answers 200 with the existing one."""
        [committed] = commit(self.caller, [Draft(**self.body(requests.Commit))])
        return _written(committed, _placed_json(self.caller, committed))


class CommitBatch(View):
    takes_batch = True

    @extend_schema(
        request=requests.Batch,
        responses={201: answers.CommittedBatch, 200: answers.CommittedBatch, 202: answers.ProposedBatch},
    )
    def post(self, request: Request) -> Response:
        """Store several memories, all or none. It answers 200 if every one is a repeat."""
        batch = commit(self.caller, [Draft(**given) for given in self.body(requests.Batch)["memories"]])
        memories = [_placed_json(self.caller, committed) for committed in batch]
        if any(committed.proposal for committed in batch):
            return Response({"memories": memories, "status": answers.PROPOSED}, status=202)
        return created_or_existing({"memories": memories}, any(committed.created for committed in batch))


class Recall(View):
    @extend_schema(request=requests.Recall, responses=answers.RecallAnswer)
    def post(self, request: Request) -> Response:
        """Find memories by meaning and keyword, or list the newest."""
        recalled = recall(self.caller, requests.question_of(self.body(requests.Recall)))
        return Response(answers.recalled_json(recalled, self.caller.organization))


class MemoryDetail(View):
    @extend_schema(responses=answers.Memory)
    def get(self, request: Request, memory_id: str) -> Response:
        """Read a memory."""
        record = read_memory(self.caller, id_in_url(memory_id))
        return Response(answers.memory_json(record, self.caller.organization))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, memory_id: str) -> Response:
        """Erase a memory with its versions; for an agent, with those that its workspace wrote. The header SGM-Left
        has the ids of the memories that it was moved from or to, which still hold its text."""
        self.body(Input)  # there is no dry run here, and asking for one must not erase
        receipt = erase.erase_memory(self.caller, id_in_url(memory_id))
        return Response(status=204, headers=_headers_of(receipt))


class MemoryHistory(View):
    @extend_schema(parameters=[HistoryQuery], responses=answers.History)
    def get(self, request: Request, memory_id: str) -> Response:
        """A memory's versions, oldest first, a page at a time."""
        page = read_history(self.caller, id_in_url(memory_id), **self.parameters(HistoryQuery))
        results = [answers.memory_json(record, self.caller.organization) for record in page.versions]
        return Response({"results": results, "next": page.next})


class MemoryReaders(View):
    @extend_schema(parameters=[Moment], responses=Readers)
    def get(self, request: Request, memory_id: str) -> Response:
        """Who could read a memory, now or at a past moment."""
        readers = who_could_read(self.caller, id_in_url(memory_id), **self.parameters(Moment))
        return Response(
            {
                "results": [
                    {"id": token.actor.id, "token": token.actor.name, "home": token.home, "why": why}
                    for why, tokens in readers.tokens.items()
                    for token in tokens
                ],
                "people": [{"person": name, "role": role} for name, role in readers.people],
                "known": readers.is_known,
                "note": readers.note or None,
            }
        )


class MemoryRetract(View):
    @extend_schema(request=requests.Retract, responses={200: answers.CommittedMemory, 202: answers.Proposal})
    def post(self, request: Request, memory_id: str) -> Response:
        """Take a memory out of recall. Its history keeps it."""
        retracted = retract(self.caller, id_in_url(memory_id), **self.body(requests.Retract))
        return _written(retracted, answers.committed_json(retracted, self.caller.organization))


class MemoryMove(View):
    @extend_schema(request=Move, responses=WRITTEN)
    def post(self, request: Request, memory_id: str) -> Response:
        """Copy a memory to another place and retract it here. A repeat answers 200 with the existing copy."""
        moved = move(self.caller, id_in_url(memory_id), **self.body(Move))
        return _written(moved, _placed_json(self.caller, moved))


class MemoryRenew(View):
    @extend_schema(request=requests.Renew, responses=answers.Memory)
    def post(self, request: Request, memory_id: str) -> Response:
        """Put off a memory's expiry, with no new version."""
        record = renew(self.caller, id_in_url(memory_id), **self.body(requests.Renew))
        return Response(answers.memory_json(record, self.caller.organization))


class EraseMany(View):
    @extend_schema(request=Erase, responses=Receipt)
    def post(self, request: Request) -> Response:
        """Erase what a place contains, or what a token wrote. The header SGM-Receipt has the audit event's id."""
        given, remaining = self.body(Erase), 0
        if "token" not in given:
            if "key" not in given:
                remaining = count_beyond_erasure(self.caller, given["naming"], given.get("cross_scope", False))
            receipt = erase.erase_place(self.caller, **given)
        elif given["naming"] or "key" in given:
            raise Invalid.field("token", "Erase by token or by place, not both.")
        else:
            receipt = erase.erase_by_token(self.caller, given["token"], dry_run=given.get("dry_run", False))
        left = [_left_json(record, self.caller.organization) for record in receipt.left]
        answer = {name: value for name, value in (("remaining", remaining), ("left", left)) if value}
        return Response({"erased": receipt.erased} | answer, headers=_headers_of(receipt))
