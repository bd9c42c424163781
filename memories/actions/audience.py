from memories.actions.readers import audience_after_move  # noqa: F401
