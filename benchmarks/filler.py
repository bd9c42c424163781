"""Fills a database by SQL with rows shaped like real ones: real texts and postings, synthetic vectors."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import psycopg
from pgvector import HalfVector
from pgvector.psycopg import register_vector
from psycopg.types.json import Jsonb

from memories.search.terms import memory_terms

SESSION_LENGTH = 25


def synthetic_vectors(real: np.ndarray, count: int) -> np.ndarray:
    """Each is a blend of two real vectors and noise, so they crowd together as real ones do, but none repeats."""
    random = np.random.default_rng(0)
    first, second = random.integers(len(real), size=(2, count))
    noise = random.standard_normal((count, real.shape[1]), dtype=np.float32) / np.sqrt(real.shape[1], dtype=np.float32)
    blends = real[first] + 0.7 * real[second] + 0.5 * noise
    return (blends / np.linalg.norm(blends, axis=1, keepdims=True)).astype(np.float16)


class Filler:
    """Needs a superuser's connection. Memory number n of a shelf gets text n and vector n, wrapping round.
    If there is an nth item of metadata, it gets that too, and the key `note n` in place of a session."""

    def __init__(
        self,
        connection: psycopg.Connection,
        texts: list[str],
        vectors: np.ndarray,
        metadata: Iterable[dict[str, Any]] = (),
    ) -> None:
        self.sql = connection
        self.counts = {"texts": len(texts), "vectors": len(vectors), "session": SESSION_LENGTH}
        register_vector(connection)
        self.sql.execute("""
            SET session_replication_role = replica; SET maintenance_work_mem = '1GB'; SET temp_buffers = '256MB';
            CREATE TEMP TABLE texts (n int PRIMARY KEY, content text, length int, terms bigint[], frequencies int[]);
            CREATE TEMP TABLE vectors (n int PRIMARY KEY, embedding halfvec);
            CREATE TEMP TABLE extras (n int PRIMARY KEY, given_key text, metadata jsonb);
        """)
        with self.sql.cursor().copy("COPY texts FROM STDIN") as copy:
            for number, text in enumerate(texts):
                terms = memory_terms(text)
                copy.write_row((number, text, terms.total(), list(terms), list(terms.values())))
        with self.sql.cursor().copy("COPY vectors FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(["int4", "halfvec"])
            for number, vector in enumerate(vectors):
                copy.write_row((number, HalfVector(vector)))
        with self.sql.cursor().copy("COPY extras FROM STDIN") as copy:
            for number, fields in enumerate(metadata):
                copy.write_row((number, f"note {number}", Jsonb(fields)))
        self.sql.execute("ANALYZE texts, vectors, extras")

    def add(self, shelves: list[int], each: int) -> None:
        self.sql.execute(_ADD, self.counts | {"shelves": shelves, "each": each})

    @contextmanager
    def term_index_left_for_last(self) -> Iterator[None]:
        """Building it once is several times quicker than keeping it up."""
        [(definition,)] = self.sql.execute("SELECT pg_get_indexdef('memory_plugin.posting_by_term'::regclass)")
        self.sql.execute("DROP INDEX memory_plugin.posting_by_term")
        yield
        self.sql.execute(definition)


_ADD = """
    WITH new AS MATERIALIZED (
        SELECT nextval('memory_plugin.memory_id_seq') AS id, uuidv7() AS uuid, s.tenant_id, s.id AS shelf_id, number,
            t.content, t.length, t.terms, t.frequencies, now() + number * interval '1 ms' AS at
        FROM memory_plugin.shelf s, generate_series(s.memory_count, s.memory_count + %(each)s - 1) number,
            LATERAL (SELECT * FROM texts WHERE n = mod(number, %(texts)s) LIMIT 1) t
        WHERE s.id = ANY(%(shelves)s)
    ), memories AS (
        INSERT INTO memory_plugin.memory (id, uuid, tenant_id, shelf_id, session, task, content, tags, metadata, length,
            fingerprint, author_kind, author_id, author_name, author_node_id, author_home, created_at, occurred_at,
            first_version, current, given_key)
        SELECT id, uuid, tenant_id, shelf_id, CASE WHEN n IS NULL THEN 's' || number / %(session)s ELSE '' END, '',
            content, '{}', coalesce(metadata, '{}'), length,
            gen_random_uuid(), 'command', '0', 'filler', 0, 'workspace:agent', at, at, uuid, true, given_key
        FROM new LEFT JOIN extras ON n = number
    ), postings AS (
        INSERT INTO memory_plugin.posting (tenant_id, shelf_id, memory_id, term, frequency, length)
        SELECT tenant_id, shelf_id, id, term, frequency, length FROM new, unnest(terms, frequencies) t(term, frequency)
    ), chunks AS (
        INSERT INTO memory_plugin.chunk
            (tenant_id, shelf_id, memory_id, model_id, start, stop, length, embedding, signature)
        SELECT tenant_id, shelf_id, id, (SELECT id FROM memories_embeddingmodel WHERE state = 'active'),
            0, length(content), length, embedding, binary_quantize(embedding)
        FROM new, LATERAL (SELECT embedding FROM vectors WHERE n = mod(number, %(vectors)s) LIMIT 1) v
    )
    UPDATE memory_plugin.shelf s SET memory_count = memory_count + added, term_count = term_count + terms
    FROM (SELECT shelf_id, count(*) AS added, sum(length) AS terms FROM new GROUP BY shelf_id) n WHERE s.id = n.shelf_id
"""
