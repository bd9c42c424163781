"""Commit and recall times beside those of an earlier commit of this repository, in one run."""

import argparse
from pathlib import Path

from benchmarks import data
from benchmarks.contenders import OverHttp, median_ms, settle, take_turns
from benchmarks.server import checkout_of, throwaway_server
from benchmarks.speed import agents_for


def read_set(folder: Path, name: str, part: str) -> list[data.Row]:
    """An agent's notes have no workspace or key of their own."""
    return [{"workspace": name, "key": row.get("id")} | row for row in data.read(folder, name, part)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder with the data sets")
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--against", required=True, help="a commit or tag")
    options = parser.parse_args()
    memories, queries = (
        [row for name in options.sets for row in read_set(options.folder, name, part)]
        for part in ("memories", "queries")
    )
    with checkout_of(options.against) as checkout, throwaway_server(checkout) as earlier, throwaway_server() as current:
        contenders = {
            "earlier": OverHttp(agents_for(earlier, "speed", memories)),
            "current": OverHttp(agents_for(current, "speed", memories), current),
        }
        for verb, rows in (("commit", memories), ("recall", queries)):
            timed = take_turns(contenders, verb, rows, rows_a_turn=20)
            before, now = map(median_ms, timed.values())
            print(f"Median {verb}: {before:.2f} ms earlier, {now:.2f} ms now ({now / before:.2f} times)")
            settle(earlier)
            settle(current)


if __name__ == "__main__":
    main()
