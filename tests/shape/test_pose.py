import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relit.geometry.window import Window, transform_points
from relit.shape.landmarks import Landmarks, View, fit_identity, fit_view
from relit.shape.pose import POSE_PARAMETERS, Pose, rotation_from
from relit.shape.template import layout

seeded = settings(max_examples=25, deadline=None, derandomize=True)


def random_pose(random):
    pose = Pose.looking(400, yaw=random.uniform(-90, 90), pitch=random.uniform(-45, 45))
    rolled = rotation_from([0, 0, random.uniform(-3, 3)]) @ pose.rotation
    return Pose(rolled, random.uniform(0.5, 4), random.uniform(0, 900, 2), 1 / 700)


def degrees_between(first, second):
    return np.degrees(np.linalg.norm(cv2.Rodrigues(first.rotation @ second.rotation.T)[0]))


def test_projection_is_opencvs_pinhole_camera():
    pose, points = random_pose(np.random.default_rng(0)), layout("dense").mean
    focal, (x, y) = pose.scale / pose.nearness, pose.centre
    camera = np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]])
    turn, shift = cv2.Rodrigues(pose.rotation)[0], np.array([0, 0, 1 / pose.nearness])
    expected = cv2.projectPoints(points.astype(float), turn, shift, camera, None)[0][:, 0]
    assert pose.project(points)[:, :2] == pytest.approx(expected, abs=1e-3)


def test_the_jacobian_is_the_projections_slope():
    pose, dense = random_pose(np.random.default_rng(1)), layout("dense")
    jacobian = pose.jacobian(dense.mean, dense.expression)
    for index, size in enumerate([1e-2] * 6 + [1e-4]):
        step = np.eye(POSE_PARAMETERS)[index] * size
        change = pose.stepped(step).project(dense.mean) - pose.stepped(-step).project(dense.mean)
        assert change[:, :2] / 2 == pytest.approx(jacobian[..., index] * size, abs=2e-3)


@seeded
@given(st.integers(0, 2**32))
def test_a_pose_follows_its_picture_into_any_window(seed):
    random, points = np.random.default_rng(seed), layout("dense").mean
    pose, to_crop = random_pose(random), Window(*random.uniform(50, 300, 4)).to_crop(64)
    expected = transform_points(to_crop, pose.project(points)[:, :2])
    assert pose.transformed(to_crop).project(points)[:, :2] == pytest.approx(expected, abs=1e-2)


@seeded
@given(st.integers(0, 2**32))
def test_landmarks_give_back_the_pose_and_smile_despite_outliers(seed):
    random, dense = np.random.default_rng(seed), layout("dense")
    pose, smile = random_pose(random), np.eye(8)[0] * 0.6
    points = pose.project(dense.mean + smile @ dense.expression)[:, :2].astype(float)
    points[::20] += 15 * pose.scale
    marks = Landmarks("dense", points, np.full(len(points), 0.3 * pose.scale))
    view = fit_view(marks, dense.mean, steps=8)
    assert degrees_between(view.pose, pose) < 0.5
    assert view.pose.scale == pytest.approx(pose.scale, rel=0.01)
    assert view.expression[0] == pytest.approx(0.6, abs=0.1)


def test_the_papers_seven_landmarks_and_a_focal_length_give_the_pose():
    pose, points = Pose.looking(500, yaw=35, pitch=-10), layout("paper").mean
    seen = pose.project(points)[:, :2]
    marks = Landmarks("paper", seen, np.full(7, 0.05), focal=pose.scale / pose.nearness)
    assert degrees_between(fit_view(marks, points, steps=8).pose, pose) < 0.5


def test_three_views_give_back_the_shape():
    dense = layout("dense")
    truth = dense.of(np.random.default_rng(2).normal(size=dense.identity.shape[1]))
    views = [View(Pose.looking(400, yaw=yaw)) for yaw in (-45, 0, 45)]
    sigma = np.full(len(truth), 0.5)
    photos = [Landmarks("dense", view.pose.project(truth)[:, :2], sigma) for view in views]
    identity, fitted = fit_identity(photos)
    side = Pose.looking(400, yaw=90)
    fitted_marks = Landmarks("dense", side.project(truth)[:, :2], sigma)

    def profile_error(points):
        posed = fit_view(fitted_marks, points).pose.project(points)[:, :2]
        return np.linalg.norm(posed - fitted_marks.points, axis=1).mean()

    assert profile_error(dense.of(identity)) < 0.25 * profile_error(dense.mean)
    assert degrees_between(fitted[0].pose, views[0].pose) < 3
