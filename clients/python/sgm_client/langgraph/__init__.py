"""SGM as LangGraph's store. It needs the extra `langgraph`."""

from sgm_client.langgraph.store import SGMStore

__all__ = ["SGMStore"]
