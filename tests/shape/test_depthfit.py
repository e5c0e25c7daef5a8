from dataclasses import replace

import cv2
import numpy as np
import pytest
from rooms import in_room

from relit.errors import InputError
from relit.io.colour import to_integers
from relit.io.depth import Camera, read_depth
from relit.io.photo import read_photo
from relit.shape.depthfit import fit_depth
from relit.shape.landmarks import View
from relit.shape.picture import render
from relit.shape.pose import Pose

POSE = replace(Pose.looking(140, side_mm=280), nearness=1 / 800)
CAMERA = Camera(400, 400, 69.5, 69.5)
ROOMS = {
    "a far wall": {},
    "a near wall, a body and a desk": {"wall": 150, "furnished": True, "size": (480, 640)},
    "off to one side": {"furnished": True, "size": (720, 1280), "place": (0.4, 0.45)},
}


@pytest.fixture(scope="module")
def head(people):
    """Depth in steps of 4 mm, the photo, and where the landmarks lie before the camera."""
    face = people["grace"].face
    raster = face.surface.draw(View(POSE), (140, 140), 128)
    depth = np.float32(np.where(raster.covered, np.round((raster.depth + 800) / 4) * 4, 0))
    marks = face.landmarks("multipie")[17:] @ POSE.rotation.T + (0, 0, 800)
    return depth, to_integers(render(face, View(POSE), (140, 140))), marks


def landmarks(fit):
    return fit.in_scan(fit.face.landmarks("multipie")[17:])


@pytest.mark.parametrize("room", ROOMS)
@pytest.mark.parametrize(("has_photo", "most_mm"), [(True, 3), (False, 6)])
def test_the_head_is_found_in_its_room(head, room, has_photo, most_mm):
    depth, photo, camera = in_room(*head[:2], CAMERA, **ROOMS[room])
    fit = fit_depth(depth, camera, read_photo(photo) if has_photo else None)
    assert np.linalg.norm(landmarks(fit) - head[2], axis=1).mean() < most_mm
    assert fit.size == "measured"


def test_a_real_head_fits_alike_with_and_without_its_room(data):
    folder, camera = data / "kinect/0KPRV4MC31", Camera(365, 365, 59, 74)
    depth, photo = read_depth(folder / "front0_depth.png"), read_photo(folder / "front0.png")
    room, picture, wide = in_room(depth, photo.pixels, camera, wall=200, furnished=True)
    fits = fit_depth(depth, camera, photo), fit_depth(room, wide, read_photo(picture))
    assert np.linalg.norm(landmarks(fits[0]) - landmarks(fits[1]), axis=1).mean() < 1


def test_terraces_many_pixels_wide_are_smoothed_too(data):
    depth = read_depth(data / "kinect/07RI3W42UF/front0_depth.png")
    fine = fit_depth(depth.repeat(4, 0).repeat(4, 1), Camera(1460, 1460, 237.5, 297.5))
    coarse = fit_depth(depth, Camera(365, 365, 59, 74))
    assert np.linalg.norm(landmarks(fine) - landmarks(coarse), axis=1).mean() < 6


@pytest.mark.parametrize("factor", [4, 1.8, 0.5])
@pytest.mark.parametrize("has_photo", [True, False])
def test_a_wrong_focal_length_is_named(head, factor, has_photo):
    camera = replace(CAMERA, fx=400 * factor, fy=400 * factor)
    advice = r"--camera \(a focal length near (3[6-9]|4[0-3])\d " if has_photo else "--camera"
    with pytest.raises(InputError, match=advice):
        fit_depth(head[0], camera, read_photo(head[1]) if has_photo else None)


def test_two_people_side_by_side_are_refused_but_a_bystander_is_not(head):
    alone = np.pad(head[0], ((0, 0), (0, 140)))
    with pytest.raises(InputError, match="more than one face"):
        fit_depth(np.hstack([head[0], head[0]]), replace(CAMERA, cx=139.5))
    far = cv2.resize(head[0], (70, 70), interpolation=cv2.INTER_NEAREST)
    alone[30:100, 170:240] = np.where(far > 0, far + 800, 0)
    assert np.linalg.norm(landmarks(fit_depth(alone, CAMERA)) - head[2], axis=1).mean() < 6


def test_an_empty_room_is_refused(head):
    dot = np.pad([[800.0]], ((0, 139), (0, 139)))
    depth, _, camera = in_room(dot, head[1], CAMERA, furnished=True)
    with pytest.raises(InputError, match="no face found in room"):
        fit_depth(depth, camera, name="room")
