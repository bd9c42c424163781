"""`sgm import --sync` of 1,000 and of 10,000 Markdown sections: at first, unchanged, and after edits."""

import argparse
import io
import os
import tempfile
import time
from pathlib import Path

import django
import psutil
from django.core.management import call_command

from benchmarks import data
from benchmarks.server import throwaway_server

SIZES, SECTIONS_A_FILE = (1000, 10_000), 20
RUNS = {"first": False, "unchanged": False, "a tenth edited, a tenth removed": True}


def write(folder: Path, texts: list[str], size: int, edited: bool) -> None:
    for start in range(0, size, SECTIONS_A_FILE):
        sections = [
            f"## Note {number}\n{texts[number % len(texts)]}{' Edited.' * (edited and number % 10 == 1)}\n"
            for number in range(start, start + SECTIONS_A_FILE)
            if not (edited and number % 10 == 2)
        ]
        (folder / f"{start}.md").write_text(f"---\ntags: [notes]\n---\n# Page {start}\n" + "\n".join(sections))


def time_runs(tenant: str, texts: list[str], size: int) -> list[float]:
    """In this process, since starting Python would flatter the ratio."""
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        for edited in RUNS.values():
            write(Path(folder), texts, size, edited)
            started = time.perf_counter()
            call_command("import", folder, "--sync", tenant=tenant, namespace=f"org:{tenant}", stdout=io.StringIO())
            seconds.append(time.perf_counter() - started)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the recall sets are")
    texts = [" ".join(row["content"].split()) for row in data.read(parser.parse_args().folder, "turns", "memories")]
    with throwaway_server() as server:
        os.environ.update(server.environment, DJANGO_SETTINGS_MODULE="sgm_site.settings")
        django.setup()
        for tenant in ("warm-up", *SIZES):
            server.tenant(str(tenant))
        worker = psutil.Process(server.home.read_state("processes")["worker"]["pid"])
        worker.suspend()  # embedding one run's sections would slow the next run
        try:
            time_runs("warm-up", texts, 100)
            small, large = (time_runs(str(size), texts, size) for size in SIZES)
        finally:
            worker.resume()
    for name, few, many in zip(RUNS, small, large, strict=True):
        print(f"{name:<33}{few:6.2f} s {many:6.2f} s {many / few:5.1f} times")


if __name__ == "__main__":
    main()
