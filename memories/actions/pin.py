from memories.actions.amend import pin  # noqa: F401
