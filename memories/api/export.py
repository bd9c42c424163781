from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from memories.serializers.requests import Whose
from memories.transfer.exporting import export
from orgtree.api.views import View
from orgtree.bulk_reads import attachment
from orgtree.callers import Caller

JSON_LINES = "application/x-ndjson"


class Export(View):
    http_method_names = ["get"]  # a HEAD would read everything, and record that, to send nothing

    @extend_schema(parameters=[Whose], responses={(200, JSON_LINES): OpenApiTypes.STR})
    def get(self, request: Request) -> StreamingHttpResponse:
        """The tenant, or one user's memories, as JSON Lines. A whole export ends with a line of type `end`."""
        return download(self.caller, **self.parameters(Whose))


def download(caller: Caller, user: str = "") -> StreamingHttpResponse:
    """The file's name leaves the user's out."""
    return attachment(caller, "export", lambda: export(caller, user), f"{caller.organization}.sgm.jsonl", JSON_LINES)
