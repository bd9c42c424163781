from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memories import limits
from memories.actions.counts import list_names, list_values
from memories.actions.recalling.deciding import Wanted
from memories.serializers import requests
from memories.serializers.metadata import FieldName
from orgtree.api.fields import Address, Input, Text
from orgtree.api.schema import page_of
from orgtree.api.views import View, page_response


class NamesWanted(Input):
    namespace = Address(required=False, help_text="Only at and below this one.")
    cursor = Text(required=False)

    never_blank = ("namespace",)


class ValuesWanted(requests.Selecting):
    field = FieldName(help_text="A field of the metadata, with dots between its levels.")
    cursor = Text(8 * limits.METADATA_BYTES, required=False)


class Counted(serializers.Serializer):
    memories = serializers.IntegerField(help_text="Current versions.")


class User(Counted):
    user = serializers.CharField(source="value")


class Project(Counted):
    project = serializers.CharField(source="value")


class Value(Counted):
    value = serializers.JSONField()


class UserList(View):
    @extend_schema(parameters=[NamesWanted], responses=page_of(User))
    def get(self, request: Request) -> Response:
        """The users who have stored memories."""
        return page_response(User, list_names(self.caller, "user", **self.parameters(NamesWanted)), cursor="position")


class ProjectList(View):
    @extend_schema(parameters=[NamesWanted], responses=page_of(Project))
    def get(self, request: Request) -> Response:
        """The projects that have stored memories."""
        return page_response(
            Project, list_names(self.caller, "project", **self.parameters(NamesWanted)), cursor="position"
        )


class ValueList(View):
    @extend_schema(request=ValuesWanted, responses=page_of(Value))
    def post(self, request: Request) -> Response:
        """The values of a metadata field, among the memories that a recall would search."""
        given = requests.with_filters(self.body(ValuesWanted))
        field, cursor = given.pop("field"), given.pop("cursor", "")
        return page_response(Value, list_values(self.caller, Wanted(**given), field, cursor), cursor="position")
