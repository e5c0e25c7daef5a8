import numpy as np
import pyrtools
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data

from relit.matching.cwssim import coarsest_bands, cw_ssim
from relit.matching.gs import global_similarity

CAMERA = np.float32(data.camera()[::2, ::2] / 255)
OTHER = np.float32(data.moon()[::2, ::2] / 255)


def test_the_pyramid_is_that_of_pyrtools():
    pyramid = pyrtools.pyramids.SteerablePyramidFreq(CAMERA, height=3, order=9, is_complex=True)
    expected = np.stack([pyramid.pyr_coeffs[2, band] for band in range(10)])
    assert np.abs(coarsest_bands(CAMERA) - expected).max() < 1e-4 * np.abs(expected).max()


def test_cw_ssim_forgives_a_small_shift_but_not_another_picture():
    assert cw_ssim(CAMERA, CAMERA) == pytest.approx(1, abs=1e-5)
    assert cw_ssim(CAMERA, np.roll(CAMERA, 1, 1)) > 0.93
    assert cw_ssim(CAMERA, OTHER) < 0.45


def test_hidden_texels_carry_no_weight():
    spoiled, visible = CAMERA.copy(), np.ones_like(CAMERA)
    spoiled[:, 160:220], visible[:, 128:] = OTHER[:, 160:220], 0
    assert cw_ssim(CAMERA, spoiled, visible) > 0.99 > 0.9 > cw_ssim(CAMERA, spoiled)
    assert global_similarity(CAMERA, spoiled, visible) == global_similarity(CAMERA, CAMERA, visible)


@pytest.mark.parametrize("metric", [cw_ssim, global_similarity])
def test_nothing_visible_is_no_similarity(metric):
    assert metric(CAMERA, CAMERA, np.zeros_like(CAMERA)) == 0


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(0, 6.28), st.floats(0, 6.28), st.floats(0.05, 5))
def test_gs_of_two_ramps_is_the_cosine_between_them(first, second, contrast):
    y, x = np.mgrid[:20, :20] / 20
    ramps = [x * np.cos(angle) + y * np.sin(angle) for angle in (first, second)]
    found = global_similarity(ramps[0], contrast * ramps[1])
    assert found == pytest.approx(np.cos(first - second), abs=1e-3)


def test_a_flat_picture_has_no_direction():
    assert global_similarity(np.ones_like(CAMERA), np.ones_like(CAMERA)) == 0
