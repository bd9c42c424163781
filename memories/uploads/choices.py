from memories.transfer.importing import import_upload as import_as_chosen
from memories.transfer.readers.entries import Options as Choices

__all__ = ["Choices", "import_as_chosen"]
