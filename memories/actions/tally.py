from memories.actions.counts import list_names, list_values, users_like  # noqa: F401
