"""A first estimate of a photo's lights, as a sparse non-negative sum over fixed directions.

Light enters linearly once each direction's shading and shadow are known. Those of the mean face
are near enough for a start, and are computed once for everybody.
"""

from functools import cache

import numpy as np

from relit.arrays import Array, kernel, unit
from relit.lighting.reflectance import Lighting
from relit.shape.face import Face
from relit.shape.grid import resample

SEARCH_SIZE = 24
_DIRECTIONS = 120
_LOWEST_Z = -0.75
_MOST_ATOMS = 7
_SAME_LIGHT = np.cos(np.radians(32))
_FAINT = 0.06


@cache
def _atoms() -> tuple[Array, Array]:
    """(D, 3) directions on a spiral, and (1 + D, texels) shadings; the first is ambient."""
    turn = np.arange(_DIRECTIONS) * np.pi * (3 - np.sqrt(5))
    z = np.linspace(1, _LOWEST_Z, _DIRECTIONS)
    directions = np.stack([np.cos(turn), np.sin(turn), z], 1)
    directions[:, :2] *= np.sqrt(1 - z**2)[:, None]
    surface, size = Face.average().surface, 2 * SEARCH_SIZE
    shadings = [np.ones((SEARCH_SIZE, SEARCH_SIZE))]
    for direction in directions:
        lambert = np.maximum(surface.normals(size) @ direction, 0)
        shadings.append(resample(lambert * surface.reached_by(direction, size), SEARCH_SIZE))
    return directions, np.array(shadings, np.float32).reshape(len(shadings), -1)


def search_lights(target: Array, albedo: Array, weights: Array, *, most: int) -> Lighting:
    """The ambient and up to `most` lights that shade (24, 24) grey `albedo` nearest to `target`."""
    directions, shadings = _atoms()
    root = np.sqrt(weights).ravel()
    amounts = _pursue(shadings * (albedo.ravel() * root), target.ravel() * root, _MOST_ATOMS)
    # Neighbouring directions share one light between them.
    lights: list[Array] = []
    for index in np.argsort(-amounts[1:])[: np.count_nonzero(amounts[1:])]:
        direction = directions[index]
        alike = [light for light in lights if unit(light) @ direction > _SAME_LIGHT]
        if alike:
            alike[0] += amounts[1 + index] * direction
        else:
            lights.append(amounts[1 + index] * direction)
    strengths = np.array([np.linalg.norm(light) for light in lights])
    chosen = [
        lights[i] for i in np.argsort(-strengths)[:most] if strengths[i] > _FAINT * max(strengths)
    ]
    return Lighting(np.reshape(chosen or [0, 0, 1e-3], (-1, 3)), np.full(3, amounts[0]))


@kernel
def _pursue(atoms: Array, target: Array, most: int) -> Array:
    """Greedy non-negative least squares over the rows of `atoms`, always offering the first."""
    count, texels = atoms.shape
    gram = np.zeros((most + 1, count))
    wanted, energy, amounts = np.zeros(count), np.zeros(count), np.zeros(count)
    for a in range(count):
        along = square = np.float32(0)
        for i in range(texels):
            along += atoms[a, i] * target[i]
            square += atoms[a, i] * atoms[a, i]
        wanted[a], energy[a] = along, square + 1e-9
    # An atom that barely touches the face could explain a few texels with any amount.
    energy += 0.002 * energy[0]
    chosen, left = np.zeros(most + 1, np.int64), wanted.copy()
    for step in range(most + 1):
        best = 0 if step == 0 else np.argmax(left / np.sqrt(energy))
        chosen[step] = best
        for a in range(count):
            overlap = np.float32(0)
            for i in range(texels):
                overlap += atoms[a, i] * atoms[best, i]
            gram[step, a] = overlap
        gram[step, best] = energy[best]
        for _ in range(30):
            for slot in range(step + 1):
                atom = chosen[slot]
                change = max(left[atom] / energy[atom], -amounts[atom])
                amounts[atom] += change
                for a in range(count):
                    left[a] -= change * gram[slot, a]
    return amounts
