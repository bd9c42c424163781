"""The real models, loaded once for all the tests in this folder."""

import os
from functools import cache
from pathlib import Path

import platformdirs

from memories.embedding.encoders import load_encoder
from memories.embedding.reranker import load_reranker

CACHE = Path(os.environ.get("SGM_CACHE") or platformdirs.user_cache_dir("sgm")) / "models"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
E5 = "intfloat/e5-small-v2"


@cache
def encoder(name=MINILM):
    return load_encoder(name, CACHE)


@cache
def reranker():
    return load_reranker("cross-encoder/ms-marco-MiniLM-L6-v2", CACHE)
