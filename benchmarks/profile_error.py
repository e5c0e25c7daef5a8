"""How far recovered faces lie from their owners' real profiles.

    python benchmarks/profile_error.py [--ways depth three ...] [--tuning]

A mesh's side outline, from brow to chin, is turned, moved and scaled onto the outline in London's
right profile photo, which no enrolment sees. The figure is the median over people of the RMS gap.
It is for people whom no network saw, since the depth networks learn the others' own shapes.
relit's constants were chosen on every second person, none of them among these (`--tuning`).
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from folders import DEFAULT_DATA
from scipy import ndimage
from scipy.spatial import KDTree

import relit
from relit.arrays import Array
from relit.errors import InputError
from relit.gallery.enrolment import person_from_photos
from relit.io.photo import read_photo
from relit.io.scan import Scan
from relit.matching.engine.engine import Engine
from relit.shape.face import Face
from relit.shape.raster import rasterise
from relit.training.real_faces import training_people

THREE = ("neutral_front", "neutral_left_3quarter", "neutral_right_3quarter")
FOUR = (*THREE, "neutral_left_profile")
SMILING = ("neutral_front", "smiling_left_3quarter", THREE[2], "smiling_left_profile")
HEIGHTS_MM = np.arange(-62, 45)
"""From the nose's tip."""
ABOVE_LIPS_MM = -15
"""Some people's lips reach further forward than their nose."""
PIXELS_PER_MM, ZOOMS = 1.7, (0.75, 1.3)
DRAWN_PER_MM, DRAWN_MM = 10, 140


def head_mask(pixels: Array) -> Array:
    """What is darker or redder than London's wall."""
    smooth = ndimage.gaussian_filter(pixels.astype(float), (1, 1, 0))
    change = smooth - np.median(smooth[:200, -25:], (0, 1))
    differs = (change.mean(2) < -45) | (change[..., 0] - change[..., 2] > 16)
    parts, _ = ndimage.label(ndimage.binary_opening(differs, iterations=2))
    return ndimage.binary_fill_holes(parts == 1 + np.bincount(parts.ravel())[1:].argmax())


def side_outline(mesh: Scan) -> Array:
    """The middle 30 mm of a mesh seen from the side, as complex millimetres from the nose's tip."""
    upper = mesh.vertices[mesh.vertices[:, 1] > ABOVE_LIPS_MM]
    x, y, z = (mesh.vertices - [0, 1, 1] * upper[upper[:, 2].argmax()]).T
    middle = mesh.triangles[np.abs(x[mesh.triangles].mean(1)) < 15]
    drawn = np.column_stack([-z, y + DRAWN_MM / 2, x]) * DRAWN_PER_MM
    covered = rasterise(drawn, middle, (DRAWN_MM * DRAWN_PER_MM,) * 2).covered
    rows = np.where(covered.any(1), -covered.argmax(1) / DRAWN_PER_MM, -np.inf)
    bands = ndimage.maximum_filter1d(rows, DRAWN_PER_MM - 1)
    return bands[(HEIGHTS_MM + DRAWN_MM // 2) * DRAWN_PER_MM] + 1j * HEIGHTS_MM


def gap_mm(outline: Array, profile: Array) -> float:
    """The least RMS gap that iterated closest points reach, from six starts at the nose."""
    head = head_mask(profile)
    rows, columns = np.nonzero(head ^ ndimage.binary_erosion(head, border_value=1))
    edge, nearest = columns - 1j * rows, KDTree(np.column_stack([columns, -rows])).query
    nose = edge[np.where((rows > 250) & (rows < 420), columns, -1).argmax()]
    spokes = outline - outline.mean()

    def settled(zoom: complex) -> float:
        laid = nose + zoom * PIXELS_PER_MM * outline
        for _ in range(60):
            gaps, found = nearest(np.column_stack([laid.real, laid.imag]))
            zoom = (spokes.conj() @ edge[found]) / (spokes.conj() @ spokes) / PIXELS_PER_MM
            zoom *= np.clip(abs(zoom), *ZOOMS) / abs(zoom)
            laid = edge[found].mean() + zoom * PIXELS_PER_MM * spokes
        return float(np.sqrt((gaps**2).mean()) / abs(zoom) / PIXELS_PER_MM)

    return min(
        settled(size * np.exp(1j * tilt)) for size in (0.9, 1.1) for tilt in (-0.15, 0, 0.15)
    )


def before_clutter(pixels: Array, random: np.random.Generator) -> Array:
    """The head in front of a synthetic heap of boards, many of them the colour of skin."""
    heap = np.full_like(pixels, 90)
    for width in np.sort(8 / random.uniform(0.03, 1, 900))[::-1]:
        colour = random.uniform(20, 230) * np.array([1, 0.8, 0.65]) ** random.uniform(-0.5, 1.5)
        sides = width * random.uniform(0.3, 1), width * random.uniform(1, 4)
        board = cv2.boxPoints((random.uniform(0, len(heap), 2), sides, random.uniform(0, 180)))
        cv2.fillConvexPoly(heap, board.astype(np.int32), colour.tolist(), cv2.LINE_AA)
    cover = cv2.GaussianBlur(head_mask(pixels).astype(np.float32), (0, 0), 0.6)[..., None]
    return (cover * pixels + (1 - cover) * cv2.GaussianBlur(heap, (0, 0), 0.8)).astype(np.uint8)


def enrolled(*names: str, clutter: bool = False) -> Callable[[Path], Scan]:
    def mesh(person: Path) -> Scan:
        photos = [read_photo(person / f"{name}.jpg").pixels for name in names]
        if clutter:
            random = np.random.default_rng(int(person.name))
            photos = [before_clutter(each, random) for each in photos]
        return person_from_photos(photos, Engine.from_environment()).face.to_scan()

    return mesh


WAYS: dict[str, Callable[[Path], Scan]] = {
    "mean": lambda _: Face.average().to_scan(),
    "depth": lambda person: relit.estimate_depth(person / f"{THREE[0]}.jpg").mesh,
    "one": enrolled(THREE[0]),
    "three": enrolled(*THREE),
    "four": enrolled(*FOUR),
    "four-smiling": enrolled(*SMILING),
    "four-in-clutter": enrolled(*FOUR, clutter=True),
}


def measure(way: str, people: list[Path]) -> str:
    gaps, seconds = [], []
    for person in people:
        start = time.process_time()
        try:
            mesh = WAYS[way](person)
        except InputError:
            continue
        seconds.append(time.process_time() - start)
        profile = read_photo(person / "neutral_right_profile.jpg").pixels
        gaps.append(gap_mm(side_outline(mesh), profile))
    figures = (f"{each:.2f}" for each in (np.median(gaps), max(gaps), np.median(seconds)))
    return f"| {way} | {len(gaps)} of {len(people)} | {' | '.join(figures)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--tuning", action="store_true")
    given = parser.parse_args()
    everyone = sorted(each for each in (given.data / "london").iterdir() if each.is_dir())
    taught = training_people(given.data / "london")
    people = everyone[::2] if given.tuning else [x for x in everyone if x.name not in taught]
    print("| Way | People | Median, mm | Worst, mm | Processor seconds |\n|---|---|---|---|---|")
    for each in given.ways:
        print(measure(each, people), flush=True)
