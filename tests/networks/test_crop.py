import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relit.geometry.window import Window, crop, inside_photo, transform_points
from relit.networks.embedding import ANCHORS, SIZE, aligned_window


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(12, 330), st.floats(-3.1, 3.1))
def test_each_pixel_of_a_crop_comes_from_where_the_window_says(side, angle):
    places = np.float32(np.mgrid[:601, :601].T / 600)
    window = Window(301.3, 288.8, side, angle)
    expected = transform_points(window.to_photo(32), np.mgrid[:32, :32].T)
    assert crop(places, window, 32) * 600 == pytest.approx(expected, abs=0.25)


def test_fine_stripes_do_not_alias():
    stripes = np.zeros((900, 900, 3), np.uint8)
    stripes[:, ::3] = 255
    assert crop(stripes, Window(450, 450, 700), 64).std() < 0.05


def test_outside_the_photo_is_black_and_marked():
    photo, window = np.full((40, 40, 3), 65535, np.uint16), Window(0, 19.5, 40)
    inside, cut = inside_photo(photo.shape, window, 40), crop(photo, window, 40)
    assert cut[inside > 0].min() > 0.45
    assert not cut[:, :18].any()
    assert not inside[:, :18].any()
    assert not crop(photo, Window(500, 500, 40), 8).any()


def test_the_aligned_window_puts_landmarks_on_the_anchors():
    truth, landmarks = Window(200, 130, 90, 0.4), np.zeros((68, 2))
    groups = (slice(36, 42), slice(42, 48), 30, 48, 54)
    for group, anchor in zip(groups, transform_points(truth.to_photo(SIZE), ANCHORS), strict=True):
        landmarks[group] = anchor
    assert aligned_window(landmarks).to_photo(SIZE) == pytest.approx(truth.to_photo(SIZE), abs=1e-3)
