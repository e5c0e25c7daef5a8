"""Tables 3.2 and 3.3 of Zhang's thesis: each normaliser with each descriptor, and the embedding,
with and without shadow removal, on frontal colour faces of about the thesis's size.

python benchmarks/thesis_tables.py [--data FOLDER]

As in the thesis, a probe is compared with one photo of each person, and both get the same
treatment. MUCT's probes have another real light, and London's a smile and a synthetic shadow.
"""

import argparse
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from folders import DEFAULT_DATA
from threadpoolctl import threadpool_limits
from toolbox_speed import london_crops, with_shadow

from relit import Engine
from relit.arrays import Array
from relit.errors import InputError
from relit.evaluation.rates import fnmr_at_fmr
from relit.io.colour import to_linear
from relit.io.lists import read_enrolment_list, read_probe_list
from relit.io.photo import Photo, PhotoLike
from relit.lighting.deshadow import remove_shadows
from relit.lighting.normalisers import NORMALISERS
from relit.matching.baselines.descriptor_matchers import OVAL, tight_grey
from relit.matching.descriptors import DESCRIPTORS
from relit.matching.engine.probe import Probe, acquire
from relit.matching.ranks import rank_one

CELLS = 4
FMR = 1e-3
METHODS, FIGURES = ("none", "published", "chromaticity"), ("rank-1", "verified")
ENGINE = Engine(["sface"])


def muct(data: Path) -> tuple[list[PhotoLike], list[PhotoLike]]:
    """An enrolment photo and a probe of each person, in the same order."""
    probes = read_probe_list(data / "muct" / "probes.csv")
    frontal = {row.subject: row.path for row in probes if row.extra["condition"] == "camera-a"}
    rows = read_enrolment_list(data / "muct" / "enroll.csv")
    return [row.path for row in rows], [frontal[row.subject] for row in rows]


def london(data: Path) -> tuple[list[PhotoLike], list[PhotoLike]]:
    random = np.random.default_rng(0)
    enrolled, probes = (london_crops(data, view) for view in ("neutral_front", "smiling_front"))
    shadowed = [with_shadow(to_linear(each), random, random.uniform(-70, 35)) for each in probes]
    return [*enrolled], [*shadowed]


def treated(probe: Probe, method: str) -> Probe:
    """A face that a method refuses is compared as it came."""
    if method != "none":
        with suppress(InputError):
            pixels, _ = remove_shadows(probe.photo.pixels, [probe.found], method)
            return Probe(Photo(pixels), probe.found, probe.engine)
    return probe


def whole_face(vectors: Array, bins: int) -> Array:
    """The thesis's one histogram for each map, which is the sum of its cells'."""
    return vectors.reshape(len(vectors), -1, CELLS**2, bins).sum(2).reshape(len(vectors), -1)


def rows_of(faces: list[Probe], enrolled: int) -> list[tuple[str, str, float, float]]:
    """The first `enrolled` faces are the gallery's."""
    vectors = np.array([face.embedding(ENGINE.embedders[0]) for face in faces])
    rows = [("none", "embedding", *rates(vectors[enrolled:] @ vectors[:enrolled].T))]
    greys = [tight_grey(face.photo.pixels, face.found) for face in faces]
    for normaliser, normalise in {"none": np.asarray, **NORMALISERS}.items():
        responses = [normalise(grey) for grey in greys]
        for name, descriptor in DESCRIPTORS.items():
            cells = np.array(
                [descriptor.describe(r, grid=(CELLS,) * 2, mask=OVAL) for r in responses]
            )
            layouts = {name: whole_face(cells, descriptor.bins), f"{name}-{CELLS}x{CELLS}": cells}
            for label, each in layouts.items():
                distances = [descriptor.distances(one, each[:enrolled]) for one in each[enrolled:]]
                rows.append((normaliser, label, *rates(-np.array(distances))))
    return rows


def rates(scores: Array) -> tuple[float, float]:
    """Rank-1, and the share verified at `FMR`. The true pairs lie on the diagonal."""
    genuine = np.eye(len(scores), dtype=bool)
    missed = fnmr_at_fmr(scores[genuine], scores[~genuine], FMR)
    return 100 * rank_one(scores, genuine), 100 * (1 - missed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    data = parser.parse_args().data
    cv2.setNumThreads(1)
    threadpool_limits(1)
    for photos_of in (muct, london):
        enrolled, probes = photos_of(data)
        faces = [acquire(photo, ENGINE, face=0) for photo in (*enrolled, *probes)]
        rows = [
            (method, *row)
            for method in METHODS
            for row in rows_of([treated(face, method) for face in faces], len(enrolled))
        ]
        table = pd.DataFrame(rows, columns=["removal", "normaliser", "feature", *FIGURES])
        for figure in FIGURES:
            wide = table.pivot_table(figure, "normaliser", ["feature", "removal"], sort=False)
            print(f"\n{photos_of.__name__}, {figure}, percent")
            print(wide.to_string(float_format="%.0f", na_rep=""))
            theirs = table[table.feature.isin(list(DESCRIPTORS))]
            cells = theirs.pivot_table(figure, ["normaliser", "feature"], "removal")
            for method in METHODS[1:]:
                gain = cells[method] - cells["none"]
                print(
                    f"{method} raises {(gain > 0).sum()} and lowers {(gain < 0).sum()} of "
                    f"{len(gain)} combinations, by {gain.mean():+.1f} points on average"
                )


if __name__ == "__main__":
    main()
