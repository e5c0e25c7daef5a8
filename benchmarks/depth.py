"""Rank-1 of photos against depth-only galleries, the error of recovered depth, and its speed.

The CCA baselines are included if `--baselines` names the folder that the recipe wrote them to.
A photo in which no face is found, or whose subject could not be enrolled, counts as a miss.
"""

import argparse
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
from depth_sets import SETS, FaceSet
from folders import DEFAULT_DATA

from relit.errors import NotAcquiredError
from relit.evaluation.depth_error import depth_error
from relit.matching import ranks
from relit.matching.baselines.cca_features import BASELINES
from relit.matching.depth_matchers import METHODS, depth_matcher
from relit.matching.engine.pair import Pair
from relit.matching.engine.probe import Probe, acquire
from relit.matching.matchers import DEFAULT_MATCHER, Matcher, matcher_named
from relit.matching.normalisation import min_max_fusion
from relit.networks.depth import DepthModels
from relit.shape import recover
from relit.shape.frontal import frontal_photo
from relit.shape.range import mean_range

Found = list[tuple[str, Probe]]


def found_in(faces: FaceSet) -> Found:
    found = []
    for subject, photo in faces.probes:
        with suppress(NotAcquiredError):
            found.append((subject, acquire(photo)))
    return found


def scores_of(matcher: Matcher, faces: FaceSet, found: Found) -> np.ndarray:
    scores = np.full((len(found), len(faces.people)), np.nan)
    for column, person in enumerate(faces.people.values()):
        for row, (_, probe) in enumerate(found if person else []):
            with suppress(NotAcquiredError):
                scores[row, column] = matcher(Pair(probe, person))
    return np.nan_to_num(scores, nan=np.nanmin(scores))


def first_places(faces: FaceSet, found: Found, matchers: dict[str, Matcher]) -> dict[str, float]:
    scores = {name: scores_of(matcher, faces, found) for name, matcher in matchers.items()}
    if "cgan-2.5d" in scores:
        parts = np.stack([scores["cgan-2.5d"], scores["cgan-2d/2.5d"]])
        scores |= {"cgan-fusion": parts.mean(0), "min-max fusion": min_max_fusion(parts)}
    genuine = np.equal.outer([subject for subject, _ in found], list(faces.people))
    shares = {name: ranks.rank_one(each, genuine) for name, each in scores.items()}
    acquired = len(found) / len(faces.probes)
    return {"chance": 1 / len(faces.people)} | {k: v * acquired for k, v in shares.items()}


def errors_of(faces: FaceSet, found: Found, models: DepthModels) -> dict[str, float]:
    """Each method's mean error in millimetres, and the mean face's."""
    errors = defaultdict(list)
    for subject, probe in found:
        if (truth := faces.truths.get(subject)) is not None:
            marks = probe.found.landmarks
            frontal = frontal_photo(probe.photo.pixels, marks, probe.found.view, models.crop)
            errors["mean face"].append(depth_error(mean_range(), truth))
            for method in recover.METHODS:
                relief = recover.recover_relief(frontal, marks, models, method)
                errors[method].append(depth_error(mean_range() + relief, truth))
    return {name: float(np.mean(each)) for name, each in errors.items()}


def milliseconds(probe: Probe, models: DepthModels) -> dict[str, float]:
    marks = probe.found.landmarks
    frontal = frontal_photo(probe.photo.pixels, marks, probe.found.view, models.crop)
    times = defaultdict(list)
    for method in recover.METHODS * 30:
        start = time.process_time()
        recover.recover_relief(frontal, marks, models, method)
        times[method].append(time.process_time() - start)
    return {name: 1000 * float(np.median(each)) for name, each in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA, help="the folder of face sets")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--baselines", type=Path, metavar="FOLDER")
    parser.add_argument(
        "--default",
        type=int,
        metavar="N",
        help="run only relit's default matcher, on every Nth photo",
    )
    options = parser.parse_args()
    models = DepthModels.chosen()
    names = [name for name, method in METHODS.items() if method.of_relief and name not in BASELINES]
    matchers: dict[str, Matcher] = {name: depth_matcher(name, models) for name in names}
    if options.baselines:
        matchers |= {
            name: depth_matcher(name, DepthModels(options.baselines)) for name in BASELINES
        }
    if options.default:
        matchers = {"default": matcher_named(DEFAULT_MATCHER)}

    def show(title: str, figures: dict[str, float], style: str) -> None:
        print(
            f"  {title}: " + ", ".join(f"{k} {v:{style}}" for k, v in figures.items()), flush=True
        )

    for name in options.sets:
        faces = SETS[name](options.data)
        faces = FaceSet(faces.people, faces.truths, faces.probes[:: options.default])
        found = found_in(faces)
        people = sum(person is not None for person in faces.people.values())
        print(f"{name}: {people} of {len(faces.people)} enrolled", end=", ")
        print(f"{len(found)} of {len(faces.probes)} faces found")
        if len(faces.people) > 2:
            show("rank-1", first_places(faces, found, matchers), ".1%")
        if not options.default:
            errors = errors_of(faces, found[:: max(len(found) // 100, 1)], models)
            mean = errors.pop("mean face")
            show(
                f"error over the mean face's {mean:.2f} mm",
                {k: v / mean for k, v in errors.items()},
                ".3f",
            )
    show("ms from an aligned crop", milliseconds(found[0][1], models), ".1f")


if __name__ == "__main__":
    main()
