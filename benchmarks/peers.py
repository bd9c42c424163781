"""Runs the peers in process, in an environment of their own. `benchmarks.speed` starts this and sends it work.

Each line of standard input names a peer, a verb and rows; each line of output has the seconds and result of each row.
"""

import json
import os
import sys
import tempfile
import time
from typing import Any

from benchmarks.data import Row

MODEL = os.environ.get("SGM_EMBEDDING_MODEL") or "ibm-granite/granite-embedding-97m-multilingual-r2"  # as the server
DIMENSIONS = 384


class LangGraph:
    def __init__(self, url: str) -> None:
        import psycopg
        from langgraph.store.postgres import PostgresStore
        from sentence_transformers import SentenceTransformer

        model = SentenceTransformer(MODEL, device="cpu").float()
        connection = psycopg.connect(url, autocommit=True, prepare_threshold=0, row_factory=psycopg.rows.dict_row)
        index = {"dims": DIMENSIONS, "embed": lambda texts: model.encode(texts).tolist(), "fields": ["content"]}
        self.store = PostgresStore(connection, index=index)
        self.store.setup()

    def commit(self, row: Row) -> None:
        self.store.put((row["workspace"],), row["key"], {"content": row["content"]})

    def recall(self, row: Row) -> list[str]:
        return [item.key for item in self.store.search((row["workspace"],), query=row["query"], limit=10)]


class Mem0:
    def __init__(self, url: str) -> None:
        self.folder = tempfile.TemporaryDirectory()
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=self.folder.name)
        from mem0 import Memory

        self.memory = Memory.from_config(
            {
                "vector_store": {
                    "provider": "pgvector",
                    "config": {"connection_string": url, "embedding_model_dims": DIMENSIONS},
                },
                "embedder": {"provider": "huggingface", "config": {"model": MODEL, "embedding_dims": DIMENSIONS}},
                # It insists on a language model, which infer=False never calls.
                "llm": {"provider": "openai", "config": {"api_key": "unused"}},
            }
        )

    def commit(self, row: Row) -> None:
        self.memory.add(row["content"], user_id=row["workspace"], metadata={"key": row["key"]}, infer=False)

    def recall(self, row: Row) -> list[str]:
        found = self.memory.search(row["query"], filters={"user_id": row["workspace"]}, top_k=10)
        return [result["metadata"]["key"] for result in found["results"]]


def main() -> None:
    answers, sys.stdout = sys.stdout, sys.stderr  # whatever a library prints stays out of the answers
    url = os.environ["PEERS_DATABASE_URL"]
    peers: dict[str, Any] = {name: {"LangGraph": LangGraph, "mem0": Mem0}[name](url) for name in sys.argv[1:]}
    for line in sys.stdin:
        name, verb, rows = json.loads(line)
        timed = []
        for row in rows:
            started = time.perf_counter()
            result = getattr(peers[name], verb)(row)
            timed.append((time.perf_counter() - started, result))
        print(json.dumps(timed), file=answers, flush=True)


if __name__ == "__main__":
    main()
