"""Strangers who match, when the enrolment and the probe share a defect. Most defects are synthetic.

    python benchmarks/strangers.py [--data FOLDER] [DEFECT...]

Half of the London people are enrolled, and the other half probe. *Stored* people skip the checks of
their photos, as those in a gallery from an earlier release did. *Alone* is as in a gallery
that is too small to be its own cohort.
"""

import argparse
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from folders import DEFAULT_DATA
from tables import Rows, print_table

from relit import Gallery
from relit.arrays import Array
from relit.errors import InputError, NotAcquiredError
from relit.io.colour import to_integers, to_unit_range
from relit.io.photo import read_photo
from relit.matching.engine.cohort import Cohort
from relit.matching.engine.person import Person
from relit.matching.engine.probe import acquire
from relit.matching.thresholds import DEFAULT_FMR
from relit.shape.photofit import Shot, fit_photos
from relit.training.covers import cover


def resized(photo: Array, side: int, method: int = cv2.INTER_AREA) -> Array:
    return cv2.resize(photo, (side, side), interpolation=method)


def covered(seed: int) -> Callable[[Array], Array]:
    """The same kind and colour of cover on every face."""

    def draw(photo: Array) -> Array:
        landmarks = acquire(photo).found.landmarks.points
        return to_integers(cover(to_unit_range(photo), landmarks, np.random.default_rng(seed))[0])

    return draw


def noisy(photo: Array, level: float, spread: float) -> Array:
    noise = np.random.default_rng(int(photo.sum())).normal(0, spread, photo.shape)
    return to_integers(to_unit_range(photo) * level + noise)


def compressed(photo: Array, quality: int) -> Array:
    content = cv2.imencode(".jpg", photo, (cv2.IMWRITE_JPEG_QUALITY, quality))[1]
    return cv2.imdecode(content, cv2.IMREAD_COLOR)


def shadowed(photo: Array, left: float) -> Array:
    return to_integers(
        to_unit_range(photo) * np.where(np.arange(len(photo)) < 320, left, 1)[:, None]
    )


DEFECTS: dict[str, Callable[[Array], Array]] = {
    "none": lambda photo: photo,
    "profile": lambda photo: photo,
    "shaken": lambda photo: cv2.blur(photo, (1, 25)),
    "soft": lambda photo: cv2.GaussianBlur(photo, (0, 0), 4),
    "small": lambda photo: resized(photo, 96),
    "blocky": lambda photo: resized(resized(photo, 48), 640, cv2.INTER_NEAREST),
    "compressed": lambda photo: compressed(resized(photo, 160), 6),
    "bright": lambda photo: cv2.convertScaleAbs(photo, alpha=1.7),
    "dark": lambda photo: noisy(resized(photo, 200), 0.12, 0.02),
    "grainy": lambda photo: noisy(resized(photo, 200), 1, 0.15),
    "veiled": lambda photo: cv2.convertScaleAbs(photo, alpha=0.15, beta=170),
    "half in shadow": lambda photo: shadowed(photo, 0.1),
    "side-lit": lambda photo: shadowed(photo, 0.4),
    "posterised": lambda photo: photo // 64 * 64 + 32,
    "negative": lambda photo: 255 - photo,
    **{f"covered {seed}": covered(seed) for seed in range(4)},
}


def unchecked(photo: Array, gallery: Gallery) -> Person:
    probe = acquire(photo, gallery.engine)
    face = fit_photos([Shot.of(probe.photo.pixels, probe.found)])[0]
    person = Person.of(face, gallery.engine, [probe])
    return Person(person.packed, person.embeddings).completed(gallery.engine.embedders)


def trial(photos: list[Array], *, stored: bool) -> dict[str, float | str]:
    with tempfile.TemporaryDirectory() as folder, Gallery(Path(folder, "people.db")) as gallery:
        gallery.create()
        for name, photo in enumerate(photos[::2]):
            with suppress(InputError, NotAcquiredError):
                if stored:
                    gallery.add(str(name), unchecked(photo, gallery), allow_duplicate=True)
                else:
                    gallery.enroll(str(name), photo, allow_duplicate=True)
        people = [gallery.person(entry.subject) for entry in gallery.list()]
        people, usual = [each for each in people if not each.defect], gallery.judge()
        cohort = Cohort.of([], gallery.engine, textured=True)
        judges = {"together": usual, "alone": replace(usual, cohort=lambda _: cohort)}
        matches: dict[str, list[bool]] = {name: [] for name in judges}
        for photo in photos[1::2] if people else []:
            with suppress(NotAcquiredError):
                probe = acquire(photo, gallery.engine)
                for name, judge in judges.items():
                    pairs = (judge.pair(probe, each) for each in people)
                    matches[name] += [bool(judge.verify("", each, DEFAULT_FMR)) for each in pairs]
    counts = {name: f"{sum(each)} of {len(each):,}" for name, each in matches.items() if each}
    return {"usable": str(len(people)), **counts}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--stored", action="store_true", help="skip the checks of photos")
    parser.add_argument("defects", nargs="*", default=list(DEFECTS))
    options = parser.parse_args()
    people = sorted(path for path in (options.data / "london").iterdir() if path.is_dir())
    rows: Rows = {}
    for name in options.defects:
        view = "neutral_left_profile.jpg" if name == "profile" else "neutral_front.jpg"
        photos = [DEFECTS[name](read_photo(person / view).pixels) for person in people]
        rows[name] = trial(photos, stored=options.stored)
    print_table(f"Of {len(people[::2])} people: pairs of strangers that match", rows)


if __name__ == "__main__":
    main()
