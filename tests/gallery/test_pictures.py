import cv2
import numpy as np
import pytest

from relit.errors import InputError
from relit.shape.face import Face
from relit.shape.surface import SoftlyShadowed
from relit.shape.template import face_mask
from relit.workflows.demo import side_lit


def halves(picture):
    """The mean grey of the face's left and right, and of its top and bottom."""
    face = picture[130:380, 150:362].mean(2)
    return face[:, :106].mean(), face[:, 106:].mean(), face[:125].mean(), face[125:].mean()


def test_a_lamp_lights_the_side_that_it_stands_on_however_the_face_is_turned(gallery):
    name = gallery.list()[0].subject
    for yaw in (0, 20):
        left, right = (halves(gallery.render(name, yaw=yaw, light=x)) for x in ("Left", (65, 15)))
        assert left[0] > right[0] + 15
        assert right[1] > left[1] + 15
    assert (gallery.render(name, light="-65, 15") == gallery.render(name, light="left")).all()


@pytest.mark.parametrize(
    "options", [{"light": "sunny"}, {"light": "1,2,3"}, {"light": "nan"}, {"yaw": np.nan}]
)
def test_a_bad_angle_names_its_option(gallery, options):
    with pytest.raises(InputError, match=f"--{next(iter(options))}"):
        gallery.render(gallery.list()[0].subject, **options)


def test_render_writes_a_picture_for_its_owner_alone(cli, gallery, tmp_path):
    out = tmp_path / "face.png"
    cli("render", gallery.path, gallery.list()[0].subject, "-o", out, "--yaw", "-30")
    assert cv2.imread(str(out)).shape == (512, 512, 3)
    assert out.stat().st_mode & 0o077 == 0


def test_a_pictures_shadow_lies_where_the_fits_does_and_has_no_steps():
    face, lamp = Face.average(), np.array([0.9, 0.1, 0.4])
    rough, soft = (x.reached_by(lamp, 256) for x in (face.surface, SoftlyShadowed(face.shape)))
    assert np.abs(rough - soft).mean() < 0.05
    steps, bends = (np.abs(cv2.Laplacian(x, -1) * face_mask(256)).max() for x in (rough, soft))
    assert bends < 0.5 * steps


def test_a_colour_face_under_a_grey_photo_is_grey(gallery):
    name = gallery.list()[0].subject
    grey = cv2.cvtColor(side_lit(gallery.person(name).face), cv2.COLOR_RGB2GRAY)
    assert np.ptp(gallery.relight(name, grey), axis=2).max() <= 1


def test_a_dark_photo_is_explained_in_pictures_that_can_be_seen(gallery):
    name = gallery.list()[0].subject
    explanation = gallery.explain(name, side_lit(gallery.person(name).face) // 8)
    photo, relit = (np.median(x[90:190, 90:170]) for x in (explanation.photo, explanation.relit))
    assert photo > 70
    assert relit == pytest.approx(photo, rel=0.2)
    verdict = explanation.picture()[:28].reshape(-1, 3)
    assert (verdict[:, 1] > verdict[:, 0]).any() == bool(explanation)
