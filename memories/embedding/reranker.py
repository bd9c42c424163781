"""Scores passages against a query with a cross-encoder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from memories.embedding import runtime
from memories.embedding.manifest import TOKENIZER_FILE, Manifest
from memories.embedding.store import ModelUnavailable, model_folder, prepare

# The query is read again with every passage, and must leave room for it in the window.
MAX_QUERY_CHARACTERS = 400


class Reranker:
    """A prepared cross-encoder. Safe to share between threads."""

    def __init__(self, folder: Path) -> None:
        self.manifest = manifest = Manifest.read(folder)
        if manifest.exported:
            tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
            self._score = runtime.exported_scorer(folder, tokenizer, manifest.window)
        else:
            self._score = runtime.original_scorer(folder)

    def score(self, query: str, passages: Sequence[str]) -> np.ndarray:
        """One logit a passage; higher is more relevant."""
        query = runtime.tokenizable(query[:MAX_QUERY_CHARACTERS])
        return np.array([self._score(query, runtime.tokenizable(text)) for text in passages], dtype=np.float32)


def load_reranker(name: str, cache: Path) -> Reranker:
    prepare(name, cache, "reranker")
    folder = model_folder(name, cache, "reranker")
    try:
        return Reranker(folder)
    except Exception as error:  # tokenizers and ONNX Runtime have no narrower base class
        raise ModelUnavailable(f"Cannot load the model {name} (delete {folder} to remake it): {error}") from error
