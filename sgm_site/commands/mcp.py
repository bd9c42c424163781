from memories.mcp.tools import COMMIT, INSTRUCTIONS, RECALL
from sgm_client.connection import Connection
from sgm_client.forwarder import forward_stdio
from sgm_client.transport import Failure
from sgm_site.installation.home import SetupError


def mcp() -> None:
    tools = [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in (COMMIT, RECALL)]
    try:
        forward_stdio(Connection.of(), {"instructions": INSTRUCTIONS, "tools": tools})
    except (ValueError, Failure) as error:
        raise SetupError(str(error)) from None
