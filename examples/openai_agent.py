"""An agent of the OpenAI Agents SDK that commits and recalls over MCP. SGM_TOKEN is its token."""

import asyncio
import os
import sys

from agents import Agent, Model, Runner
from agents.mcp import MCPServerStreamableHttp


async def main(model: str | Model) -> None:
    url = os.environ.get("SGM_URL", "http://127.0.0.1:8000")
    headers = {"Authorization": f"Bearer {os.environ['SGM_TOKEN']}"}
    async with MCPServerStreamableHttp(
        {"url": f"{url}/mcp", "headers": headers}, client_session_timeout_seconds=60
    ) as memory:
        instructions = "Commit what you are told. Recall before you answer."
        agent = Agent(name="Assistant", instructions=instructions, model=model, mcp_servers=[memory])
        for message in ("The staging database is reset every Sunday.", "When is staging wiped?"):
            print((await Runner.run(agent, message)).final_output)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))  # a model's name
