"""`enroll --add`."""

from contextlib import suppress

import cv2
import numpy as np
import pytest
from stored import all_bytes

import relit
from relit.errors import InputError
from relit.gallery.entries import UnknownSubjectError
from relit.gallery.improvement import Addition
from relit.io.colour import to_integers
from relit.io.photo import read_photo
from relit.matching.engine.person import Person
from relit.shape.face import Face
from relit.shape.landmarks import View
from relit.shape.picture import render
from relit.shape.pose import Pose

VIEWS = ("front", "left_3quarter", "right_3quarter")


def drawn(face, yaw=0):
    return to_integers(render(face, View(Pose.looking(256, yaw=yaw, side_mm=300)), (256, 256)))


def london(data, subject, view="front", look="neutral"):
    return data / "london" / subject / f"{look}_{view}.jpg"


@pytest.fixture
def gallery(gallery, engine_with):
    return relit.Gallery(gallery.path, engine=engine_with("intel", "sface"))


def test_steps_come_close_to_all_at_once(gallery, data):
    photos = [london(data, "002", view) for view in VIEWS]
    entry = gallery.enroll("steps", photos[0], consent="form 1", expires="2999-01-01")
    probes = [london(data, "002", f"{side}_profile", "smiling") for side in ("left", "right")]
    alone = np.mean([gallery.verify("steps", each).score for each in probes])
    for photo in photos[1:]:
        assert gallery.enroll("steps", photo, add=True) == entry
    gallery.enroll("once", *photos, allow_duplicate=True)
    steps, once = (np.mean([gallery.verify(x, p).score for p in probes]) for x in ("steps", "once"))
    assert steps > alone + 0.7 * (once - alone) > alone
    stepped, whole = gallery.person("steps"), gallery.person("once")
    for model, vectors in whole.embeddings.items():
        assert stepped.embeddings[model].overall == pytest.approx(vectors.overall, abs=1e-6)
    assert stepped.face.weights().sum() > 0.97 * whole.face.weights().sum()


def test_a_refused_addition_changes_nothing(cli, gallery, portraits, people):
    gallery.person("grace"), gallery.identify(portraits["grace"]), gallery.close()
    before = gallery.path.read_bytes()
    run = cli("enroll", gallery.path, "grace", portraits["grace"], portraits["eileen"], "--add")
    assert (run.status, "eileen.png does not seem to show 'grace'" in run.err) == (2, True)
    blurred = cv2.GaussianBlur(read_photo(portraits["grace"]).pixels, (0, 0), 6)
    for files, options, message in (
        ([blurred], {}, "blurred"),
        ([np.zeros((99, 99, 3), np.uint8)], {}, "no face"),
        ([people["eileen"].face.to_scan()], {}, "does not seem"),
        ([people["grace"].bare().face.to_scan()], {}, "with a photo"),
        ([], {}, "photos"),
        ([portraits["grace"]], {"replace": True}, "not both"),
        ([portraits["grace"]], {"shape_only": True}, "belongs to a scan"),
    ):
        with pytest.raises(InputError, match=message):
            gallery.enroll("grace", *files, add=True, **options)
    with pytest.raises(UnknownSubjectError):
        gallery.enroll("nobody", portraits["grace"], add=True)
    assert gallery.path.read_bytes() == before


def test_nothing_is_added_to_a_bare_shape(gallery, people, portraits):
    gallery.add("bare", people["grace"].bare())
    with pytest.raises(InputError, match="--replace"):
        gallery.enroll("bare", portraits["grace"], add=True)


def test_small_steps_do_not_lead_to_another_person(gallery, people, portraits):
    gallery.remove("eileen")
    own, other, added = people["grace"].face, people["eileen"].face, []
    for share in np.linspace(0.1, 1, 10, dtype=np.float32):
        parts = (
            getattr(own, x) * (1 - share) + getattr(other, x) * share for x in ("shape", "texture")
        )
        with suppress(InputError):
            gallery.enroll("grace", drawn(Face(*parts, own.visibility)), add=True)
            added.append(share)
    assert 0.2 < max(added) < 0.75
    assert gallery.verify("grace", portraits["grace"])
    assert not gallery.verify("grace", portraits["eileen"])


def test_a_photo_that_is_more_like_a_look_alike_is_refused(gallery, data):
    gallery.enroll("one twin", london(data, "001", "left_3quarter"))
    gallery.enroll("the other", london(data, "001", look="smiling"), allow_duplicate=True)
    photo = london(data, "001", look="smiling")
    with pytest.raises(InputError, match="more like 'the other'"):
        gallery.enroll("one twin", photo, add=True)
    gallery.enroll("one twin", photo, add=True, allow_duplicate=True)


def test_a_scan_gives_the_shape_and_photos_then_leave_it(gallery, data, engine):
    scan, photo = (data / "yale" / "yaleB01" / x for x in ("scan.glb", "front.png"))
    gallery.enroll("both", photo)
    gallery.enroll("both", scan, add=True)
    gallery.enroll("scan", scan, allow_duplicate=True)
    measured = gallery.person("scan").face.shape
    gallery.enroll("scan", photo, add=True, allow_duplicate=True)
    for name in ("both", "scan"):
        assert np.array_equal(gallery.person(name).face.shape, measured)
        assert gallery.export(name).size == "measured"
        assert gallery.verify(name, scan.with_name("A+035E+15.png"))


def test_two_additions_at_once_both_count_and_erasure_takes_all(gallery, people, tmp_path):
    other, check, waited = (
        relit.Gallery(gallery.path, engine=gallery.engine),
        Addition.check_shows,
        [],
    )
    gallery.remove("eileen")
    photos = [drawn(people["grace"].face, yaw) for yaw in (20, -20)]

    def check_and_be_overtaken(*arguments):
        if not waited:
            waited.append(True)
            other.enroll("grace", photos[1], add=True)
        check(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Addition, "check_shows", check_and_be_overtaken)
        gallery.enroll("grace", photos[0], add=True)
    person = Person.from_bytes(record := gallery.store.record(gallery.store.card("grace")))
    assert (len(person.sides), person.first.digest) == (3, people["grace"].digest)
    assert [x.action for x in gallery.log.read(subject="grace")] == ["enroll", "add", "add"]
    pieces = [record[at : at + 16] for at in range(2000, len(record) - 9000, 997)]
    assert np.mean([each in all_bytes(tmp_path) for each in pieces]) > 0.9
    gallery.remove("grace")
    assert not any(each in all_bytes(tmp_path) for each in pieces)
