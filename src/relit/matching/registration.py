"""Register a candidate to a probe by analysis through synthesis.

Landmarks give a first pose. Then the candidate's own face is lit as the probe is, drawn, and
moved until the two pictures agree. Every candidate gets the same steps, whoever they are.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from relit.arrays import Array, kernel
from relit.io.colour import to_grey
from relit.lighting.relight import FIT_SIZE, Relighting, estimate_relighting
from relit.matching.portrait import SIDE_MM, Portrait
from relit.matching.probe import Probe
from relit.shape.face import Face
from relit.shape.grid import fill_gaps, resample, sample, sample_uv
from relit.shape.landmarks import View, fit_view, landmark_equations, solve_step
from relit.shape.surface import MESH_SIZE, uv_image
from relit.shape.template import template

T = dict(ph=0.25, lm=1.0, med=26, rounds=2, hp=9.0, lo=1.6, floor=0.05, rel=0.05)
SMALL, LARGE = 64, 128
_LARGE_FROM_SIDE = 90


@dataclass(frozen=True, eq=False)
class Likeness:
    """A candidate drawn into a probe's portrait, both grey and (n, n).

    `gain` is what the skin model leaves unexplained of the probe's brightness, such as the shadow
    of something else. `seen` and `drawn` are the probe and the drawing with it divided out, and
    `weights` says how much each of their pixels can be trusted.
    """

    portrait: Portrait
    view: View
    relighting: Relighting
    colours: Array
    cover: Array
    uv: Array
    gain: Array
    seen: Array
    drawn: Array
    weights: Array

    @property
    def view_in_photo(self) -> View:
        return self.view.transformed(self.portrait.window.to_photo(self.portrait.size))


def register(probe: Probe, face: Face) -> Likeness:
    """Pose and light a face as the probe shows one."""
    small = probe.portrait(SMALL)
    final = probe.portrait(LARGE) if small.window.side > _LARGE_FROM_SIDE else small
    points = face.landmarks(small.landmarks.layout)
    view = fit_view(small.landmarks, points, small.view, steps=2)
    likeness = _draw(face, small, view, _fit_light(face, small, view, None))
    for portrait in (small, final)[-T["rounds"] :] if T["rounds"] else ():
        view = _align(face, points, likeness)
        relighting = _fit_light(
            face, small, _rescaled(view, likeness.portrait, small), likeness.relighting
        )
        likeness = _draw(face, final, _rescaled(view, likeness.portrait, final), relighting)
    return likeness


def _rescaled(view: View, before: Portrait, after: Portrait) -> View:
    zoom = after.size / before.size
    return view.transformed(np.array([[zoom, 0, (zoom - 1) / 2], [0, zoom, (zoom - 1) / 2]]))


def _fit_light(face: Face, portrait: Portrait, view: View, start: Relighting | None) -> Relighting:
    surface, to_camera = face.surface, np.float32(view.pose.to_camera)
    projected = view.pose.project(surface.moved(view.expression, FIT_SIZE))
    lifted = sample(np.dstack([portrait.image, portrait.usable]), projected)
    facing = np.clip(surface.normals(FIT_SIZE) @ to_camera * 2 - 0.3, 0, 1)
    in_window = (np.abs(projected[..., :2] / portrait.size - 0.5) < 0.5).all(2)
    weights = face.weights(FIT_SIZE) * facing * (lifted[..., 3] > 0.99) * in_window
    gallery, probe = face.colours(FIT_SIZE), lifted[..., :3]
    steps = 1 if start else 2
    return estimate_relighting(
        gallery, probe, weights, surface, to_camera, start=start, steps=steps
    )


def _draw(face: Face, portrait: Portrait, view: View, relighting: Relighting) -> Likeness:
    size = portrait.size
    texture = relighting.apply(face.colours(size), face.surface, view.pose.to_camera)
    zoom = LARGE / size
    fine = view.transformed(np.array([[zoom, 0, (zoom - 1) / 2], [0, zoom, (zoom - 1) / 2]]))
    raster = face.surface.draw(fine, (LARGE, LARGE))
    layers = np.dstack([texture, face.weights(size)])
    uv = resample(np.dstack([uv_image(raster), np.float32(raster.covered)]), size)
    cover = np.ascontiguousarray(uv[..., 2])
    # Spreading the drawing past its outline lets the pixels beside it steer and count.
    spread = portrait.blur(uv, 2.5)
    uv = np.where(cover[..., None] > 0.2, uv, spread)
    uv = uv[..., :2] / np.maximum(uv[..., 2:], 1e-6)
    layers = sample_uv(layers, uv)
    on_face = layers[..., 3] * np.minimum(spread[..., 2] * 6, 1) * portrait.usable
    colours = cv2.GaussianBlur(layers[..., :3], (0, 0), portrait.softness)
    cover = cv2.GaussianBlur(cover, (0, 0), portrait.softness)
    grey = to_grey(colours)

    solid = on_face * (cover > 0.9)
    level = float((grey * solid).sum() / (solid.sum() + 1e-6)) + 1e-4
    floor = T["floor"] * level + portrait.noise
    gain = _unexplained_gain(portrait.grey + floor, grey + floor, solid)
    seen = (portrait.grey + floor) / gain
    drawn = (grey + floor) * cover + (portrait.behind + floor) / gain * (1 - cover)
    # Where the face is dark, noise is all there is; where it is bright, the model's error rules.
    local = portrait.blur(grey + floor, 10)
    doubt = np.sqrt((portrait.noise / gain) ** 2 + (T["rel"] * local) ** 2 + (0.015 * level) ** 2)
    return Likeness(
        portrait, view, relighting, colours, cover, uv, gain, seen, drawn, on_face / doubt**2
    )


def _unexplained_gain(seen: Array, drawn: Array, solid: Array) -> Array:
    """A median keeps a cast shadow's edge, yet is too broad to absorb an eye or a nostril."""
    ratio = resample(np.dstack([np.log(seen / drawn) * solid, solid]), SMALL)
    known = np.ascontiguousarray(ratio[..., 1])
    near = cv2.GaussianBlur(ratio, (0, 0), 2.5)
    filled = np.where(
        known > 0.5, ratio[..., 0] / np.maximum(known, 0.5), near[..., 0] / (near[..., 1] + 1e-4)
    )
    coded = cv2.convertScaleAbs(filled.clip(-2, 2), alpha=63, beta=128)
    smooth = cv2.medianBlur(coded, 2 * round(T["med"] * SMALL / SIDE_MM / 2 - 0.5) + 1)
    return np.exp(
        resample((cv2.GaussianBlur(np.float32(smooth), (3, 3), 0.7) - 128) / 63, len(seen))
    )


def band(likeness: Likeness, image: Array, finest_mm: float, broadest_mm: float) -> Array:
    """The detail between two scales, taken from trusted pixels alone."""
    trusted = np.float32(likeness.weights > 0) + 1e-4
    pair = cv2.merge([image * trusted, trusted])
    fine, broad = (likeness.portrait.blur(pair, each) for each in (finest_mm, broadest_mm))
    return fine[..., 0] / fine[..., 1] - broad[..., 0] / broad[..., 1]


def _align(face: Face, points: Array, likeness: Likeness) -> View:
    """Gauss-Newton steps on pose and expression, from the pictures' detail and the landmarks."""
    portrait, view = likeness.portrait, likeness.view
    finest = T["lo"] * (SMALL / portrait.size) ** 0.5
    seen, drawn = (
        band(likeness, each, finest, T["hp"]) for each in (likeness.seen, likeness.drawn)
    )
    stride = portrait.size // SMALL
    rows, columns = (
        stride * each for each in np.nonzero(likeness.weights[::stride, ::stride] > 1e-3)
    )
    if len(rows) < 50:
        return view
    texels = (likeness.uv[rows, columns] * MESH_SIZE).astype(np.intp).clip(0, MESH_SIZE - 1)
    texels = texels[:, 1] * MESH_SIZE + texels[:, 0]
    modes = template().expression
    surface = face.surface.moved(view.expression).reshape(-1, 3)[texels]
    flow = view.pose.jacobian(surface, modes.reshape(MESH_SIZE**2, -1, 3)[texels])
    pixels = np.float32(np.column_stack([columns, rows]))

    def with_slopes(image: Array) -> Array:
        return cv2.merge([image, *(cv2.Scharr(image, -1, x, 1 - x, scale=1 / 32) for x in (1, 0))])

    seen, drawn = with_slopes(seen), with_slopes(drawn)[rows, columns]
    root = np.sqrt(likeness.weights[rows, columns])
    hessian, gradient = landmark_equations(portrait.landmarks, points, view)
    hessian, gradient = hessian * T["lm"], gradient * T["lm"]
    step = np.zeros(len(gradient))
    for _ in range(3):
        moved = sample(
            seen, pixels + (flow.reshape(-1, len(step)) @ np.float32(step)).reshape(-1, 2)
        )
        system = _brightness_rows(moved, drawn, flow, root)
        products = T["ph"] * (system.T @ system)
        step += solve_step(
            hessian + products[:-1, :-1], gradient - hessian @ step + products[:-1, -1]
        )
    return view.stepped(step)


@kernel
def _brightness_rows(seen: Array, drawn: Array, flow: Array, root: Array) -> Array:
    """Robust rows of `slope . flow . step = drawn - seen`, in units of the typical error."""
    errors = (drawn[:, 0] - seen[:, 0]) * root
    typical = np.abs(errors).mean() * 1.25 + 1e-6
    system = np.empty((len(flow), flow.shape[2] + 1), np.float32)
    for i in range(len(flow)):
        trust = np.float32(1 / np.sqrt(typical**2 + errors[i] ** 2 / 4))
        across = (seen[i, 1] + drawn[i, 1]) / 2 * root[i] * trust
        down = (seen[i, 2] + drawn[i, 2]) / 2 * root[i] * trust
        for j in range(flow.shape[2]):
            system[i, j] = across * flow[i, 0, j] + down * flow[i, 1, j]
        system[i, -1] = errors[i] * trust
    return system
