"""Real photos with their own shapes, which are model-labelled: relit's fit to five views.

`python -m relit.training.depth.real_pairs DATA OUT.npz` fits London's training people. The file
holds only their reliefs; the photos are those of `relit.training.real_faces`.
"""

import argparse
from pathlib import Path

import numpy as np

from relit.arrays import Array
from relit.io.archive import open_arrays
from relit.shape.frontal import frontal_photo
from relit.shape.landmarks import Landmarks, fit_view
from relit.shape.range import SIZE, face_range, relief_of
from relit.shape.template import layout
from relit.training.depth.examples import Examples
from relit.training.real_faces import RealFaces, training_people

_MOST_TURN = 45


def fitted_relief(person: Path) -> Array:
    from relit.io.photo import read_photo
    from relit.shape.finder import find_faces
    from relit.shape.photofit import Shot, fit_photos

    photos = [read_photo(path).pixels for path in sorted(person.glob("neutral_*.jpg"))]
    shots = [Shot.of(pixels, face) for pixels in photos for face in find_faces(pixels)[:1]]
    return relief_of(face_range(fit_photos(shots)[0]))


def real_pairs(real: RealFaces, shapes: Path) -> Examples:
    """Each relief in `shapes`, with its owner's photos. London's people are the first owners."""

    def frontals(owner: int) -> list[Array]:
        seen = []
        for index in np.flatnonzero(real.owners == owner):
            points = real.landmarks[index]
            landmarks = Landmarks("dense", points, np.full(len(points), 2.0))
            view = fit_view(landmarks, layout("dense").mean)
            if view.pose.turn < _MOST_TURN:
                seen.append(frontal_photo(real.photos[index, ..., :3].copy(), landmarks, view))
        return seen

    with open_arrays(shapes) as stored:
        reliefs = stored["reliefs"].astype(np.float32)
    return Examples.of(((i, relief, frontals(i)) for i, relief in enumerate(reliefs)), SIZE)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    london = options.data / "london"
    fitted = [fitted_relief(london / person) for person in training_people(london)]
    np.savez_compressed(options.out, reliefs=np.array(fitted, np.float16))
