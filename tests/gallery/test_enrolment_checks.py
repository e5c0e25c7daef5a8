"""What must not enrol, since strangers would match it; and what must."""

from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
import pytest

import relit
from relit.errors import InputError
from relit.gallery.enrolment import person_from_depth, person_from_photos, person_from_scan
from relit.gallery.entries import DuplicateFaceError
from relit.io.depth import read_depth
from relit.io.lists import read_enrolment_list
from relit.io.photo import encode_png, read_photo
from relit.io.scan import read_scan
from relit.matching.engine.person import Person
from relit.matching.engine.probe import acquire
from relit.shape.photofit import Shot, fit_photos


def painted(photo, *groups, colour):
    marks, photo = acquire(photo).found.landmarks.points, photo.copy()
    for group, growth in groups:
        outline = marks[group].mean(0) + (marks[group] - marks[group].mean(0)) * growth
        cv2.fillConvexPoly(photo, cv2.convexHull(outline.astype(np.int32)), colour)
    return photo


DEFECTS = {
    "streaked": (lambda x: cv2.blur(x, (35, 1)), "blurred"),
    "defocused": (lambda x: cv2.GaussianBlur(x, (0, 0), 8), "blurred"),
    "overexposed": (lambda x: cv2.convertScaleAbs(x, alpha=3.5), "overexposed"),
    "shadowed": (lambda x: np.uint8(x * np.where(np.arange(512) < 265, 0.1, 1)[:, None]), "shadow"),
    "veiled": (lambda x: x // 10 + 170, "faint"),
    "tiny": (lambda x: cv2.resize(x, None, fx=0.12, fy=0.12, interpolation=3), "too small"),
    "masked": (lambda x: painted(x, ([*range(2, 15), 29], 1), colour=(150, 190, 225)), "covered"),
    "dark glasses": (
        lambda x: painted(x, (np.s_[36:42], (2, 6)), (np.s_[42:48], (2, 6)), colour=(9, 9, 9)),
        "covered",
    ),
}


@pytest.fixture
def empty(tmp_path):
    return relit.Gallery(tmp_path / "new.db")


@pytest.mark.parametrize("name", DEFECTS)
def test_a_poor_photo_is_refused_by_its_name_and_defect(name, empty, portraits):
    spoil, defect = DEFECTS[name]
    poor = encode_png(spoil(read_photo(portraits["grace"]).pixels))
    good = portraits["grace"].read_bytes()
    for files in ([("poor.png", poor)], [("good.png", good), ("poor.png", poor)]):
        with pytest.raises(InputError, match=rf"poor\.png is .*{defect}"):
            empty.enroll_bytes("grace", files)
    assert not empty.path.exists()


def stored_unchecked(photo, gallery, name):
    """As a release without the checks would have stored it."""
    probe = acquire(photo, gallery.engine)
    person = Person.of(fit_photos([Shot.of(photo, probe.found)])[0], gallery.engine, [probe])
    gallery.add(name, replace(person, defect=None), allow_duplicate=True)


@pytest.mark.parametrize("name", ["streaked", "overexposed", "masked"])
def test_someone_stored_with_a_defect_stays_listed_and_never_matches(name, gallery, portraits):
    poor = DEFECTS[name][0](read_photo(portraits["grace"]).pixels)
    stored_unchecked(poor, gallery, "poor")
    result = gallery.verify("poor", poor)
    assert (result.decision, "enrolled anew" in result.reason) == ("no_match", True)
    assert "poor" not in [each.subject for each in gallery.identify(poor).candidates]
    assert "poor" in [entry.subject for entry in gallery.list()]


def test_a_profile_needs_a_photo_from_the_front(data, empty):
    one, other = (data / "london" / name for name in ("010", "083"))
    for photos in ([one], [one, other]):
        with pytest.raises(InputError, match="turned too far"):
            empty.enroll("x", *(each / "neutral_left_profile.jpg" for each in photos))
    empty.enroll("010", one / "neutral_left_profile.jpg", one / "neutral_front.jpg")
    assert not empty.verify("010", other / "neutral_left_profile.jpg")
    stored_unchecked(read_photo(one / "neutral_left_profile.jpg").pixels, empty, "side")
    assert "one side" in empty.verify("side", other / "neutral_left_profile.jpg").reason


def test_a_textured_scan_refuses_another_persons_photo(gallery, portraits, empty):
    scan = gallery.export("eileen")
    with pytest.raises(InputError, match="same person"):
        empty.enroll("x", scan, portraits["grace"])
    assert empty.enroll("x", scan, portraits["eileen"]).textured


def test_a_depth_image_refuses_a_photo_that_was_not_taken_with_it(data, empty):
    own, other = read_enrolment_list(data / "kinect" / "enroll.csv")[4:6]
    options = {"depth": own.depth, "camera": own.camera}
    with pytest.raises(InputError, match="line up"):
        empty.enroll("x", other.path, **options)
    assert empty.enroll("x", own.path, **options).textured


def test_a_face_takes_a_second_name_only_if_the_caller_insists(engine_with, gallery, portraits):
    engine_with("sface")
    mirrored = read_photo(portraits["grace"]).pixels[:, ::-1]
    with pytest.raises(DuplicateFaceError, match=r"'grace'.*--allow-duplicate"):
        gallery.enroll("twin", mirrored)
    gallery.enroll("grace", mirrored, replace=True)
    gallery.enroll("twin", portraits["grace"], allow_duplicate=True)
    found = gallery.identify(portraits["grace"], top=1)
    assert {found.subject, *found.also} == {"grace", "twin"}
    assert "several people match" in found.reason


def test_half_a_face_is_too_little_for_a_bare_shape(data, empty):
    empty.enroll("bare", data / "london/001/neutral_front.jpg", shape_only=True)
    for name in ("002", "004", "005"):
        half = read_photo(data / "london" / name / "neutral_front.jpg").pixels[:, :320]
        assert empty.verify("bare", half).decision == "not_acquired"


def test_a_depth_image_refuses_a_photo_whose_face_lies_beside_its_own(data, empty):
    row = read_enrolment_list(data / "kinect" / "enroll.csv")[4]
    moved = np.roll(read_photo(row.path).pixels, 6, axis=0)
    with pytest.raises(InputError, match="line up"):
        empty.enroll("x", moved, depth=row.depth, camera=row.camera)


def test_a_depth_image_is_as_smooth_with_another_cameras_photos_as_alone(data, engine):
    row = read_enrolment_list(data / "kinect" / "enroll.csv")[4]
    large = cv2.resize(read_photo(row.path).pixels, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    alone, textured = (
        person_from_depth(read_depth(row.depth), row.camera, engine, *photos)
        for photos in ([], [large, large[:, 2:]])
    )
    assert textured.textured and np.array_equal(textured.face.shape, alone.face.shape)


def test_good_bare_scans_refuse_most_strangers_single_photos(data, engine):
    people, refused = sorted(each for each in (data / "yale").iterdir() if each.is_dir())[:9], 0
    for own, other in pairwise(people):
        try:
            person_from_scan(read_scan(own / "shape.ply"), engine, [other / "front.png"])
        except InputError as error:
            refused += "photos from both sides" in error.message
    assert refused > len(people) / 2
    assert person_from_scan(read_scan(own / "shape.ply"), engine, [own / "front.png"]).textured


def test_a_bare_scan_refuses_three_photos_of_another_shape(data, engine):
    def photos(person, mood):
        sides = "front", "left_3quarter", "right_3quarter"
        return [data / "london" / person / f"{mood}_{side}.jpg" for side in sides]

    scan = person_from_photos(photos("042", "neutral"), engine).bare().face.to_scan()
    with pytest.raises(InputError, match="same person"):
        person_from_scan(scan, engine, photos("063", "neutral"))
    assert person_from_scan(scan, engine, photos("042", "smiling")).textured
