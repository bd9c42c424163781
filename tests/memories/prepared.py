"""The real models, loaded once for all the tests in this folder."""

from functools import cache

from memories.embedding.encoders import load_encoder
from memories.embedding.reranker import load_reranker
from sgm_site.installation.home import cache_folder

CACHE = cache_folder() / "models"
GRANITE = "ibm-granite/granite-embedding-97m-multilingual-r2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
E5 = "intfloat/e5-small-v2"


@cache
def encoder(name=GRANITE):
    return load_encoder(name, CACHE)


@cache
def reranker():
    return load_reranker("cross-encoder/ms-marco-MiniLM-L6-v2", CACHE)
