from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from orgtree.api.fields import Address, Choice, Id, IdCursor, Input, Selector, Text, Time
from orgtree.api.schema import page_of
from orgtree.api.views import View, created_or_existing, id_in_url, page_response
from orgtree.models import TOKEN_ROLES
from orgtree.tokens import actions

LONGEST_GRACE_SECONDS = 30 * 24 * 3600


class TokenSwitches(Input):
    require_user = serializers.BooleanField(required=False, help_text="A request for memories must name a user.")
    inherit = serializers.BooleanField(required=False, help_text="Recalls also search the places above. On by default.")
    cross_scope = serializers.BooleanField(required=False, help_text="It may ask for other workspaces' memories.")
    read_only = serializers.BooleanField(required=False, help_text="Every write is denied.")  # type: ignore[assignment]


class NewToken(TokenSwitches):
    name = Text()
    role = Choice(TOKEN_ROLES, required=False, help_text="agent by default.")
    home = Address(
        required=False, help_text="A workspace for an agent, and a team for a lead. The caller's own by default."
    )
    user = Selector(required=False, help_text="Pins the token to this user.")
    project = Selector(required=False, help_text="Pins the token to this project.")
    expires_at = Time(required=False)


class TokenChange(TokenSwitches):
    name = Text(required=False)
    expires_at = Time(required=False, allow_null=True)
    # Null does not clear a pin, because an unset variable must not widen a token.
    user = Selector(required=False, help_text="A pin can be changed, but not removed.")
    project = Selector(required=False, help_text="A pin can be changed, but not removed.")


class Rotation(Input):
    grace_seconds = serializers.IntegerField(
        required=False, min_value=0, max_value=LONGEST_GRACE_SECONDS, help_text="How long the old secret lasts."
    )


class Pin(serializers.CharField):
    def to_representation(self, value: str) -> Any:
        return value or None


class Rights(serializers.Serializer):
    role = serializers.ChoiceField(TOKEN_ROLES)
    home = serializers.CharField()
    user = Pin(allow_null=True)
    project = Pin(allow_null=True)
    require_user = serializers.BooleanField()
    inherit = serializers.BooleanField()
    cross_scope = serializers.BooleanField()
    read_only = serializers.BooleanField()  # type: ignore[assignment]


class Token(Rights):
    id = Id()
    name = serializers.CharField()
    shares = serializers.BooleanField(help_text="A person connected it, and lets it share with their team.")
    created_at = serializers.DateTimeField()
    expires_at = serializers.DateTimeField(allow_null=True)
    revoked_at = serializers.DateTimeField(allow_null=True)
    old_secret_expires_at = serializers.DateTimeField(allow_null=True, help_text="The last rotation's grace period.")
    last_used_at = serializers.DateTimeField(allow_null=True)


class IssuedToken(Token):
    token = serializers.CharField(help_text="The secret. It is shown only this once.")


class Identity(Rights):
    id = serializers.UUIDField(source="actor.id")
    name = serializers.CharField(source="actor.name")
    organization = serializers.CharField()


class TokenList(View):
    @extend_schema(operation_id="tokens_list", parameters=[IdCursor], responses=page_of(Token))
    def get(self, request: Request) -> Response:
        """List the tokens that are not revoked."""
        after = self.parameters(IdCursor).get("cursor")
        return page_response(Token, actions.list_tokens(self.caller, after), cursor="id")

    @extend_schema(request=NewToken, responses={201: IssuedToken, 200: Token})
    def post(self, request: Request) -> Response:
        """Issue a token. Run again, it answers 200 without the secret."""
        token, secret = actions.create_token(self.caller, **self.body(NewToken))
        return created_or_existing({**Token(token).data, **({"token": secret} if secret else {})}, bool(secret))


class TokenDetail(View):
    @extend_schema(responses=Token)
    def get(self, request: Request, token_id: str) -> Response:
        """Read a token."""
        return Response(Token(actions.read_token(self.caller, id_in_url(token_id))).data)

    @extend_schema(request=TokenChange, responses=Token)
    def patch(self, request: Request, token_id: str) -> Response:
        """Change a token's name, settings, pins or expiry."""
        return Response(Token(actions.change_token(self.caller, id_in_url(token_id), **self.body(TokenChange))).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, token_id: str) -> Response:
        """Revoke a token."""
        self.body(Input)
        actions.revoke_token(self.caller, id_in_url(token_id))
        return Response(status=204)


class TokenRotation(View):
    @extend_schema(request=Rotation, responses=IssuedToken)
    def post(self, request: Request, token_id: str) -> Response:
        """Replace a token's secret. The old one stops at once, or after a grace period."""
        token, secret = actions.rotate_token(self.caller, id_in_url(token_id), **self.body(Rotation))
        return Response({**Token(token).data, "token": secret})


class WhoAmI(View):
    @extend_schema(responses=Identity)
    def get(self, request: Request) -> Response:
        """The token's role, home and pins."""
        return Response(Identity(self.caller).data)
