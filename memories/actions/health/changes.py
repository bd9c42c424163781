from memories.actions.health.settle import Change  # noqa: F401
from memories.places import in_words, levels_of  # noqa: F401
