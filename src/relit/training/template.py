"""Make the annotated face template: `python -m relit.training.template ict.npz [FACES]`.

The mean head is resampled on relit's own grid, by bearings from a point between the ears, so
that the grid runs from ear to ear and from the hairline to under the chin. The skin is
the mean of the real faces' textures; until there are any, it is drawn.
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from relit.arrays import Array, floats
from relit.io.colour import to_integers
from relit.networks.facemesh import facemesh
from relit.shape.grid import (
    CONTROL_SIZE,
    TEXTURE_SIZE,
    fill_gaps,
    grid_normals,
    grid_triangles,
    grid_uv,
    resample,
    sample,
    sample_uv,
)
from relit.shape.pose import Pose
from relit.shape.raster import Raster, rasterise
from relit.shape.template import TEMPLATE_FILE, Region, displacement
from relit.training.heads import Heads
from relit.training.real_faces import HEAD_TEXTURE_SIZE, RealFaces
from relit.training.unwrap import unwrap, uv_of

_IDENTITY_MODES = 80
_MODE_SIZE = 64
_FINE = 512
_DENSE_PAIRS = 40
# The paper's seven: the eyes' four corners from the left of the image, the nose's tip and wings.
_PAPER_LANDMARKS = [36, 39, 42, 45, 30, 31, 35]
_SPECULAR = {
    Region.OUTSIDE: 0.2,
    Region.CHEEK: 0.6,
    Region.FOREHEAD: 0.9,
    Region.BROW: 0.2,
    Region.EYE: 0.5,
    Region.NOSE: 1.0,
    Region.LIPS: 0.8,
    Region.CHIN: 0.5,
}


def _resampled(unwrapped: Raster, values: Array, size: int) -> Array:
    return resample(fill_gaps(unwrapped.interpolate(values), unwrapped.covered), size)


def _annotate(mean: Array, landmarks: Array) -> tuple[Array, Array]:
    """Draw the regions, and a plain face, from the 68 landmarks' UV."""
    x, y, z = np.moveaxis(resample(mean, _FINE), -1, 0)
    points = np.round(landmarks * _FINE - 0.5).astype(np.int32)
    under_jaw = y < np.interp(z, [-55, -42, -10, 25], [5, -35, -68, -84])
    on_scalp = y > np.interp(z, [-48, -25, -8, 10], [35, 48, 75, 92])
    regions = np.select([y > 58, y < -52], [Region.FOREHEAD, Region.CHIN], Region.CHEEK)
    regions = np.where(under_jaw | on_scalp | (z < -44), Region.OUTSIDE, regions).astype(np.uint8)
    regions[(np.abs(x) < np.interp(y, [-5, 35], [19, 7])) & (y > -13) & (y < 38)] = Region.NOSE
    cv2.fillPoly(regions, [points[48:60]], int(Region.LIPS))
    cv2.fillPoly(regions, [points[36:42], points[42:48]], int(Region.EYE))
    cv2.polylines(regions, [points[17:22], points[22:27]], False, int(Region.BROW), 14)

    skin: Array = np.full((_FINE, _FINE, 3), (0.76, 0.59, 0.5), np.float32)
    skin[regions == Region.BROW] = 0.42, 0.31, 0.26
    skin[regions == Region.LIPS] = 0.68, 0.43, 0.41
    skin = cv2.GaussianBlur(skin, (0, 0), 3)
    eyes = regions == Region.EYE
    skin[eyes] = 0.7, 0.64, 0.62
    for eye in (points[36:42], points[42:48]):
        column, row = eye[[1, 2, 4, 5]].mean(0).astype(int)
        skin[eyes & (np.hypot(x - x[row, column], y - y[row, column]) < 5.8)] = 0.2, 0.15, 0.12
        cv2.polylines(skin, [eye[:4]], False, (0.22, 0.16, 0.14), 4)
    cv2.polylines(skin, [points[60:68]], True, (0.4, 0.22, 0.21), 2)
    return regions[::2, ::2].copy(), resample(cv2.GaussianBlur(skin, (0, 0), 1.2), TEXTURE_SIZE)


def _dense_landmarks(mean: Array, regions: Array, landmarks: Array) -> Array:
    """The 68 landmarks, the profile's line, and mirrored pairs spread over the rest."""
    top, bottom = landmarks[27, 1], landmarks[8, 1]
    midline = [(0.5, v) for v in np.linspace(top - 0.18, bottom + 0.03, 12)]
    chosen = np.concatenate([landmarks, np.array(midline, np.float32)])
    free = grid_uv(TEXTURE_SIZE)[regions != Region.OUTSIDE]
    free = free[free[:, 0] < 0.48]
    spots = sample_uv(mean, free)
    # The middle of the face tells more about a person, so it gets more points.
    density = 1 + 1.2 * np.exp(-(spots[:, 0] ** 2 + spots[:, 1] ** 2) / (2 * 30**2))
    for _ in range(_DENSE_PAIRS):
        gaps = np.linalg.norm(spots[:, None] - sample_uv(mean, chosen), axis=2).min(1)
        u, v = free[np.argmax(gaps * density)]
        chosen = np.concatenate([chosen, np.array([(u, v), (1 - u, v)], np.float32)])
    return chosen


def _facemesh_landmarks(mean: Array, identity: Array, skin: Array) -> Array:
    """Where FaceMesh puts its points on renders of random faces and their mirror images."""
    random, size, found = np.random.default_rng(0), 384, []
    for _ in range(40):
        shape = mean + displacement(identity, random.normal(0, 0.8, _IDENTITY_MODES), CONTROL_SIZE)
        for surface in (shape, shape[:, ::-1] * floats([-1, 1, 1])):
            pose = Pose.looking(size, side_mm=300)
            raster = rasterise(pose.project(surface), grid_triangles(CONTROL_SIZE), (size, size))
            uv = raster.interpolate(grid_uv(CONTROL_SIZE))
            light = 0.45 + 0.6 * raster.interpolate(grid_normals(surface)) @ [0, 0.3, 0.95]
            picture = floats(sample_uv(skin, uv) * (light * raster.covered)[..., None])
            points, _ = facemesh(picture, pose.window())
            found.append(sample(fill_gaps(uv, raster.covered), points))
    return np.mean(found, 0)


def make_template(heads: Heads) -> dict[str, Array]:
    """The arrays of the template's file."""
    unwrapped = unwrap(heads, _FINE)
    mean = _resampled(unwrapped, heads.mean, CONTROL_SIZE)
    mean = (mean + mean[:, ::-1] * floats([-1, 1, 1])) / 2
    identity, expression = (
        np.stack([_resampled(unwrapped, mode, _MODE_SIZE) for mode in modes], 2)
        for modes in (heads.identity[:_IDENTITY_MODES], heads.expression)
    )
    landmarks = uv_of(heads.mean[heads.landmarks])
    regions, skin = _annotate(mean, landmarks)
    specular = np.array([_SPECULAR[region] for region in Region], np.float32)[regions]
    return {
        "mean": mean,
        # Steps of a 128th of a millimetre cost nothing and halve the file.
        "identity": (np.round(identity * 128) / 128).astype(np.float16),
        "expression": (np.round(expression * 128) / 128).astype(np.float16),
        "regions": regions,
        "specular": cv2.GaussianBlur(specular, (0, 0), 4).astype(np.float16),
        "skin": to_integers(skin),
        "uv_multipie": landmarks,
        "uv_paper": landmarks[_PAPER_LANDMARKS],
        "uv_dense": _dense_landmarks(mean, regions, landmarks),
        "uv_facemesh": _facemesh_landmarks(mean, identity, skin),
    }


def mean_skin(folder: Path) -> Array:
    """The symmetric mean of the real faces' unsmiling textures, each brought to the same tone."""
    real, margin = RealFaces.load(folder), (HEAD_TEXTURE_SIZE - TEXTURE_SIZE) // 2
    smiles = real.expressions[:, 0]
    textures = real.textures[smiles <= np.median(smiles), margin:-margin, margin:-margin] / 255
    tones = np.median(textures[:, 96:160, 64:192], axis=(1, 2), keepdims=True)
    skin = (textures / tones).mean(0) * tones.mean(0)[0]
    return to_integers((skin + skin[:, ::-1]) / 2)


if __name__ == "__main__":
    arrays = make_template(Heads.load(Path(sys.argv[1])))
    if len(sys.argv) > 2:
        arrays["skin"] = mean_skin(Path(sys.argv[2]))
    np.savez_compressed(TEMPLATE_FILE, allow_pickle=False, **arrays)
