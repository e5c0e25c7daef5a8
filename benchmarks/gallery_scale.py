"""Time `identify` in a large gallery, and what `Gallery.verify` adds to the comparison itself.

    python benchmarks/gallery_scale.py [--people 100000] [--folder DIR]

The people are synthetic. The demo's two portraits are enrolled for real. Everyone else has a
random unit signature of the same length, and a copy of the second portrait's face. Those copies
are stored only for the people whom the probes shortlist, unless `--whole` is given, which takes
about 50 kB of disk each. So this measures time and memory, and says nothing about accuracy.
"""

import argparse
import multiprocessing
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from relit import Gallery
from relit.arrays import Array, unit
from relit.gallery.gallery import SHORTLIST
from relit.gallery.store import Card
from relit.matching.engine.pair import Pair
from relit.matching.engine.probe import acquire
from relit.matching.engine.signatures import of_probe
from relit.matching.matchers import DEFAULT_MATCHER, matcher_named
from relit.workflows.demo import portraits, side_lit

PROBES = 8
BATCH = 5000


def build(path: Path, people: int, whole: bool) -> list[Array]:
    """Make the gallery, and return renders of the first portrait."""
    gallery, rng = Gallery(path), np.random.default_rng(0)
    for name, photo in zip(("first", "second"), portraits().values(), strict=True):
        gallery.enroll(name, photo)
    face = gallery.person("first").face
    photos = [side_lit(face, yaw=yaw) for yaw in np.linspace(-30, 30, PROBES)]
    card, record = gallery.store.card("second"), gallery.person("second").to_bytes()
    signatures = unit(rng.standard_normal((people - 2, len(card.signature)), np.float32))
    reachable = np.full(len(signatures), whole)
    reachable[:200] = True  # where the cohort is sought
    for photo in photos:
        nearest = np.argsort(-(signatures @ of_probe(acquire(photo, gallery.engine), card.kind)))
        reachable[nearest[: 2 * SHORTLIST]] = True
    for start in range(0, len(signatures), BATCH):
        batch = (
            (
                Card(replace(card.entry, subject=f"synthetic {i}"), card.kind, signatures[i]),
                record if reachable[i] else b"",
            )
            for i in range(start, min(start + BATCH, len(signatures)))
        )
        gallery.store.add(batch, models={})
    return photos


def milliseconds(call: Callable[..., object], *arguments: object) -> float:
    """Processor time, which other work on the machine hardly changes."""
    start = time.process_time()
    call(*arguments)
    return 1000 * (time.process_time() - start)


def measure(path: Path, photos: list[Array]) -> None:
    threadpool_limits(1)
    cv2.setNumThreads(1)
    gallery, matcher = Gallery(path), matcher_named(DEFAULT_MATCHER)
    person = gallery.person("first")
    gallery.verify("first", photos[0])

    def show(label: str, call: Callable[[Array], object]) -> None:
        print(f"{label}: {statistics.median(milliseconds(call, each) for each in photos):.1f} ms")

    print(f"first identify, with loading: {milliseconds(gallery.identify, photos[0]):.0f} ms")
    show(
        "acquire and compare, with no gallery",
        lambda each: matcher(Pair(acquire(each, gallery.engine), person)),
    )
    show("verify", lambda each: gallery.verify("first", each))
    lookups = [milliseconds(lambda: (gallery.person("first"), gallery.judge())) for _ in range(200)]
    print(f"  of which the gallery's own work: {statistics.median(lookups):.2f} ms")
    show("identify an enrolled person", gallery.identify)
    found = sum(gallery.identify(each).subject == "first" for each in photos)
    print(f"  found in {found} of {PROBES}")
    gallery.remove("first")
    print(f"first identify after a change: {milliseconds(gallery.identify, photos[0]):.0f} ms")
    show("identify a stranger", gallery.identify)
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=100_000)
    parser.add_argument("--folder", type=Path, help="where to make the gallery")
    parser.add_argument("--whole", action="store_true", help="store a face for everyone")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        path = Path(folder) / "gallery.db"
        # Each step has its own process, so that building does not count towards the memory.
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            photos = pool.apply(build, (path, options.people, options.whole))
            print(f"{options.people:,} people, {path.stat().st_size / 1e6:,.0f} MB", flush=True)
            pool.apply(measure, (path, photos))
            pool.close()
            pool.join()


if __name__ == "__main__":
    main()
