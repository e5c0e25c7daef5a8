"""Shadow removal from photo to result: accuracy, harm to clean portraits, speed and memory.

python benchmarks/deshadow.py [synthetic clean real speed] [--data FOLDER] [--methods NAME...]
"""

import argparse
import csv
import tracemalloc
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from folders import DEFAULT_DATA
from scipy.cluster import hierarchy
from threadpoolctl import threadpool_limits
from toolbox_speed import OVAL, milliseconds, unseen_faces, with_shadow

import relit
from relit.arrays import Array
from relit.errors import NotAcquiredError
from relit.io.colour import to_linear, to_unit_range
from relit.io.photo import read_photo
from relit.lighting.deshadow import METHODS
from relit.matching.engine.probe import acquire

Case = tuple[Array, Array, Array]
"""A photo, its truth, and the boolean mask of its face."""
PEOPLE_IN_REAL_PAIRS = 5
LIGHTNESS_BANDS = ((0, 45), (45, 60), (60, 67), (67, 100))
VIEWS = ("neutral_front", "smiling_front", "neutral_left_3quarter", "smiling_right_profile")


def psnr(photo: Array, truth: Array, mask: Array) -> float:
    """Capped at 50 dB, so that an untouched photo does not count as infinity."""
    error = np.mean((to_unit_range(photo[mask]) - to_unit_range(truth[mask])) ** 2)
    return float(-10 * np.log10(max(error, 1e-5)))


def report(title: str, cases: list[Case], groups: dict[str, Array], methods: list[str]) -> None:
    """A photo whose face is not found counts as it came."""
    columns = {"input": np.array([psnr(*case) for case in cases])}
    for method in methods:
        columns[method], found = columns["input"].copy(), 0
        for index, (photo, truth, mask) in enumerate(cases):
            with suppress(NotAcquiredError):
                columns[method][index] = psnr(relit.deshadow(photo, method=method), truth, mask)
                found += 1
    print(f"{title}: faces found in {found} of {len(cases)}; mean (and worst) PSNR in dB")
    for group, members in {"all": np.ones(len(cases), bool), **groups}.items():
        figures = (
            f"{name} {each[members].mean():.1f} ({each[members].min():.1f})"
            for name, each in columns.items()
        )
        if members.any():
            print(f"  {group}, {members.sum()} photos:", ", ".join(figures))


def by_lightness(cases: list[Case]) -> dict[str, Array]:
    lab = (cv2.cvtColor(to_unit_range(truth), cv2.COLOR_RGB2Lab)[mask] for _, truth, mask in cases)
    level = np.array([np.median(each[:, 0]) for each in lab])
    return {f"L* {low} to {high}": (low <= level) & (level < high) for low, high in LIGHTNESS_BANDS}


def synthetic(data: Path, methods: list[str]) -> None:
    """These shadows are drawn by other code than the training's."""
    random = np.random.default_rng(1)
    cases = [
        (with_shadow(to_linear(face), random, random.uniform(-70, 35)), face, OVAL)
        for face in unseen_faces(data) * 4
    ]
    report("Synthetic shadows", cases, by_lightness(cases), methods)


def clean(data: Path, methods: list[str]) -> None:
    cases = []
    for person in sorted(path for path in (data / "london").iterdir() if path.is_dir())[3::4]:
        for view in VIEWS:
            probe = acquire(person / f"{view}.jpg")
            pixels, hull = (
                probe.photo.pixels,
                cv2.convexHull(np.int32(probe.found.landmarks.points)),
            )
            mask = cv2.fillConvexPoly(np.zeros(pixels.shape[:2], np.uint8), hull, (1,)) > 0
            cases.append((pixels, pixels, mask))
    report("London, no shadow", cases, by_lightness(cases), methods)


def real(data: Path, methods: list[str]) -> None:
    with (data / "shadows" / "pairs.csv").open(newline="") as file:
        rows = [
            [read_photo(data / "shadows" / row[name]).pixels for name in ("input", "truth", "mask")]
            for row in csv.DictReader(file)
        ]
    cases = [(photo, truth, mask[..., 0] > 127) for photo, truth, mask in rows]
    # The set names nobody, so its people are model-labelled: clusters of the embedding.
    (sface,) = relit.Engine(["sface"]).embedders
    vectors = [acquire(truth, face=0).embedding(sface) for _, truth, _ in cases]
    tree = hierarchy.linkage(vectors, "average", "cosine")
    person = hierarchy.cut_tree(tree, PEOPLE_IN_REAL_PAIRS)[:, 0]
    people = {f"person {each + 1}": person == each for each in np.unique(person)}
    report("Real shadows", cases, people, methods)
    report("Their truths", [(truth, truth, mask) for _, truth, mask in cases], people, methods)


def speed(data: Path, methods: list[str]) -> None:
    """The large photo is the worst case: the face fills it."""
    face = with_shadow(to_linear(unseen_faces(data)[0]), np.random.default_rng(0), -50)
    small = cv2.resize(face, (256, 256), interpolation=cv2.INTER_CUBIC)
    large = cv2.resize(face[:, 22:157], (3000, 4000), interpolation=cv2.INTER_CUBIC)
    for method in methods:
        jobs = [partial(relit.deshadow, photo, method=method) for photo in (small, large)]
        quick, slow = milliseconds(*jobs, rounds=3)
        tracemalloc.start()
        jobs[1]()
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"{method}: 256 x 256 {quick:.1f} ms; 12 megapixels {slow:.0f} ms, {peak:.0f} MB")


def main() -> None:
    parts = {part.__name__: part for part in (synthetic, clean, real, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    options = parser.parse_args()
    cv2.setNumThreads(1)
    threadpool_limits(1)
    for name in options.parts:
        parts[name](options.data, options.methods)


if __name__ == "__main__":
    main()
