from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from orgtree.addresses import NODE_KINDS, TEAM, WORKSPACE
from orgtree.api.fields import Address, Choice, IdCursor, Input, Slug, Text
from orgtree.api.schema import page_of
from orgtree.api.views import View, address_in_url, created_or_existing, id_in_url, page_response
from orgtree.models import Access
from orgtree.tree import grants, nodes


class NewNode(Input):
    kind = Choice([TEAM, WORKSPACE])
    slug = Slug()
    parent = Address(required=False, help_text="A team or the organization (the default).")  # type: ignore[assignment]
    name = Text(required=False)

    never_blank = ("parent",)


class NodeChange(Input):
    name = Text(required=False, allow_null=True)
    parent = Address(required=False)  # type: ignore[assignment]
    archived = serializers.BooleanField(required=False, help_text="Its tokens stop, and it takes no commits.")

    never_blank = ("parent",)


class NodeCursor(Input):
    cursor = Address(required=False)


class Confirmation(Input):
    confirm = Text(required=False, help_text="The node's slug, if it has memories.")


class Peer(serializers.Serializer):
    address = serializers.CharField()
    kind = serializers.ChoiceField(NODE_KINDS)
    slug = serializers.CharField()
    name = serializers.CharField()


class Node(Peer):
    parent = serializers.CharField(allow_null=True)  # type: ignore[assignment]
    archived = serializers.BooleanField()
    created_at = serializers.DateTimeField()


class Peers(serializers.Serializer):
    parent = Peer(allow_null=True)
    siblings = Peer(many=True)


class NodeList(View):
    @extend_schema(operation_id="nodes_list", parameters=[NodeCursor], responses=page_of(Node))
    def get(self, request: Request) -> Response:
        """List the tenant's nodes."""
        after = self.parameters(NodeCursor).get("cursor", "")
        return page_response(Node, nodes.list_nodes(self.caller, after), cursor="address")

    @extend_schema(request=NewNode, responses={201: Node, 200: Node})
    def post(self, request: Request) -> Response:
        """Add a team or workspace. Safe to run again."""
        node, created = nodes.create_node(self.caller, **self.body(NewNode))
        return created_or_existing(Node(node).data, created)


class NodeDetail(View):
    @extend_schema(responses=Node)
    def get(self, request: Request, address: str) -> Response:
        """Read a node."""
        return Response(Node(nodes.read_node(self.caller, address_in_url(address))).data)

    @extend_schema(request=NodeChange, responses=Node)
    def patch(self, request: Request, address: str) -> Response:
        """Rename, move, archive or restore a node."""
        changes = self.body(NodeChange)
        if "name" in changes:
            changes["name"] = changes["name"] or ""
        return Response(Node(nodes.change_node(self.caller, address_in_url(address), **changes)).data)

    @extend_schema(parameters=[Confirmation], responses={204: None})
    def delete(self, request: Request, address: str) -> Response:
        """Delete a node with its memories, tokens and grants. `confirm` may be in the URL or the body."""
        confirmation = self.parameters(Confirmation) | Confirmation.read(self.sent())
        nodes.delete_node(self.caller, address_in_url(address), **confirmation)
        return Response(status=204)


class PeerList(View):
    @extend_schema(responses=Peers)
    def get(self, request: Request) -> Response:
        """The parent and siblings of the token's home."""
        parent, siblings = nodes.read_peers(self.caller)
        return Response(Peers({"parent": parent, "siblings": siblings}).data)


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
