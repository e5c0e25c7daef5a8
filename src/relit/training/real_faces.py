"""Real faces for training: head textures to paint on synthetic heads, and labelled photos.

`python -m relit.training.real_faces DATA OUT` reads the London and Pointing'04 sets. It leaves out
every fourth person of each, so that the others can measure what is trained. The labels are the
model's own: the template fitted to landmarks in all of a person's photos at once.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from relit.arrays import Array, unit
from relit.geometry.window import crop, inside_photo
from relit.io.colour import to_integers
from relit.shape.grid import fill_gaps
from relit.shape.landmarks import Landmarks, View, fit_identity
from relit.shape.lift import lift, merge
from relit.shape.raster import vertex_normals
from relit.shape.template import layout
from relit.training.heads import Heads
from relit.training.unwrap import unwrap

HEAD_MARGIN = 0.25
"""How far a head texture reaches past the template's UV, to cover the ears, scalp and neck."""
HEAD_TEXTURE_SIZE = 384
PHOTO_REACH, PHOTO_SIZE = 2.0, 288
_SETS = ("london", "pointing")


@dataclass(frozen=True)
class RealFaces:
    """`textures` (T, 384, 384, 3) with the `expressions` (T, E) that they show, and `photos`
    (P, 288, 288, 4), whose alpha marks the frame, with their dense `landmarks` (P, N, 2) and
    the numbers of their `owners` (P,)."""

    textures: Array
    expressions: Array
    photos: Array
    landmarks: Array
    owners: Array

    @classmethod
    def load(cls, folder: Path) -> RealFaces:
        def images(prefix: str, mode: str) -> Array:
            paths = sorted(folder.glob(f"{prefix}*.webp"))
            return np.stack([np.asarray(Image.open(path).convert(mode)) for path in paths])

        with np.load(folder / "labels.npz") as labels:
            textures, photos = images("head", "RGB"), images("photo", "RGBA")
            return cls(
                textures, labels["expressions"], photos, labels["landmarks"], labels["owners"]
            )


def training_people(folder: Path) -> list[str]:
    """The people of a set whom relit's networks learn from."""
    people = sorted(path.name for path in folder.iterdir() if path.is_dir())
    return [p for i, p in enumerate(people) if i % 4 != 3] if folder.name in _SETS else []


def _head_texture(heads: Heads, identity: Array, photos: list[tuple[Array, View]]) -> Array:
    unwrapped, lifted = unwrap(heads, HEAD_TEXTURE_SIZE, margin=HEAD_MARGIN), []
    for pixels, view in sorted(photos, key=lambda photo: photo[1].pose.turn):
        vertices = heads.vertices(identity, view.expression)
        normals = unit(unwrapped.interpolate(vertex_normals(vertices, heads.triangles)))
        positions = fill_gaps(unwrapped.interpolate(vertices), unwrapped.covered)
        mesh = vertices, heads.triangles
        lifted.append(lift(pixels, view.pose, positions, normals, mesh, reach=2))
    return merge(lifted)[0]


def _labelled_people(
    data: Path, label: Callable[[Array], Landmarks | None]
) -> Iterator[list[tuple[Path, Array, Landmarks]]]:
    from relit.io.photo import read_photo

    for name in _SETS:
        for person in training_people(data / name):
            photos = [
                (p, read_photo(p).pixels) for p in sorted((data / name / person).glob("*.jpg"))
            ]
            labelled = [(path, pixels, label(pixels)) for path, pixels in photos]
            yield [(path, pixels, marks) for path, pixels, marks in labelled if marks]


def make_real_faces(data: Path, out: Path, label: Callable[[Array], Landmarks | None]) -> None:
    heads = Heads.load(data / "heads" / "ict.npz")
    out.mkdir(parents=True)
    expressions: list[Array] = []
    landmarks: list[Array] = []
    owners: list[int] = []

    def save(name: str, image: Array) -> None:
        Image.fromarray(to_integers(image)).save(out / f"{name}.webp", quality=95)

    for owner, person in enumerate(_labelled_people(data, label)):
        owners += [owner] * len(person)
        identity, views = fit_identity([marks for _, _, marks in person])
        sittings: dict[bool, list[tuple[Array, View]]] = {}
        for (path, pixels, _), view in zip(person, views, strict=True):
            if abs(view.pose.to_camera[1]) < 0.3:
                sittings.setdefault("smiling" in path.name, []).append((pixels, view))
            window = view.pose.window().scaled(PHOTO_REACH)
            frame = inside_photo(pixels.shape, window, PHOTO_SIZE)
            save(f"photo{len(landmarks):05}", np.dstack([crop(pixels, window, PHOTO_SIZE), frame]))
            dense = layout("dense")
            points = dense.of(identity) + np.float32(view.expression) @ dense.expression
            landmarks.append(view.pose.transformed(window.to_crop(PHOTO_SIZE)).project(points))
        for photos in sittings.values():
            # At most seven, spread from one side to the other: more would only blur the texture.
            photos.sort(key=lambda photo: photo[1].pose.to_camera[0])
            chosen = [photos[i] for i in np.unique(np.linspace(0, len(photos) - 1, 7).astype(int))]
            save(f"head{len(expressions):05}", _head_texture(heads, identity, chosen))
            expressions.append(min(chosen, key=lambda photo: photo[1].pose.turn)[1].expression)
    marks = np.array(landmarks)[..., :2]
    np.savez(out / "labels.npz", expressions=expressions, landmarks=marks, owners=owners)


def _stock_landmarks(pixels: Array) -> Landmarks | None:
    """Label with FaceMesh alone, which serves until there is a first network of relit's own."""
    from relit.geometry.window import Window
    from relit.networks.blazeface import propose
    from relit.networks.manifest import NEAR_DETECTOR
    from relit.shape.facemesh_landmarks import facemesh_landmarks
    from relit.shape.landmarks import fit_view

    height, width = pixels.shape[:2]
    frame = Window(width / 2, height / 2, max(width, height))
    proposals = propose(pixels, frame, NEAR_DETECTOR, least_confidence=0.5)
    marks = facemesh_landmarks(pixels, proposals[0].window) if proposals else None
    if marks is None:
        return None
    pose = fit_view(marks, layout("facemesh").mean).pose
    return facemesh_landmarks(pixels, pose.window()) if pose.turn < 36 else None


def _own_landmarks(pixels: Array) -> Landmarks | None:
    from relit.shape.finder import find_faces
    from relit.shape.photofit import Shot

    faces = find_faces(pixels)
    return Shot.of(pixels, faces[0]).landmarks if faces and faces[0].is_sure else None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--stock", action="store_true", help="label with FaceMesh alone")
    options = parser.parse_args()
    make_real_faces(
        options.data, options.out, _stock_landmarks if options.stock else _own_landmarks
    )
