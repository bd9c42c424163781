"""Runs a prepared model, on ONNX Runtime if it exported and through sentence-transformers if not."""

import ctypes
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from memories.embedding.manifest import GRAPH_FILE, ORIGINAL_FOLDER

Task = Literal["query", "document"]
Embed = Callable[[Task, str, str], np.ndarray]  # of a prefix and a text

_SURROGATE = re.compile("[\ud800-\udfff]")


def tokenizable(text: str) -> str:
    """Replace the lone surrogates that tokenizers refuse, keeping every offset."""
    return _SURROGATE.sub("\ufffd", text)


def release_freed_memory() -> None:
    """Reading a large vocabulary or embedding a backlog leaves free memory, which only glibc would keep for good."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


class Graph:
    """An exported model. Safe to share between threads.

    It takes one text at a time: dynamic quantization picks its scales from the whole input, so in a batch one
    tenant's text would alter the vector of another's.
    """

    def __init__(self, folder: Path, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # An arena would keep the memory of the longest input for good.
        options.enable_cpu_mem_arena = False
        options.enable_mem_pattern = False
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(folder / GRAPH_FILE, options, providers=["CPUExecutionProvider"])
        self._reads_types = any(node.name == "token_type_ids" for node in self._session.get_inputs())

    def run(self, ids: list[int], type_ids: list[int]) -> np.ndarray:
        inputs = {"input_ids": np.array([ids], dtype=np.int64)}
        if self._reads_types:
            inputs["token_type_ids"] = np.array([type_ids], dtype=np.int64)
        return self._session.run(None, inputs)[0][0]


def exported_embedder(folder: Path, tokenizer: Tokenizer, window: int, threads: int = 1) -> Embed:
    """A model is exported only if the task makes no difference to it."""
    graph = Graph(folder, threads)
    room = window - tokenizer.num_special_tokens_to_add(is_pair=False)

    def embed(task: Task, prefix: str, text: str) -> np.ndarray:
        tokens = tokenizer.encode(prefix + text, add_special_tokens=False)
        tokens.truncate(room)
        tokens = tokenizer.post_process(tokens)
        return graph.run(tokens.ids, tokens.type_ids)

    return embed


def exported_scorer(folder: Path, tokenizer: Tokenizer, window: int) -> Callable[[str, str], float]:
    graph = Graph(folder)
    tokenizer.enable_truncation(window)

    def score(query: str, passage: str) -> float:
        pair = tokenizer.encode(query, passage)
        return float(graph.run(pair.ids, pair.type_ids)[0])

    return score


def original_embedder(folder: Path) -> Embed:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(str(folder / ORIGINAL_FOLDER), device="cpu", local_files_only=True)
    lock = threading.Lock()  # transformers reconfigures its tokenizer on each call

    def embed(task: Task, prefix: str, text: str) -> np.ndarray:
        with lock:
            return by_library(model, task, prefix, text)

    return embed


def by_library(model: Any, task: Task, prefix: str, text: str) -> np.ndarray:
    encode = model.encode_query if task == "query" else model.encode_document
    return encode(text, prompt=prefix, show_progress_bar=False)


def original_scorer(folder: Path) -> Callable[[str, str], float]:
    import torch
    from sentence_transformers import CrossEncoder

    model = CrossEncoder(str(folder / ORIGINAL_FOLDER), device="cpu", local_files_only=True)
    lock = threading.Lock()

    def score(query: str, passage: str) -> float:
        with lock:
            logits = model.predict([(query, passage)], activation_fn=torch.nn.Identity(), show_progress_bar=False)
        return float(logits[0])

    return score
