"""Tables 3.2 and 3.3 of Zhang's thesis: each normaliser with each descriptor, and the embedding,
with and without shadow removal. Each cell is rank-1, then the verification rate at an FMR of 1e-3.

python benchmarks/thesis_tables.py [--data FOLDER] [--protocols NAME...] [--probes N]

As in the thesis, probes are compared with the enrolment's photos, and both get the same treatment.
A person's score is that of their nearest photo. A probe with no face found is a miss. People
whom relit's networks were trained on are left out.
"""

import argparse
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from folders import DEFAULT_DATA, RESULTS
from threadpoolctl import threadpool_limits

from relit import Engine
from relit.arrays import Array
from relit.errors import InputError, NotAcquiredError
from relit.evaluation.protocols import PROTOCOLS, Protocol
from relit.evaluation.rates import cmc, fnmr_at_fmr, search
from relit.io.lists import read_enrolment_list, read_probe_list
from relit.io.photo import Photo
from relit.lighting.deshadow import remove_shadows
from relit.lighting.normalisers import NORMALISERS
from relit.matching.baselines.descriptor_matchers import OVAL, tight_grey
from relit.matching.descriptors import DESCRIPTORS
from relit.matching.engine.probe import Probe, acquire
from relit.training.real_faces import training_people

CELLS = 4
FMR = 1e-3
ENGINE = Engine(["sface"])


def acquired(paths: list[Path]) -> list[Probe | None]:
    probes: list[Probe | None] = [None] * len(paths)
    for index, path in enumerate(paths):
        with suppress(NotAcquiredError):
            probes[index] = acquire(path, ENGINE, face=0)
    return probes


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


def rows_of(
    faces: list[Probe], enrolled: int, rates: Callable[[Array], tuple[float, float]]
) -> list[tuple[str, str, float, float]]:
    """The first `enrolled` faces are the gallery's. `rates` takes (probes, enrolled) scores."""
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


def measure(protocol: Protocol, data: Path, count: int) -> pd.DataFrame:
    data /= protocol.folder
    trained = training_people(data)
    enrolment = read_enrolment_list(data / str(protocol.photos))
    enrolment = [row for row in enrolment if row.subject not in trained]
    listed = [row for row in read_probe_list(data / protocol.probes) if row.subject not in trained]
    listed = [listed[i] for i in np.random.default_rng(0).permutation(len(listed))[:count]]
    photos = acquired([row.path for row in (*enrolment, *listed)])
    is_found = np.array([photo is not None for photo in photos])
    owners = np.array([row.subject for row in enrolment])[is_found[: len(enrolment)]]
    is_scored, people = is_found[len(enrolment) :], np.unique([row.subject for row in enrolment])
    genuine = np.array([row.subject for row in listed])[:, None] == people
    print(f"\n{protocol.name}: faces in {is_scored.sum()} of {len(listed)} probes", end=" ")
    print(f"and {len(owners)} of {len(enrolment)} enrolment photos", flush=True)

    def rates(by_photo: Array) -> tuple[float, float]:
        scores = np.full(genuine.shape[::-1], np.nan)
        for row, person in zip(scores, people, strict=True):
            row[is_scored] = np.fmax.reduce(by_photo[:, owners == person], 1, initial=np.nan)
        probe = np.indices(genuine.shape)[0].ravel()
        first = cmc(search(scores.T.ravel(), genuine.ravel(), probe))
        missed = fnmr_at_fmr(scores.T[genuine], scores.T[~genuine], FMR)
        return 100 * float(first), 100 * (1 - missed)

    faces = [photo for photo in photos if photo]
    methods = ["none", "network"] if faces[0].photo.is_grey else ["none", "chromaticity", "network"]
    rows = [
        (method, *row)
        for method in methods
        for row in rows_of([treated(face, method) for face in faces], len(owners), rates)
    ]
    return pd.DataFrame(rows, columns=["removal", "normaliser", "feature", "rank-1", "verified"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    parser.add_argument(
        "--protocols", nargs="+", choices=PROTOCOLS, default=["london-hard", "yale"]
    )
    parser.add_argument("--probes", type=int, default=300, help="a seeded sample of this many")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    threadpool_limits(1)
    RESULTS.mkdir(exist_ok=True)
    for name in options.protocols:
        table = measure(PROTOCOLS[name], options.data, options.probes)
        table.to_csv(RESULTS / f"thesis-tables.{name}.csv", index=False)
        for figure in ("rank-1", "verified"):
            wide = table.pivot_table(figure, "normaliser", ["feature", "removal"], sort=False)
            print(f"\n{figure}, percent\n{wide.to_string(float_format='%.0f', na_rep='')}")


if __name__ == "__main__":
    main()
