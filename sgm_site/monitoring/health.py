import logging

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from memories.embedding.serving import active_model
from orgtree.errors import Unavailable
from sgm_site.monitoring.database import why_not_writable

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
            active_model()
        except Exception as error:
            raise Unavailable from error
        if obstacle := why_not_writable():
            logger.warning("Not ready: %s", obstacle)
            raise Unavailable
        return Response({"status": "ok"})
