from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from memories.embedding.serving import active_model
from orgtree.core.errors import Unavailable


class Health(serializers.Serializer):
    status = serializers.CharField()


class Alive(APIView):
    authentication_classes = []

    @extend_schema(responses=Health)
    def get(self, request: Request) -> Response:
        """The process answers."""
        return Response({"status": "ok"})


class Ready(APIView):
    authentication_classes = []

    @extend_schema(responses=Health)
    def get(self, request: Request) -> Response:
        """Commits and recalls work. That takes a migrated PostgreSQL; they go on without Redis or the model."""
        try:
            active_model()
        except Exception as error:
            raise Unavailable from error
        return Response({"status": "ok"})
