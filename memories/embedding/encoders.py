"""Turns queries and memories into unit vectors."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from tokenizers import Tokenizer

from memories.embedding import runtime
from memories.embedding.calibration import Calibration
from memories.embedding.chunking import chunk_spans
from memories.embedding.manifest import TOKENIZER_FILE, Manifest
from memories.embedding.store import ModelUnavailable, is_prepared, model_folder, prepare

__all__ = ["Chunk", "Encoder", "ModelUnavailable", "is_prepared", "load_encoder", "prepare"]

# One vector blurs a longer passage, whatever the model's window, and attention costs the square of the length.
MAX_CHUNK_TOKENS = 256


@dataclass(frozen=True)
class Chunk:
    """The vector of `text[start:end]`: float32, of unit length."""

    start: int
    end: int
    vector: np.ndarray


class Encoder:
    """A prepared embedding model. Safe to share between threads; a vector depends on its own text alone."""

    threads_a_text = 1  # a worker has many texts; a web process raises this, since a caller waits for its one query

    def __init__(self, folder: Path) -> None:
        self.manifest = manifest = Manifest.read(folder)
        self.dimensions = manifest.dimensions
        self._tokenizer = tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        self._chunk_tokens = min(manifest.window, MAX_CHUNK_TOKENS) - len(tokenizer.encode(manifest.passage_prefix))
        if manifest.exported:
            threads = 1 if manifest.precision == "int8" else self.threads_a_text  # that one is too quick to gain
            self._embed = runtime.exported_embedder(folder, tokenizer, manifest.window, threads)
        else:
            self._embed = runtime.original_embedder(folder)
        self.calibration = self._calibration(folder)

    def is_word(self, word: str) -> bool:
        """Whether the model's vocabulary has it whole, as it has the common words of the languages that it knows."""
        return len(self._tokenizer.encode(word, add_special_tokens=False)) == 1

    def encode_query(self, text: str) -> np.ndarray:
        """The vector of as much of the query as fits the model's window."""
        is_shouted = text.isupper() and len(text.split()) > 2  # which a model that knows case reads as other words
        return self._unit_vector("query", runtime.tokenizable(text.lower() if is_shouted else text))

    def encode_memories(self, texts: Sequence[str]) -> list[list[Chunk]]:
        """For each text, one or more chunks that cover all of it."""
        return list(map(self.encode_memory, texts))

    def encode_memory(self, text: str) -> list[Chunk]:
        text = runtime.tokenizable(text)
        return [
            Chunk(start, end, self._unit_vector("document", text[start:end]))
            for start, end in chunk_spans(text, self._tokenizer, self._chunk_tokens)
        ]

    def _calibration(self, folder: Path) -> Calibration:
        with suppress(OSError, ValueError, EOFError, BadZipFile):  # not measured yet, or being written
            return Calibration.read(folder)
        calibration = Calibration.measure(self.encode_query, partial(self._unit_vector, "document"))
        with suppress(OSError):  # with a read-only cache, each process measures for itself
            calibration.write(folder)
        return calibration

    def _unit_vector(self, task: runtime.Task, text: str) -> np.ndarray:
        prefix = self.manifest.query_prefix if task == "query" else self.manifest.passage_prefix
        vector: np.ndarray = self._embed(task, prefix, text).astype(np.float32)
        return vector / (np.linalg.norm(vector) or np.float32(1))


def load_encoder(name: str, cache: Path) -> Encoder:
    prepare(name, cache)
    folder = model_folder(name, cache, "encoder")
    try:
        encoder = Encoder(folder)
    except Exception as error:  # tokenizers and ONNX Runtime have no narrower base class
        raise ModelUnavailable(f"Cannot load the model {name} (delete {folder} to remake it): {error}") from error
    runtime.release_freed_memory()
    return encoder
