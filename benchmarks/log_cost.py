"""What logging adds to a decision while several processes decide, and how fast the log is read.

    python benchmarks/log_cost.py [--processes 4] [--decisions 2000] [--folder DIR]

Each process logs a decision every 13 ms, as a core that verifies clear photos does. The gallery is
encrypted. The mean includes every move of waiting decisions into it, and every wait for a lock.
"""

import argparse
import multiprocessing
import tempfile
import time
from pathlib import Path

import numpy as np

from relit import Gallery
from relit.workflows.demo import portraits

KEY = "the benchmark's key"
VERIFY_SECONDS = 0.013
LONG_LOG = 100_000


def decide(path: Path, decisions: int) -> list[tuple[float, float]]:
    """The seconds that each logging took, by the clock and of the processor."""
    gallery, costs = Gallery(path, key=KEY), []
    gallery.list()
    for _ in range(decisions):
        time.sleep(VERIFY_SECONDS)
        clock, processor = time.perf_counter(), time.process_time()
        gallery.log.record("verify", "ada", "match")
        costs.append((time.perf_counter() - clock, time.process_time() - processor))
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--processes", type=int, default=4)
    parser.add_argument("--decisions", type=int, default=2000, help="for each process")
    parser.add_argument("--folder", type=Path, help="where to make the gallery")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        gallery = Gallery(path := Path(folder, "people.db"), key=KEY)
        gallery.enroll("ada", next(iter(portraits().values())))
        with multiprocessing.get_context("spawn").Pool(options.processes) as pool:
            each = pool.starmap(decide, [(path, options.decisions)] * options.processes)
        costs = 1000 * np.concatenate(each)
        print(f"{len(gallery.log.read(action='verify')):,} of {len(costs):,} decisions are logged")
        for name, ms in zip(("by the clock", "of the processor"), costs.T, strict=True):
            print(f"ms {name}: mean {ms.mean():.2f}, 99% under {np.percentile(ms, 99):.2f}")
        for _ in range(LONG_LOG - len(costs)):
            gallery.log.record("verify", "ada", "match")
        for label, limit in (("all", None), ("the last 100", 100)):
            start = time.process_time()
            gallery.log.read(limit=limit)
            print(f"reading {label} of {LONG_LOG:,}: {1000 * (time.process_time() - start):.0f} ms")
        print(f"bytes an event: {path.stat().st_size / LONG_LOG:.0f}")


if __name__ == "__main__":
    main()
