from memories.actions.namespaces import Briefing, brief  # noqa: F401
