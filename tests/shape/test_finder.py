import cv2
import numpy as np
import pytest
from mitsuba_faces import trace
from skimage import data as samples

from relit.errors import NotAcquiredError
from relit.io.colour import to_integers, to_srgb
from relit.io.photo import read_photo
from relit.matching.engine.probe import acquire
from relit.shape.finder import find_faces
from relit.shape.pose import Pose
from relit.shape.template import layout, template


@pytest.fixture(scope="module")
def photo(portraits):
    return read_photo(portraits["grace"]).pixels


@pytest.fixture(scope="module")
def truth(photo):
    return acquire(photo).found


def millimetres_off(found, points):
    gaps = np.linalg.norm(found.landmarks.points - points, axis=1)[17:68]
    return gaps.mean() / found.view.pose.scale


@pytest.mark.parametrize(("yaw", "pitch"), [(0, 0), (45, -15), (-80, 0), (10, 30)])
def test_landmarks_land_on_a_ray_traced_face(yaw, pitch):
    pose = Pose.looking(128, yaw=yaw, pitch=pitch, side_mm=280)
    lights = [0.6 * pose.to_camera, [0.3, 0.3, 0.2]]
    traced = trace(template().mean, template().skin ** 2.2, pose, 128, lights)
    (found,) = find_faces(to_integers(to_srgb(traced)))
    assert millimetres_off(found, pose.project(layout("dense").mean)[:, :2]) < 4.5
    assert found.view.pose.to_camera @ pose.to_camera > np.cos(np.radians(12))


def test_a_face_is_found_in_the_dark(photo, truth):
    noise = np.random.default_rng(0).normal(0, 1.5, photo.shape)
    dark = np.uint8(np.clip(photo * 0.05 + noise + 0.5, 0, 255))
    assert millimetres_off(acquire(dark).found, truth.landmarks.points) < 2


def test_a_face_is_found_in_a_tight_crop(photo, truth):
    inner = truth.landmarks.points[17:68]
    (left, top), (right, bottom) = inner.min(0).astype(int) - 3, inner.max(0).astype(int) + 12
    found = acquire(photo[top:bottom, left:right]).found
    assert millimetres_off(found, truth.landmarks.points - [left, top]) < 3


@pytest.mark.parametrize("degrees", [30, 90, 180, -115])
def test_a_tilted_camera_gives_the_same_landmarks(degrees, photo, truth):
    turn = cv2.getRotationMatrix2D((truth.window.x, truth.window.y), degrees, 1)
    found = acquire(cv2.warpAffine(photo, turn, photo.shape[1::-1])).found
    assert millimetres_off(found, cv2.transform(truth.landmarks.points[None], turn)[0]) < 2


def test_a_small_face_is_found_in_24_megapixels(photo, truth, tmp_path):
    frame = cv2.resize(samples.rocket(), (6000, 4000))
    small = cv2.resize(photo, None, fx=0.4, fy=0.4, interpolation=cv2.INTER_AREA)
    frame[2900 : 2900 + small.shape[0], 4300 : 4300 + small.shape[1]] = small
    cv2.imwrite(str(tmp_path / "large.jpg"), frame[..., ::-1])
    found = acquire(tmp_path / "large.jpg").found
    assert millimetres_off(found, truth.landmarks.points * 0.4 + [4300, 2900]) < 2.5


@pytest.mark.parametrize("level", [0, 255])
def test_a_blank_photo_has_no_face(level):
    with pytest.raises(NotAcquiredError, match="no face"):
        acquire(np.full((240, 320, 3), level, np.uint8))


@pytest.mark.parametrize("zoom", [1, 0.6])
def test_of_two_faces_the_caller_must_pick_one(zoom, photo, truth):
    other = cv2.resize(photo, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    both = np.hstack([photo, np.pad(other, [(0, len(photo) - len(other)), (0, 0), (0, 0)])])
    with pytest.raises(NotAcquiredError, match="2 faces"):
        acquire(both)
    assert millimetres_off(acquire(both, face=0).found, truth.landmarks.points) < 3
    assert acquire(both, face=1).found.window.x > photo.shape[1]


def test_given_landmarks_pick_the_face_but_cannot_invent_one(photo, truth):
    points = truth.landmarks.points[:68]
    assert acquire(np.hstack([photo, photo]), landmarks=points).found.window.x < photo.shape[1]
    with pytest.raises(NotAcquiredError):
        acquire(np.zeros_like(photo), landmarks=points)
