"""What the OpenAPI description says of every route."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter, inline_serializer
from rest_framework import serializers

from orgtree.api.fields import Input

ERRORS = {
    400: "invalid",
    401: "unauthenticated",
    403: "forbidden",
    404: "not_found",
    409: "conflict",
    413: "too_large",
    429: "rate_limited",
    503: "unavailable",
}


class ErrorDetail(serializers.Serializer):
    code = serializers.ChoiceField(list(ERRORS.values()))
    message = serializers.CharField()

    def get_fields(self) -> dict[str, serializers.Field]:
        problems = serializers.ListField(child=serializers.CharField())
        return super().get_fields() | {"fields": serializers.DictField(child=problems, required=False)}


class Error(serializers.Serializer):
    error = ErrorDetail()


def page_of(item: type[serializers.Serializer]) -> serializers.Serializer:
    fields: dict[str, Any] = {"results": item(many=True), "next": serializers.CharField(allow_null=True)}
    return inline_serializer(f"{item.__name__}Page", fields)


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = "orgtree.tokens.authentication.BearerAuthentication"
    match_subclasses = True
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class Schema(AutoSchema):
    def get_override_parameters(self) -> list[Any]:
        if not self.view.authentication_classes:
            return []
        return [
            OpenApiParameter("SGM-User", str, "header", description="Pins this request to a user."),
            OpenApiParameter("SGM-Project", str, "header", description="The project in the caller's own workspace."),
            OpenApiParameter(
                "SGM-Repository", str, "header", description="The project in every namespace. Recalls also cover none."
            ),
        ]

    def get_operation(self, *arguments: Any, **options: Any) -> dict[str, Any] | None:
        if operation := super().get_operation(*arguments, **options):
            for status, code in ERRORS.items():
                content = {"application/json": {"schema": self.resolve_serializer(Error, "response").ref}}
                operation["responses"].setdefault(str(status), {"content": content, "description": code})
        return operation

    def resolve_serializer(self, serializer: Any, *arguments: Any, **options: Any) -> Any:
        component = super().resolve_serializer(serializer, *arguments, **options)
        if component and issubclass(serializer if isinstance(serializer, type) else type(serializer), Input):
            component.schema["additionalProperties"] = False
        return component
