"""The worker's time to link one note, as its workspace and its tenant grow."""

import argparse
import os
import time
from pathlib import Path

import django
import numpy as np
import psycopg

from benchmarks import data
from benchmarks.contenders import settle
from benchmarks.filler import Filler, synthetic_vectors
from benchmarks.server import throwaway_server
from sgm_site.embedded.postgres import SUPERUSER

SIZES = (2000, 20_000, 100_000)
NOTES = 100


def milliseconds_a_note(admin: psycopg.Connection, tenant_id: int) -> float:
    """Of the newest notes. Their chores are queued in the transaction that does them, so that no worker takes any."""
    from memories.actions.upkeep import link_notes
    from orgtree.acting.tenancy import tenant_transaction
    from orgtree.storage.sql import execute

    [(ids,)] = admin.execute(
        "SELECT ARRAY(SELECT id FROM memory_plugin.memory WHERE tenant_id = %s ORDER BY id DESC LIMIT %s)",
        [tenant_id, NOTES],
    )
    with tenant_transaction(tenant_id):
        execute(
            """INSERT INTO memories_chore (tenant_id, shelf_id, memory_id, kind)
               SELECT tenant_id, shelf_id, id, 'link' FROM memory_plugin.memory WHERE id = ANY(%(ids)s)""",
            ids=ids,
        )
        started = time.perf_counter()
        while link_notes(tenant_id):
            pass
        return (time.perf_counter() - started) * 1000 / NOTES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder with the data sets")
    texts = [row["content"] for row in data.read(parser.parse_args().folder, "notes", "memories")]
    with throwaway_server() as server:
        os.environ.update(server.environment, DJANGO_SETTINGS_MODULE="sgm_site.settings")
        django.setup()
        from benchmarks.scale import empty_shelf
        from memories.embedding import serving

        encoder = serving.encoder(serving.active_model().name)
        real = np.array([encoder.encode_memory(text)[0].vector for text in texts])
        tenants = {size: empty_shelf(f"tenant-{size}") for size in SIZES}
        with psycopg.connect(server.home.database_url(SUPERUSER), autocommit=True) as admin:
            filler = Filler(admin, texts, synthetic_vectors(real, SIZES[-1]))
            with filler.term_index_left_for_last():
                for size, (_, shelf_id) in tenants.items():
                    filler.add([shelf_id], size)
            settle(server)
            for _ in range(2):  # the first round warms the caches
                times = {size: milliseconds_a_note(admin, tenant_id) for size, (tenant_id, _) in tenants.items()}
    for size, milliseconds in times.items():
        print(f"{size:>7} memories: {milliseconds:.1f} ms a note ({milliseconds / times[SIZES[0]]:.2f} times)")


if __name__ == "__main__":
    main()
