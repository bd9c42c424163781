from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memories.actions.namespaces import change_namespace, list_namespaces
from memories.serializers.metadata import Metadata
from orgtree.addresses import CUSTOM, NODE_KINDS
from orgtree.api.fields import Input, Time
from orgtree.api.views import View, address_in_url
from orgtree.errors import Invalid


class NamespaceChange(Input):
    metadata = Metadata(required=False, allow_null=True)
    expires_at = Time(required=False, allow_null=True)
    review = serializers.BooleanField(required=False, help_text="Agents' writes wait as proposals.")

    never_blank = ("review",)


class Namespace(serializers.Serializer):
    address = serializers.CharField()
    kind = serializers.ChoiceField([*NODE_KINDS, CUSTOM])
    access = serializers.ChoiceField(["write", "read", "inherit"])
    metadata = serializers.DictField()
    expires_at = serializers.DateTimeField(allow_null=True)
    review = serializers.BooleanField()


class NamespaceList(View):
    @extend_schema(responses=inline_serializer("Namespaces", {"results": Namespace(many=True)}))
    def get(self, request: Request) -> Response:
        """The namespaces that the token may read or write."""
        self.parameters(Input)
        return Response({"results": Namespace(list_namespaces(self.caller), many=True).data})


class NamespaceDetail(View):
    @extend_schema(request=NamespaceChange, responses=Namespace)
    def patch(self, request: Request, address: str) -> Response:
        """Set a namespace's metadata, expiry or review. Null clears the first two."""
        changes = self.body(NamespaceChange)
        if not changes:
            raise Invalid("Give metadata, expires_at or review.")
        if "metadata" in changes:
            changes["metadata"] = changes["metadata"] or {}
        return Response(Namespace(change_namespace(self.caller, address_in_url(address), **changes)).data)
