from memories.actions.amend import retract, retract_settled  # noqa: F401
