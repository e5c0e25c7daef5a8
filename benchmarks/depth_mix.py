"""The depth error of each mix of networks and landmarks, on faces whose error is not reported."""

import argparse
from pathlib import Path

import numpy as np
from depth import found_in
from depth_sets import heads, kinect_front
from folders import DEFAULT_DATA

from relit.evaluation.depth_error import depth_error
from relit.networks.depth import DepthModels
from relit.shape.frontal import frontal_photo
from relit.shape.range import mean_range
from relit.shape.recover import METHODS, recover_relief

MIXES = [
    (0, 0, 0, 0),
    (1, 0, 0, 0),
    (0.6, 0.1, 0.3, 0),
    *((half, 0, half, fit) for half in (0.35, 0.4, 0.45, 0.5) for fit in (0.2, 0.35)),
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA, help="the folder of face sets")
    data, models = parser.parse_args().data, DepthModels.chosen()
    for name, faces in (("kinect", kinect_front(data)), ("other heads", heads(data, tuning=True))):
        errors = []
        for subject, probe in found_in(faces):
            if (truth := faces.truths.get(subject)) is not None:
                marks = probe.found.landmarks
                frontal = frontal_photo(probe.photo.pixels, marks, probe.found.view)
                parts = np.dstack([recover_relief(frontal, marks, models, m) for m in METHODS[1:]])
                errors.append(
                    [depth_error(mean_range() + parts @ np.float32(m), truth) for m in MIXES]
                )
        print(f"{name}, {len(errors)} photos; weights of {', '.join(METHODS[1:])}")
        for mix, error in zip(MIXES, np.mean(errors, 0) / np.mean(errors, 0)[0], strict=True):
            print(f"  {np.round(mix, 2)}: {error:.3f}")
