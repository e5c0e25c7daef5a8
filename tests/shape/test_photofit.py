"""Shape and texture from photos, on synthetic heads whose truth is known."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from relit.shape.face import Face
from relit.shape.grid import grid_normals, resample
from relit.shape.landmarks import Landmarks, View, fit_identity
from relit.shape.photofit import Shot, fit_photos, paint
from relit.shape.picture import render
from relit.shape.pose import Pose
from relit.shape.range import placed, placement
from relit.shape.template import face_mask, layout, template

SIDE = 400
THREE_VIEWS = (0, 40, -40)
MIDDLE = np.s_[25:105, 36:92]


def noise(random, shape, blur):
    values = cv2.GaussianBlur(random.normal(size=shape).astype("f"), (0, 0), blur)
    return values / values.std()


def head(seed, tone=1.0):
    """Freckled, and with a bump on the nose that no identity mode has."""
    random = np.random.default_rng(seed)
    shape = template().shape(random.normal(size=80))
    bridge = layout("multipie").mean[28]
    shape[..., 2] += 2 * np.exp(-((template().mean - bridge) ** 2).sum(2) / 50)
    skin = template().skin * tone * (1 + 0.04 * noise(random, (256, 256), 0.9)[..., None])
    return replace(Face.average(), shape=shape, texture=skin)


def shot(face, yaw, *, smile=0.0, backdrop=None, seed=0):
    """Lit from the camera. The landmarks lean halfway to the mean face, as a network's do."""
    random = np.random.default_rng([seed, yaw + 180])
    view = View(Pose.looking(SIDE, yaw=yaw, side_mm=260), np.eye(8)[0] * smile)
    if backdrop is None:
        backdrop = np.clip(0.45 + 0.2 * noise(random, (SIDE, SIDE, 3), 4), 0, 1)
    light = 0.6 + 0.4 * resample(grid_normals(face.shape), 256) @ view.pose.to_camera
    lit = np.float32(face.texture * light[..., None])
    pixels = render(face, view, (SIDE, SIDE), texture=lit, backdrop=backdrop)
    dense = layout("dense")
    marks = (face.landmarks("dense") + dense.mean) / 2 + view.expression @ dense.expression
    points = view.pose.project(marks)[:, :2] + random.normal(0, 1, (len(marks), 2))
    return Shot(pixels, Landmarks("dense", points, np.full(len(points), 4.0)))


def error_mm(shape, truth):
    fitted, true = (
        placed(each, placement(replace(truth, shape=each).landmarks("dense")))
        for each in (shape, truth.shape)
    )
    return np.sqrt((((fitted - true) * grid_normals(true)).sum(2)[MIDDLE] ** 2).mean())


def by_landmarks(shots):
    return template().shape(fit_identity([each.landmarks for each in shots])[0])


@pytest.mark.parametrize("seed", [0, 1])
def test_three_photos_in_clutter_halve_the_error_of_landmarks(seed):
    truth = head(seed)
    shots = [shot(truth, yaw) for yaw in THREE_VIEWS]
    face, views = fit_photos(shots)
    assert error_mm(face.shape, truth) < 0.5 * error_mm(by_landmarks(shots), truth)
    yaws = [-np.degrees(np.arcsin(view.pose.to_camera[0])) for view in views]
    assert np.allclose(yaws, THREE_VIEWS, atol=2.5)


def test_a_smile_and_a_skin_coloured_wall_do_no_harm():
    truth = head(2)
    wall = 0.7 * truth.texture[150, 80]
    shots = [shot(truth, y, smile=0.8 * (y > 0), backdrop=wall) for y in THREE_VIEWS]
    assert error_mm(fit_photos(shots)[0].shape, truth) < error_mm(by_landmarks(shots), truth)


def test_blank_photos_leave_a_face_as_its_landmarks_have_it():
    shots = [shot(head(3), yaw) for yaw in THREE_VIEWS]
    blank = [replace(each, pixels=np.full_like(each.pixels, 0.5)) for each in shots]
    alone = replace(Face.average(), shape=by_landmarks(shots))
    assert error_mm(fit_photos(blank)[0].shape, alone) < 0.4


def test_a_known_face_is_kept_by_a_frontal_photo_and_improved_by_turned_ones():
    truth = head(4)
    front, *turned = (shot(truth, yaw) for yaw in THREE_VIEWS)
    first = fit_photos([front])[0]
    better = fit_photos([front, *turned], first)[0]
    assert error_mm(better.shape, truth) < 0.7 * error_mm(first.shape, truth)
    assert np.array_equal(fit_photos([front], better)[0].shape, better.shape)


def test_a_white_wall_stays_off_a_dark_face_that_is_narrower_than_its_fit():
    truth = head(5, tone=0.35)
    narrow = replace(truth, shape=truth.shape * np.float32([0.85, 1, 1]))
    photo = replace(shot(truth, 0), pixels=shot(narrow, 0, backdrop=1.0).pixels)
    assert paint(truth, [photo])[0].texture.max() < truth.texture.max() + 0.05


def test_a_misplaced_view_is_aligned_before_it_is_blended():
    truth = head(6)
    front, side = shot(truth, 0), shot(truth, 30)
    slipped = replace(side, pixels=np.roll(side.pixels, 4, axis=0))
    on_face = face_mask(256)[60:200, 60:120] > 0

    def detail(shots):
        grey = paint(truth, shots)[0].texture.mean(2)
        return (grey - cv2.GaussianBlur(grey, (0, 0), 2))[60:200, 60:120][on_face]

    assert np.corrcoef(detail([front, side]), detail([front, slipped]))[0, 1] > 0.9


def test_every_photo_of_a_clip_gets_its_view():
    truth = head(7)
    yaws = range(-45, 46, 9)
    _, views = fit_photos([shot(truth, yaw) for yaw in yaws])
    found = [-np.degrees(np.arcsin(view.pose.to_camera[0])) for view in views]
    assert np.allclose(found, yaws, atol=3)
