from memories.actions.read import read_history, read_history_around, read_newest  # noqa: F401
