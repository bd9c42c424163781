import logging

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from memories.embedding.serving import active_model
from orgtree.errors import Unavailable
from sgm_site.monitoring.database import ask_in_time, why_not_writable

logger = logging.getLogger(__name__)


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
        """Commits and recalls work. That takes a migrated PostgreSQL that can write, but not Redis or the model."""
        try:
            obstacle = ask_in_time("readyz", _obstacle)
        except Exception as error:
            obstacle = type(error).__name__
        if obstacle:
            logger.warning("Not ready: %s", obstacle)
            raise Unavailable
        return Response({"status": "ok"})


def _obstacle() -> str:
    active_model()  # raises until the database is migrated
    return why_not_writable()
