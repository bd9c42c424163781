"""The real models, loaded once for all the tests in this folder. Run as a program, it prepares them ahead of time."""

from functools import cache
from unittest import mock

from memories.embedding import store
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


def _export_here(name, kind, draft):
    from memories.embedding import export

    assert export.main(kind, name, draft) == 0, name


if __name__ == "__main__":
    encoder(GRANITE)  # by a process of its own, as in `sgm up`
    with mock.patch.object(store, "_run_export", _export_here):  # importing torch takes longer than most exports
        encoder(MINILM)
        reranker()
        encoder(E5)
        encoder(MPNET)
