from memories.actions.amend import renew  # noqa: F401
