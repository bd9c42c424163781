from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from orgtree.api.fields import Address, Choice, IdCursor, Input
from orgtree.api.schema import page_of
from orgtree.api.views import View, created_or_existing, id_in_url, page_response
from orgtree.models import Access
from orgtree.tree import grants


class GrantChange(Input):
    access = Choice(Access.values)


class NewGrant(GrantChange):
    namespace = Address(help_text="A team, org or custom namespace.")
    node = Address(help_text="Every workspace at or below this node gets the access.")


class Grant(serializers.Serializer):
    id = serializers.UUIDField()
    namespace = serializers.CharField()
    node = serializers.CharField()
    access = serializers.ChoiceField(Access.values)
    created_at = serializers.DateTimeField()


class GrantList(View):
    @extend_schema(operation_id="grants_list", parameters=[IdCursor], responses=page_of(Grant))
    def get(self, request: Request) -> Response:
        """List the tenant's grants."""
        after = self.parameters(IdCursor).get("cursor")
        return page_response(Grant, grants.list_grants(self.caller, after), cursor="id")

    @extend_schema(request=NewGrant, responses={201: Grant, 200: Grant})
    def post(self, request: Request) -> Response:
        """Grant access to a namespace. Safe to run again."""
        grant, created = grants.create_grant(self.caller, **self.body(NewGrant))
        return created_or_existing(Grant(grant).data, created)


class GrantDetail(View):
    @extend_schema(responses=Grant)
    def get(self, request: Request, grant_id: str) -> Response:
        """Read a grant."""
        return Response(Grant(grants.read_grant(self.caller, id_in_url(grant_id))).data)

    @extend_schema(request=GrantChange, responses=Grant)
    def patch(self, request: Request, grant_id: str) -> Response:
        """Change a grant's access."""
        return Response(Grant(grants.change_grant(self.caller, id_in_url(grant_id), **self.body(GrantChange))).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, grant_id: str) -> Response:
        """Withdraw a grant."""
        self.body(Input)
        grants.delete_grant(self.caller, id_in_url(grant_id))
        return Response(status=204)
