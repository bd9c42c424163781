from memories.actions.counts import list_keys  # noqa: F401
from memories.actions.steps import key_holders  # noqa: F401
