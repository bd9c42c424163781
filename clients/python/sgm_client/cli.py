import sys


def main() -> None:
    import argparse
    import asyncio
    from importlib.util import find_spec

    from sgm_client.connection import Connection

    parser = argparse.ArgumentParser(prog="sgm-client")
    summary = "Speak MCP over stdio, forwarding to SGM_URL with SGM_TOKEN, and SGM_USER and SGM_PROJECT if they are set"
    parser.add_subparsers(required=True, metavar="COMMAND").add_parser("mcp", help=summary, description=summary)
    parser.parse_args()
    if not find_spec("mcp"):
        sys.exit("sgm-client: the forwarder needs the extra `mcp`. Install the client again as sgm-client[mcp].")
    from sgm_client.forwarder import forward_stdio

    try:
        connection = Connection.of()
    except ValueError as error:
        sys.exit(f"sgm-client: {error}")
    try:
        asyncio.run(forward_stdio(connection))
    except KeyboardInterrupt:
        sys.exit(130)
