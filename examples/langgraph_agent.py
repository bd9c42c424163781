"""A LangGraph agent that remembers a user from one conversation to the next. SGM_TOKEN is its token."""

import sys

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langmem import create_manage_memory_tool, create_search_memory_tool

from sgm_client import SGM
from sgm_client.langgraph import SGMStore


def main(model: str | BaseChatModel) -> None:
    store = SGMStore(client=SGM().for_user("alice"))
    tools = [create_manage_memory_tool(("memories",)), create_search_memory_tool(("memories",))]
    agent = create_agent(model, tools, store=store)
    for message in ("Remember that I prefer trains to planes.", "How do I like to travel?"):
        print(agent.invoke({"messages": [{"role": "user", "content": message}]})["messages"][-1].content)


if __name__ == "__main__":
    main(sys.argv[1])  # a model's name, as PROVIDER:MODEL
