"""Processor time of relit, with default settings, and of pyrtools, dlib and ArcFace in one run.

    python benchmarks/speed.py [--data FOLDER] [--peers FOLDER]

Each figure is the median over several people's photos, and includes decoding the JPEG.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pyrtools
from folders import DEFAULT_DATA
from peers import DEFAULT_WEIGHTS, ArcFace, Dlib
from threadpoolctl import threadpool_limits

from relit import Gallery
from relit.io.colour import to_grey
from relit.lighting.relight import relight
from relit.matching.cwssim import cw_ssim
from relit.matching.engine.pair import Pair
from relit.matching.engine.probe import acquire
from relit.matching.gs import global_similarity

PEOPLE = 16


def milliseconds(jobs: Sequence[Callable[[], object]]) -> float:
    times = []
    for job in [*jobs, *jobs]:
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return 1e3 * float(np.median(times[len(jobs) :]))


def relight_and_compare(pair: Pair) -> tuple[float, float]:
    face, probe = pair.person.face, pair.lifted.texture
    relit = relight(face.colours(), probe, pair.weights, face.surface, pair.view.pose.to_camera)
    images = to_grey(probe), to_grey(relit), pair.weights
    return global_similarity(*images), cw_ssim(*images)


def command_seconds(*arguments: object) -> float:
    def spent() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    times = []
    for _ in range(3):
        start = spent()
        command = [sys.executable, "-m", "relit", *map(str, arguments)]
        subprocess.run(command, capture_output=True, check=True)
        times.append(spent() - start)
    return min(times)


def compare(gallery: Gallery, people: list[Path], weights: Path) -> None:
    clear = [person / "smiling_front.jpg" for person in people]
    hard = [person / "hard" / "smiling_left_profile_0.jpg" for person in people]
    others = clear[1:] + clear[:1]

    def verify(photos: list[Path], **options: str) -> float:
        pairs = zip(people, photos, strict=True)
        return milliseconds([partial(gallery.verify, a.name, b, **options) for a, b in pairs])

    def peer(model: ArcFace | Dlib, photos: list[Path]) -> float:
        return milliseconds([partial(model.embed, photo) for photo in photos])

    pairs = [
        Pair(acquire(photo, gallery.engine), gallery.person(photo.parent.name)) for photo in clear
    ]
    grey = to_grey(pairs[0].lifted.texture)
    pyramid = partial(pyrtools.pyramids.SteerablePyramidFreq, grey, 3, 9, is_complex=True)
    arcface, dlib = peer(ArcFace(weights), clear), peer(Dlib(), clear)
    with threadpool_limits(1):
        relighting = milliseconds([partial(relight_and_compare, pair) for pair in pairs])
    rows = (
        (
            "Relight, GS and CW-SSIM",
            relighting,
            "one pyrtools pyramid",
            milliseconds([pyramid] * 5),
        ),
        ("Verify by relit-gs", verify(clear, matcher="relit-gs"), "dlib", dlib),
        ("Verify a clear photo", verify(clear), "ArcFace", arcface),
        ("Refuse a stranger's clear photo", verify(others), "ArcFace", arcface),
        ("Verify a hard photo", verify(hard), "ArcFace", arcface),
    )
    for name, ours, other, theirs in rows:
        print(f"| {name} | {ours:.1f} ms | {other}: {theirs:.1f} ms | {ours / theirs:.2f} |")

    large = gallery.path.with_name("large.jpg")
    enlarged = cv2.resize(cv2.imread(str(clear[0])), (4000, 4000), interpolation=cv2.INTER_CUBIC)
    cv2.imwrite(str(large), cv2.copyMakeBorder(enlarged, 0, 0, 1000, 1000, cv2.BORDER_REPLICATE))
    ours = milliseconds([partial(gallery.verify, people[0].name, large)] * 3)
    decode = milliseconds([partial(cv2.imread, str(large), cv2.IMREAD_REDUCED_COLOR_4)] * 3)
    both = decode + verify(clear)
    print(f"| Verify 24 megapixels | {ours:.0f} ms | parts: {both:.0f} ms | {ours / both:.2f} |")
    print(f"| relit --help | {command_seconds('--help'):.2f} s | | |")
    cold = command_seconds("verify", gallery.path, people[0].name, clear[0])
    print(f"| Cold relit verify | {cold:.2f} s | | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--peers", type=Path, default=DEFAULT_WEIGHTS)
    options = parser.parse_args()
    people = sorted(path for path in (options.data / "london").iterdir() if path.is_dir())[:PEOPLE]
    with tempfile.TemporaryDirectory() as folder, Gallery(Path(folder) / "people.db") as gallery:
        for person in people:
            views = person / "neutral_front.jpg", *sorted(person.glob("neutral_*_3quarter.jpg"))
            gallery.enroll(person.name, *views)
        compare(gallery, people, options.peers)


if __name__ == "__main__":
    main()
