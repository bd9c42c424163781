from memories.actions.amend import move  # noqa: F401
