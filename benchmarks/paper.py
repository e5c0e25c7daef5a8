"""The comparison of Toderici et al. 2010, on a seeded sample of yale's probes.

    python benchmarks/paper.py [--data FOLDER] [--probes N]

No embedding and no fitted weight takes part.
"""

import argparse
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from folders import DEFAULT_DATA, RESULTS
from tables import Rows, print_table

from relit import Engine
from relit.arrays import Array
from relit.errors import NotAcquiredError
from relit.evaluation.protocols import PROTOCOLS
from relit.evaluation.rates import fnmr_at_fmr
from relit.evaluation.refit import Trial
from relit.io.photo import read_photo
from relit.matching.baselines.paper import PAPER_MATCHERS
from relit.matching.engine.pair import Pair
from relit.matching.engine.probe import acquire
from relit.matching.normalisation import e_descriptions, e_normalise, z_normalise
from relit.matching.ranks import rank_one
from relit.matching.thresholds import DEFAULT_FMR
from relit.workflows.comparing import as_probe


def scores_of(trial: Trial, photos: Sequence[Path | Array], names: Sequence[str]) -> Array:
    """(matchers, photos, people). The matchers of a pair share its registration."""
    people = [trial.gallery.person(subject) for subject in trial.subjects]
    scores = np.full((len(names), len(photos), len(people)), np.nan)
    for row, photo in enumerate(photos):
        with suppress(NotAcquiredError):
            probe = acquire(photo, trial.engine)
            for column, pair in enumerate(Pair(probe, person) for person in people):
                scores[:, row, column] = [PAPER_MATCHERS[name](pair) for name in names]
    return scores


def disturbed(path: Path, seed: int) -> Array:
    """A photo shifted by up to a tenth, turned by 12 degrees, scaled by a quarter, and padded."""
    random, pixels = np.random.default_rng(seed), read_photo(path).pixels
    size = np.array(pixels.shape[1::-1])
    zoom = 1.25 ** random.uniform(-1, 1)
    padded = (size * zoom * random.uniform(1.1, 1.8, 2)).astype(int)
    move = cv2.getRotationMatrix2D(tuple(size / 2), random.uniform(-12, 12), zoom)
    move[:, 2] += (padded - size) / 2 + random.uniform(-0.1, 0.1, 2) * size
    return cv2.warpAffine(pixels, move, tuple(padded))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--probes", type=int, default=240)
    options, engine, names = parser.parse_args(), Engine(["intel", "sface"]), list(PAPER_MATCHERS)
    yale = Trial(PROTOCOLS["yale"], options.data, RESULTS, engine, options.probes)
    photos = [row.path for row in yale.probes]
    genuine = np.equal.outer([row.subject for row in yale.probes], yale.subjects)
    drawn = [as_probe(yale.gallery.person(subject).face) for subject in yale.subjects]

    def misses(scores: Array) -> float:
        return fnmr_at_fmr(scores[genuine], scores[~genuine], DEFAULT_FMR)

    rows: Rows = {
        name: {
            "rank-1": rank_one(scores, genuine),
            "FNMR": misses(scores),
            "FNMR, Z": misses(z_normalise(scores)),
            "FNMR, E": misses(e_normalise(scores, e_descriptions(among))),
        }
        for name, scores, among in zip(
            names, scores_of(yale, photos, names), scores_of(yale, drawn, names), strict=True
        )
    }
    (shaken,) = scores_of(yale, [disturbed(x, i) for i, x in enumerate(photos)], ["relit-gs"])
    rows["relit-gs, disturbed"] = {"rank-1": rank_one(shaken, genuine)}
    print_table(f"{len(photos)} yale probes", rows)


if __name__ == "__main__":
    main()
