"""What this server's /mcp is called."""

from django.conf import settings
from django.http import HttpRequest, QueryDict
from oauth2_provider.oauth2_validators import validate_resource_as_url_prefix

from orgtree.errors import Invalid


class InvalidTarget(Invalid):
    code = "invalid_target"


def origin(scheme: str, host: str) -> str:
    """`host` is one of the allowed ones, since every request is checked for that first."""
    return settings.SGM_PUBLIC_URL or f"{scheme}://{host}"


def origin_of(request: HttpRequest) -> str:
    return origin(request.scheme or "http", request.get_host())


def mcp_url(origin: str) -> str:
    return f"{origin}/mcp"


def resources_named(parameters: QueryDict, origin: str) -> list[str]:
    """Older clients name none, and get the only one."""
    resources = list(filter(None, parameters.getlist("resource"))) or [mcp_url(origin)]
    if not is_for_mcp(resources, origin):
        raise InvalidTarget(f"The only resource is {mcp_url(origin)}.")
    return resources


def is_for_mcp(resources: list[str], origin: str) -> bool:
    """To the toolkit, no resource means any, and a URL covers all below it. Here they must name /mcp itself."""
    ours = mcp_url(origin)
    try:
        return bool(resources) and all(
            validate_resource_as_url_prefix(ours, [named]) and validate_resource_as_url_prefix(named, [ours])
            for named in resources
        )
    except ValueError:
        return False
