import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shadowed import error, face_of, portrait, with_bar

from relit.geometry.window import Window
from relit.io.colour import to_integers
from relit.lighting.deshadow import remove_shadows, shadow_gain
from relit.networks import shadows
from relit.shape.finder import find_faces


@pytest.fixture(scope="module")
def faces():
    (face,) = find_faces(portrait())
    return [face]


@pytest.mark.parametrize("softness", [0.5, 3])
@pytest.mark.parametrize("tone", [1, 0.5])
def test_most_of_a_known_shadow_goes(faces, softness, tone):
    truth = to_integers(portrait() / 255 * tone)
    photo = with_bar(truth, softness=softness)
    assert error(remove_shadows(photo, faces)[0], truth) < error(photo, truth) / 4


@pytest.mark.parametrize("tone", [1, 0.5])
def test_a_face_with_no_shadow_is_left_alone(faces, tone):
    photo = to_integers(portrait() / 255 * tone)
    assert error(remove_shadows(photo, faces)[0], photo) < 10**-3.5


def test_the_chromaticity_method_works_on_a_whole_photo(faces):
    photo = with_bar(portrait(), left=np.float32([0.25, 0.3, 0.4]))
    result, _ = remove_shadows(photo, faces, "chromaticity")
    assert error(result, portrait()) < error(photo, portrait())
    assert np.array_equal(result[200:], photo[200:])


def test_light_is_only_added_and_only_near_the_face(faces):
    photo = with_bar(portrait())
    result, (stages,) = remove_shadows(photo, faces)
    assert np.array_equal(photo, with_bar(portrait()))
    assert (result >= photo).all()
    y, x = np.nonzero((result != photo).any(2))
    assert np.hypot(x - stages.window.x, y - stages.window.y).max() < 0.6 * stages.window.side
    assert (stages.gain[[0, -1]] == 1).all()
    assert (stages.gain[:, [0, -1]] == 1).all()


def test_fine_marks_inside_a_shadow_keep_their_contrast(faces):
    large = cv2.resize(with_bar(portrait()), None, fx=6, fy=6, interpolation=cv2.INTER_CUBIC)
    marked = large.copy()
    marked[::4, ::4] = marked[::4, ::4] * 0.7
    window = faces[0].window
    window = Window(6 * window.x, 6 * window.y, 6 * window.side, window.angle)
    gain, unmarked = (shadow_gain(each, window).gain for each in (marked, large))
    assert gain.max() > 2
    assert np.quantile(np.abs(cv2.Laplacian(np.log(gain / unmarked), -1)), 0.99) < 0.01


def test_a_hard_edge_is_enlarged_sharply_and_without_a_halo(monkeypatch):
    def exact(coarse):
        return np.float32(2.4 * np.log((0.8 + 0.055) / (coarse + 0.055)))

    monkeypatch.setattr(shadows, "shadow_log_gain", exact)
    photo = np.full((700, 700, 3), 0.8, np.float32)
    photo[:, 347:] = 0.4
    stages = shadow_gain(photo, Window(349.5, 349.5, 512 / shadows.REACH))
    found, truth = np.log(stages.gain)[256, 200:312], exact(stages.before)[256, 200:312]
    size = shadows.input_size()
    coarse = cv2.resize(stages.before, (size, size), interpolation=cv2.INTER_AREA)
    plain = cv2.resize(exact(coarse), (512, 512))[256, 200:312]
    assert np.square(found - truth).sum() < 0.7 * np.square(plain - truth).sum()
    assert 0 <= found.min() <= found.max() <= truth.max() + 1e-4


@given(
    level=st.sampled_from([0, 255]),
    box=st.tuples(*[st.integers(0, 255)] * 4),
    window=st.builds(
        Window, st.floats(-200, 450), st.floats(-200, 450), st.floats(4, 900), st.floats(-4, 4)
    ),
)
def test_any_window_on_black_or_clipped_pixels_gives_a_bounded_gain(level, box, window):
    photo = cv2.rectangle(with_bar(portrait()), box[:2], box[2:], (level,) * 3, cv2.FILLED)
    gain = shadow_gain(photo, window).gain
    assert 1 <= gain.min() <= gain.max() <= 32.01


def test_a_mirrored_photo_gets_the_mirrored_gain():
    crop = np.float32(with_bar(portrait())[30:222, 32:224] / 255)
    mirrored = shadows.shadow_log_gain(crop[:, ::-1].copy())
    np.testing.assert_allclose(shadows.shadow_log_gain(crop), mirrored[:, ::-1], atol=1e-3)


def test_a_face_listed_twice_is_not_lifted_twice(faces):
    photo = with_bar(portrait())
    once, twice = (remove_shadows(photo, each)[0] for each in (faces, faces * 2))
    assert (
        face_of(twice).mean() - face_of(once).mean() < (face_of(once) - face_of(photo)).mean() / 3
    )
