"""Fit pose, expression and identity to landmarks in photos."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from relit.arrays import Array
from relit.geometry.window import transform_points
from relit.shape.pose import POSE_PARAMETERS, USUAL_NEARNESS, Pose, nearest_rotation
from relit.shape.template import EXPRESSIONS, layout

VIEW_PARAMETERS = POSE_PARAMETERS + len(EXPRESSIONS)
_EXPRESSION_SPREAD = np.array([0.4, 0.1, 0.15, 0.2, 0.2, 0.2, 0.1, 0.2])
_NEARNESS_SPREAD = 1 / 1500
_KNOWN_FOCAL_SPREAD = 1e-6


@dataclass(frozen=True)
class Landmarks:
    """(N, 2) pixels in a layout of the template, each with a standard error, (N,) pixels.

    `focal` is the camera's focal length in pixels, where it is known.
    """

    layout: str
    points: Array
    sigma: Array
    focal: float | None = None

    def transformed(self, similarity: Array) -> Landmarks:
        zoom = float(np.hypot(*similarity[:, 0]))
        points = transform_points(similarity, self.points)
        return Landmarks(self.layout, points, self.sigma * zoom, self.focal and self.focal * zoom)

    def __add__(self, other: Landmarks) -> Landmarks:
        return replace(
            self,
            layout=f"{self.layout}+{other.layout}",
            points=np.concatenate([self.points, other.points]),
            sigma=np.concatenate([self.sigma, other.sigma]),
        )


@dataclass(frozen=True)
class View:
    """How a face appears in one photo: its pose, and its weights of `EXPRESSIONS`."""

    pose: Pose
    expression: Array = field(default_factory=lambda: np.zeros(len(EXPRESSIONS)))

    def stepped(self, step: Array) -> View:
        return View(self.pose.stepped(step), self.expression + step[POSE_PARAMETERS:])

    def transformed(self, similarity: Array) -> View:
        return View(self.pose.transformed(similarity), self.expression)

    def zoomed(self, zoom: float) -> View:
        """The same view in a picture that has been resized."""
        pose = self.pose
        centre = (pose.centre + 0.5) * zoom - 0.5
        return View(Pose(pose.rotation, pose.scale * zoom, centre, pose.nearness), self.expression)


def rough_view(landmarks: Landmarks, points: Array) -> View:
    """A start for the fit: the nearest camera to the best affine map from (N, 3) `points`."""
    weights = 1 / landmarks.sigma[:, None]
    design = np.column_stack([points, np.ones(len(points))])
    affine = np.linalg.lstsq(design * weights, landmarks.points * weights, rcond=None)[0].T
    scale = max(float(np.linalg.norm(affine[:, :3]) / np.sqrt(2)), 1e-6)
    rows = affine[:, :3] / scale
    rotation = nearest_rotation(np.vstack([rows, np.cross(*rows)]))
    return View(Pose(rotation, scale, affine[:, 3]))


def misfit(landmarks: Landmarks, points: Array, view: View) -> Array:
    """(N, 2) errors in standard errors, for (N, 3) `points` at rest seen in `view`."""
    moved = points + np.float32(view.expression) @ layout(landmarks.layout).expression
    return (landmarks.points - view.pose.project(moved)[:, :2]) / landmarks.sigma[:, None]


def landmark_equations(
    landmarks: Landmarks, points: Array, view: View, shape_modes: Array | None = None
) -> tuple[Array, Array]:
    """Robust Gauss-Newton normal equations for a step of `view`, with its priors.

    The weights of any (N, K, 3) `shape_modes` follow the view's parameters.
    """
    modes = layout(landmarks.layout).expression
    moved = points + np.float32(view.expression) @ modes
    if shape_modes is not None:
        modes = np.concatenate([modes, shape_modes], 1)
    errors = misfit(landmarks, points, view)
    trust = 1 / np.sqrt(1 + (errors**2).sum(1) / 9)
    jacobian = view.pose.jacobian(moved, modes) * (trust / landmarks.sigma)[:, None, None]
    jacobian = jacobian.reshape(errors.size, -1)
    hessian, gradient = jacobian.T @ jacobian, jacobian.T @ (errors * trust[:, None]).ravel()

    if landmarks.focal:
        nearness, spread = view.pose.scale / landmarks.focal, _KNOWN_FOCAL_SPREAD
    else:
        nearness, spread = USUAL_NEARNESS, _NEARNESS_SPREAD
    precision = np.append(spread, _EXPRESSION_SPREAD) ** -2.0
    held = np.arange(POSE_PARAMETERS - 1, VIEW_PARAMETERS)
    hessian[held, held] += precision
    gradient[held] -= precision * np.append(view.pose.nearness - nearness, view.expression)
    return hessian, gradient


def solve_step(hessian: Array, gradient: Array) -> Array:
    """Solve normal equations, damped just enough to keep degenerate landmarks finite."""
    return np.linalg.solve(hessian + np.diag(1e-6 * hessian.diagonal() + 1e-9), gradient)


def fit_view(
    landmarks: Landmarks, points: Array, start: View | None = None, *, steps: int = 4
) -> View:
    """Pose a known face, whose landmarks at rest are the (N, 3) `points`, as a photo shows it."""
    view = start or rough_view(landmarks, points)
    for _ in range(steps):
        view = view.stepped(solve_step(*landmark_equations(landmarks, points, view)))
    return view


def view_places(modes: int, views: int) -> Array:
    """(V, 15 + K): where each view's parameters, then the identity, lie in a joint step."""
    own = modes + np.arange(views * VIEW_PARAMETERS).reshape(views, -1)
    return np.hstack([own, np.tile(np.arange(modes), (views, 1))])


def joint_equations(
    photos: Sequence[Landmarks], views: Sequence[View], identity: Array
) -> tuple[Array, Array]:
    """Normal equations for a step of an identity and all its views."""
    count = len(identity)
    size = count + VIEW_PARAMETERS * len(views)
    hessian, gradient = np.zeros((size, size)), np.zeros(size)
    hessian[:count, :count], gradient[:count] = np.eye(count), -identity
    for marks, view, where in zip(photos, views, view_places(count, len(views)), strict=True):
        own = layout(marks.layout)
        view_hessian, view_gradient = landmark_equations(
            marks, own.of(identity), view, own.identity
        )
        hessian[np.ix_(where, where)] += view_hessian
        gradient[where] += view_gradient
    return hessian, gradient


def step_jointly(step: Array, views: Sequence[View], identity: Array) -> tuple[Array, list[View]]:
    steps = step[len(identity) :].reshape(len(views), -1)
    moved = [view.stepped(own) for view, own in zip(views, steps, strict=True)]
    return identity + step[: len(identity)], moved


def fit_identity(photos: Sequence[Landmarks], *, steps: int = 5) -> tuple[Array, list[View]]:
    """The template's identity weights, and each view, from one person's photos."""
    views = [fit_view(each, layout(each.layout).mean, steps=2) for each in photos]
    identity = np.zeros(layout(photos[0].layout).identity.shape[1])
    for _ in range(steps):
        step = solve_step(*joint_equations(photos, views, identity))
        identity, views = step_jointly(step, views, identity)
    return identity, views
