"""Enrolling London's three photos one at a time with `add`, against enrolling them at once.

    python benchmarks/stepwise.py [--data FOLDER] [--people N] [--first {0,1}]

Every second person takes part. `add` was designed on those from 0, and is reported on those from 1.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
from folders import DEFAULT_DATA
from tables import Rows, print_table

from relit import Gallery
from relit.errors import InputError, NotAcquiredError
from relit.gallery.enrolment import person_from_photos
from relit.io.colour import to_integers
from relit.io.lists import ProbeRow, read_probe_list
from relit.matching.engine.probe import acquire
from relit.matching.thresholds import DEFAULT_FMR
from relit.shape.face import Face
from relit.shape.landmarks import View
from relit.shape.picture import render
from relit.shape.pose import Pose

FRONT, LEFT, RIGHT = (f"neutral_{x}.jpg" for x in ("front", "left_3quarter", "right_3quarter"))
WAYS = {
    "The front alone": [[FRONT]],
    "All at once": [[FRONT, LEFT, RIGHT]],
    "Front, then left, then right": [[FRONT], [LEFT], [RIGHT]],
    "Left, then right, then front": [[LEFT], [RIGHT], [FRONT]],
}


def enrol(gallery: Gallery, folders: list[Path], steps: list[list[str]]) -> dict[str, float | str]:
    """A refused step is counted and left out, and the next goes on."""
    refused, seconds = 0, []
    for folder in folders:
        for step in steps:
            add, start = bool(gallery.store.entry(folder.name)), time.process_time()
            try:
                gallery.enroll(folder.name, *(folder / name for name in step), add=add)
                seconds.append(time.process_time() - start)
            except InputError:
                refused += 1
    return {"steps refused": str(refused), "ms a step": f"{1000 * np.median(seconds):.0f}"}


def scores(galleries: dict[str, Gallery], probes: list[ProbeRow]) -> Rows:
    """Every probe against every person. A probe that is not acquired is a miss."""
    own, false = defaultdict(list), defaultdict(list)
    for row in probes:
        try:
            probe = acquire(row.path)
        except NotAcquiredError:
            continue
        for way, gallery in galleries.items():
            judge = gallery.judge()
            for name in (entry.subject for entry in gallery.list()):
                result = judge.verify(name, judge.pair(probe, gallery.person(name)), DEFAULT_FMR)
                (own if name == row.subject else false)[way].append(result)
    return {
        way: {
            "misses": 1 - sum(map(bool, own[way])) / len(probes),
            "mean true score": f"{np.mean([each.score for each in own[way]]):.2f}",
            "false matches": f"{sum(map(bool, false[way]))} of {len(false[way]):,}",
        }
        for way in galleries
    }


def strangers_added(gallery: Gallery, folders: list[Path]) -> str:
    """Offer each person the front and a profile of three people who are not enrolled."""
    added = tried = 0
    for index, entry in enumerate(gallery.list()):
        for folder in np.roll(np.array(folders), index)[:3]:
            for name in (FRONT, "neutral_left_profile.jpg"):
                tried += 1
                try:
                    gallery.enroll(entry.subject, folder / name, add=True)
                except InputError:
                    continue
                added += 1
    return f"{added} of {tried}"


def drift(gallery: Gallery, folders: list[Path], pairs: int) -> str:
    """Offer a person drawings that turn into a stranger in 20 steps; then the stranger tries."""
    furthest, matches = 0.0, 0
    view = View(Pose.looking(256, side_mm=300))
    for entry, folder in zip(gallery.list()[:pairs], folders, strict=False):
        own = gallery.person(entry.subject).face
        other = person_from_photos([folder / FRONT], gallery.engine).face
        for share in np.linspace(0.05, 1, 20, dtype=np.float32):
            shape = own.shape + share * (other.shape - own.shape)
            texture = own.colours() + share * (other.colours() - own.colours())
            picture = to_integers(render(Face(shape, texture, own.visibility), view, (256, 256)))
            with suppress(InputError):
                gallery.enroll(entry.subject, picture, add=True)
                furthest = max(furthest, share)
        matches += bool(gallery.verify(entry.subject, folder / "smiling_front.jpg"))
    return f"blends taken up to {furthest:.0%}; {matches} of {pairs} then match"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--people", type=int, default=20)
    parser.add_argument("--first", type=int, choices=(0, 1), default=1)
    options = parser.parse_args()
    london = options.data / "london"
    everyone = sorted(each for each in london.iterdir() if each.is_dir())
    folders = everyone[options.first :: 2][: options.people]
    names = {each.name for each in folders}
    probes = [row for row in read_probe_list(london / "probes-hard.csv") if row.subject in names]
    probes = probes[::2]  # Each photo is degraded twice.
    with tempfile.TemporaryDirectory() as scratch:
        galleries = {way: Gallery(Path(scratch, f"{way}.db")) for way in WAYS}
        steps = {way: enrol(galleries[way], folders, WAYS[way]) for way in WAYS}
        rows = {way: row | steps[way] for way, row in scores(galleries, probes).items()}
        print_table(f"{len(folders)} people, {len(probes)} hard probes (synthetic)", rows)
        strangers = everyone[1 - options.first :: 2]
        alone = galleries["The front alone"]
        print("\nStrangers' photos added:", strangers_added(alone, strangers), flush=True)
        print("Drift:", drift(alone, strangers, pairs=10))


if __name__ == "__main__":
    main()
