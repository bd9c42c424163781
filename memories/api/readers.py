from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memories.actions.readers import who_could_read
from orgtree.api.fields import Input, Time
from orgtree.api.views import View, id_in_url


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


class ReaderList(View):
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
