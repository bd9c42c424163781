from memories.actions.erase import erase_with_tenant  # noqa: F401
