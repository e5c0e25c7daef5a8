"""Register a candidate to a probe by analysis through synthesis.

Landmarks give a first pose. Then the candidate's own face is lit as the probe is, drawn, and
moved until the two pictures agree. Every candidate gets the same steps, whoever they are.
"""

import cv2
import numpy as np

from relit.arrays import Array, floats, kernel
from relit.io.colour import to_grey
from relit.lighting.relight import FIT_SIZE, Relighting, estimate_relighting
from relit.matching.engine.likeness import Likeness, draw_likeness
from relit.matching.engine.portrait import Portrait
from relit.matching.engine.probe import Probe
from relit.shape.face import Face
from relit.shape.grid import sample
from relit.shape.landmarks import View, fit_view, landmark_equations, solve_step
from relit.shape.pose import POSE_PARAMETERS
from relit.shape.surface import MESH_SIZE
from relit.shape.template import template

_FEWEST_PIXELS = 50
_TRUST_IN_PIXELS = 1.5
# Pictures alone would use the expressions to bend one person into another.
_EXPRESSION_STIFFNESS = np.array([150, 600, 600, 600, 1500, 1500, 3000, 600])


def register(probe: Probe, face: Face, light: Relighting | None = None) -> Likeness:
    """Pose and light a face as the probe shows one.

    The `light` that another face has shown spares the search for it. If that light is soft, one
    round of lighting and moving is enough.
    """
    small, finest = probe.small, probe.finest
    points = face.landmarks(small.landmarks.layout)
    view = fit_view(small.landmarks, points, small.view, steps=1)
    thorough = light is None or _is_harsh(light)
    light = _fit_light(face, small, view, light)
    for _ in range(2 if thorough else 1):
        texture = _relit(face, light, view, small.size)
        view = _align(face, points, draw_likeness(face, light, texture, small, view))
        light = _fit_light(face, small, view, light) if thorough else light
    if thorough or finest is not small:
        texture = _relit(face, light, view, finest.size)
    return draw_likeness(face, light, texture, finest, view.zoomed(finest.size / small.size))


def _is_harsh(light: Relighting) -> bool:
    """Whether most of the light comes from beside or above."""
    lamps = light.probe.lights
    across, ahead = np.hypot(lamps[:, 0], lamps[:, 1]).sum(), lamps[:, 2].clip(0).sum()
    return bool(across > ahead + light.probe.ambient.mean())


def _relit(face: Face, relighting: Relighting, view: View, size: int) -> Array:
    return to_grey(relighting.apply(face.colours(size), face.surface, view.pose.to_camera))


def _fit_light(face: Face, portrait: Portrait, view: View, start: Relighting | None) -> Relighting:
    surface, to_camera = face.surface, floats(view.pose.to_camera)
    lifted = sample(portrait.framed, view.pose.project(surface.moved(view.expression, FIT_SIZE)))
    facing = np.clip(surface.normals(FIT_SIZE) @ to_camera * 2 - 0.3, 0, 1)
    weights = face.weights(FIT_SIZE) * facing * (lifted[..., 3] > 0.99)
    textures = face.colours(FIT_SIZE), lifted[..., :3]
    return estimate_relighting(
        *textures, weights, surface, to_camera, start=start, lights=2, steps=3 if start else 2
    )


def _align(face: Face, points: Array, likeness: Likeness) -> View:
    """Gauss-Newton steps on pose and expression, from the pictures' detail and the landmarks."""
    view, chosen = likeness.view, np.flatnonzero(likeness.weights > 1e-3)
    if len(chosen) < _FEWEST_PIXELS:
        return view
    detail = likeness.smoothed(1.6) - likeness.smoothed(9)
    slopes = (cv2.Scharr(detail, -1, across, 1 - across, scale=1 / 32) for across in (1, 0))
    pictures = cv2.merge([detail, *slopes])
    column, row = (likeness.uv.reshape(-1, 2).take(chosen, 0) * MESH_SIZE).astype(int).T
    texels = row * MESH_SIZE + column
    surface = face.surface.moved(view.expression).reshape(-1, 3).take(texels, 0)
    modes = template().expression.reshape(MESH_SIZE**2, -1, 3).take(texels, 0)
    flow, root = view.pose.jacobian(surface, modes), np.sqrt(likeness.weights.take(chosen))
    hessian, gradient = landmark_equations(likeness.portrait.landmarks, points, view)
    held = np.arange(POSE_PARAMETERS, len(gradient))
    hessian[held, held] += _EXPRESSION_STIFFNESS
    gradient[held] -= _EXPRESSION_STIFFNESS * view.expression
    step = np.zeros(len(gradient))
    for _ in range(3):
        system = _brightness_rows(pictures, chosen, flow, floats(step), root)
        products = _TRUST_IN_PIXELS * (system.T @ system)
        step += solve_step(
            hessian + products[:-1, :-1], gradient - hessian @ step + products[:-1, -1]
        )
    return view.stepped(step)


@kernel
def _brightness_rows(
    pictures: Array, chosen: Array, flow: Array, step: Array, root: Array
) -> Array:
    """Robust rows of `slope . flow . change = drawn - seen`, in units of the typical error.

    `pictures` holds seen and drawn, then their slopes across, then down. The probe is read where
    `step` has already moved each chosen pixel to.
    """
    size, count = len(pictures), flow.shape[2]
    found = np.empty((len(chosen), 3), np.float32)
    for i in range(len(chosen)):
        row, column = chosen[i] // size, chosen[i] % size
        x, y = float(column), float(row)
        for j in range(count):
            x += flow[i, 0, j] * step[j]
            y += flow[i, 1, j] * step[j]
        x, y = min(max(x, 0), size - 1.001), min(max(y, 0), size - 1.001)
        left, top = int(x), int(y)
        x, y = x - left, y - top
        for k in range(3):
            upper = (1 - x) * pictures[top, left, 2 * k] + x * pictures[top, left + 1, 2 * k]
            lower = (1 - x) * pictures[top + 1, left, 2 * k] + x * pictures[
                top + 1, left + 1, 2 * k
            ]
            seen, drawn = upper + y * (lower - upper), pictures[row, column, 2 * k + 1]
            found[i, k] = root[i] * ((drawn + seen) / 2 if k else drawn - seen)
    typical = np.abs(found[:, 0]).mean() * 1.25 + 1e-6
    system = np.empty((len(chosen), count + 1), np.float32)
    for i in range(len(chosen)):
        trust = np.float32(1 / np.sqrt(typical**2 + found[i, 0] ** 2 / 4))
        across, down = found[i, 1] * trust, found[i, 2] * trust
        for j in range(count):
            system[i, j] = across * flow[i, 0, j] + down * flow[i, 1, j]
        system[i, count] = found[i, 0] * trust
    return system
