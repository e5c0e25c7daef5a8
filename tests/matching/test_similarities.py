import numpy as np
import pyrtools
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data

from relit.errors import InputError
from relit.io.pixels import check_rgb
from relit.matching.cwssim import coarsest_bands, cw_ssim
from relit.matching.gs import global_similarity

CAMERA = np.float32(data.camera()[::2, ::2] / 255)
OTHER = np.float32(data.moon()[::2, ::2] / 255)


def bands_of_pyrtools(image):
    pyramid = pyrtools.pyramids.SteerablePyramidFreq(image, height=3, order=9, is_complex=True)
    return np.stack([pyramid.pyr_coeffs[2, band] for band in range(10)])


@pytest.mark.parametrize("shape", [(256, 256), (128, 200), (150, 98)])
def test_the_pyramid_and_the_similarity_are_those_of_pyrtools(shape):
    images = [each[: shape[0], : shape[1]] for each in (CAMERA, (CAMERA + OTHER) / 2)]
    first, second = map(bands_of_pyrtools, images)
    assert np.abs(coarsest_bands(images[0]) - first).max() < 1e-4 * np.abs(first).max()
    products, energies = (
        np.lib.stride_tricks.sliding_window_view(each, (3, 3), (1, 2)).sum((3, 4))
        for each in (first * second.conj(), np.abs(first) ** 2 + np.abs(second) ** 2)
    )
    expected = (2 * np.abs(products) / energies).mean()
    assert cw_ssim(*images, stability=0) == pytest.approx(expected, abs=1e-3)


@given(st.integers(12, 60), st.integers(12, 60))
def test_any_size_of_image_is_like_itself_where_it_is_visible(height, width):
    image = CAMERA[60 : 60 + height, 90 : 90 + width]
    assert cw_ssim(image, image, np.ones_like(image)) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("metric", [cw_ssim, global_similarity])
@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ("photo.jpg", "must be an array, not str"),
        (np.dstack([CAMERA] * 3), "grey image"),
        (CAMERA.astype(str), "grey image"),
        (CAMERA[:2], "at least"),
        (CAMERA[:100], "one size"),
        (CAMERA * np.nan, "NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_wrong_kind_of_input_is_named(metric, wrong, cause):
    with pytest.raises(InputError, match=cause):
        metric(CAMERA, wrong)
    with pytest.raises(InputError, match="must be an array"):
        metric(CAMERA, CAMERA, "mask.png")


@pytest.mark.parametrize("wrong", ["photo.jpg", CAMERA, np.zeros((9, 9, 3), int)])
def test_what_is_not_rgb_pixels_points_to_the_reader(wrong):
    check_rgb(np.dstack([CAMERA] * 3))
    with pytest.raises(InputError, match="read_photo"):
        check_rgb(wrong)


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
