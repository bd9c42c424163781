import asyncio

from memories.mcp.tools import build_server
from sgm_client.connection import Connection
from sgm_client.forwarder import forward_stdio
from sgm_site.installation.home import SetupError


def mcp() -> None:
    try:
        connection = Connection.of()
    except ValueError as error:
        raise SetupError(str(error)) from None
    asyncio.run(forward_stdio(connection, build_server))
