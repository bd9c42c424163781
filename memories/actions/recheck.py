from memories.actions.steps import require_still_allowed  # noqa: F401
