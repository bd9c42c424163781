from memories.actions.read import read_links  # noqa: F401
