from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memories.actions import review
from memories.serializers import answers
from orgtree.api.fields import Address, Id, Input
from orgtree.api.schema import page_of
from orgtree.api.views import View, id_in_url

APPROVED, REJECTED = "approved", "rejected"


class ProposalQuery(Input):
    namespace = Address(required=False)
    cursor = Id(required=False)

    never_blank = ("namespace",)


class Approval(Input):
    replaces = Id(required=False, help_text="Approve only if it would still replace this version.")

    never_blank = ("replaces",)


class ApprovedMemory(answers.Memory):
    status = serializers.ChoiceField([APPROVED])


class Rejection(serializers.Serializer):
    id = serializers.UUIDField()
    status = serializers.ChoiceField([REJECTED])


class ProposalList(View):
    @extend_schema(parameters=[ProposalQuery], responses=page_of(answers.Proposal))
    def get(self, request: Request) -> Response:
        """The writes that wait for review, oldest first. An agent sees those of its own workspace."""
        queue = review.list_proposals(self.caller, **self.parameters(ProposalQuery))
        results = [answers.proposal_json(pending, self.caller.organization) for pending in queue.proposals]
        return Response({"results": results, "next": queue.next})


class ProposalApprove(View):
    @extend_schema(request=Approval, responses=ApprovedMemory)
    def post(self, request: Request, proposal_id: str) -> Response:
        """Carry a proposal out. The answer is the new version, or the retracted one."""
        replaces = self.body(Approval).get("replaces")
        record = review.approve(self.caller, id_in_url(proposal_id), [replaces] if replaces else None)
        return Response(answers.memory_json(record, self.caller.organization) | {"status": APPROVED})


class ProposalReject(View):
    @extend_schema(request=None, responses=Rejection)
    def post(self, request: Request, proposal_id: str) -> Response:
        """Erase a proposal without carrying it out."""
        self.body(Input)
        review.reject(self.caller, rejected := id_in_url(proposal_id))
        return Response({"id": rejected, "status": REJECTED})
