import cv2
import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import fft, ndimage
from skimage import data as samples
from skimage import exposure, filters, restoration

from relit.errors import InputError
from relit.lighting import normalisers
from relit.lighting.normalisers import NORMALISERS, stretch

GREY = samples.camera()[60:253:2, 150:330:2]
UNIT = GREY / 255
RAISED = UNIT + 1 / 255
every_normaliser = pytest.mark.parametrize("name", NORMALISERS)


def gaussian(image, sigma):
    return ndimage.gaussian_filter(image, sigma, mode="nearest")


def test_dog_equals_scikit_image():
    expected = filters.difference_of_gaussians(GREY, 1, 2)
    np.testing.assert_allclose(NORMALISERS["dog"](GREY), expected, atol=1e-6)


def test_he_equals_opencv_and_scikit_image():
    equalised = NORMALISERS["he"](GREY)
    np.testing.assert_array_equal(np.rint(equalised * 255), cv2.equalizeHist(GREY))
    cumulative = exposure.equalize_hist(GREY)
    np.testing.assert_allclose(equalised, exposure.rescale_intensity(cumulative), atol=1e-6)


@pytest.mark.parametrize("ratio", [0.1, 1.0])
def test_wd_is_what_scikit_image_removes_as_noise(ratio):
    log = np.log(RAISED)
    sigma = np.abs(pywt.dwt2(log, "coif1")[1][2]).mean() / ratio
    light = restoration.denoise_wavelet(log, sigma=sigma, wavelet="coif1", wavelet_levels=2)
    texture = normalisers.wavelet_denoising(GREY, noise_ratio=ratio)
    np.testing.assert_allclose(texture, log - light, atol=1e-4)


def test_wa_flattens_the_approximation_and_scales_the_details():
    before = pywt.dwt2(UNIT[:96], "db1")
    approximation, details = pywt.dwt2(NORMALISERS["wa"](GREY[:96]), "db1")
    np.testing.assert_allclose(details, 1.5 * np.array(before[1]), atol=1e-5)
    np.testing.assert_allclose(np.quantile(approximation, [0.25, 0.75]), [0.5, 1.5], atol=0.03)


def test_dct_drops_the_start_of_the_zigzag():
    expected = fft.dctn(np.log(RAISED), norm="ortho")
    expected[[0, 0, 1, 2, 1], [0, 1, 0, 0, 1]] = 0
    spectrum = fft.dctn(normalisers.log_dct(GREY, coefficients=4), norm="ortho")
    np.testing.assert_allclose(spectrum, expected, atol=1e-4)


def test_retinex_follows_equations_2_5_and_2_6():
    scales = [np.log(RAISED / gaussian(RAISED, c / np.sqrt(2))) for c in (7, 15, 21)]
    np.testing.assert_allclose(NORMALISERS["ssr"](GREY), scales[1], atol=1e-4)
    np.testing.assert_allclose(NORMALISERS["msr"](GREY), np.mean(scales, axis=0), atol=1e-4)


def test_weberface_follows_equation_2_3():
    def contrast(window):
        return np.arctan(2 * np.sum(window[4] - window) / window[4])

    expected = ndimage.generic_filter(gaussian(RAISED, 1), contrast, 3, mode="nearest")
    np.testing.assert_allclose(NORMALISERS["web"](GREY), expected, atol=1e-4)


def test_tan_triggs_follows_the_paper():
    band = filters.difference_of_gaussians(UNIT**0.2, 1, 2)
    band /= np.mean(np.abs(band) ** 0.1) ** 10
    band /= np.mean(np.minimum(10, np.abs(band)) ** 0.1) ** 10
    np.testing.assert_allclose(
        NORMALISERS["tt"](GREY), 10 * np.tanh(band / 10), rtol=0.02, atol=0.01
    )


@pytest.mark.parametrize("degrees", [20, 110, 200, 340])
def test_gradientfaces_gives_the_direction_of_a_ramp(degrees):
    y, x = np.mgrid[-16:16, -16:16]
    turn = np.radians(degrees)
    direction = NORMALISERS["grf"](0.5 + 0.01 * (x * np.cos(turn) + y * np.sin(turn)))
    np.testing.assert_allclose(direction[5:-5, 5:-5], turn, atol=1e-3)


def test_self_quotient_averages_the_larger_part_of_each_window():
    image = np.random.default_rng(0).random((20, 24))
    bell = np.exp(-(np.mgrid[-2:3, -2:3] ** 2).sum(axis=0) / 2).ravel()

    def quotient(window):
        upper = window >= window.mean()
        part = upper if upper.sum() > 12 else ~upper
        return np.log(window[12] / np.average(window[part], weights=bell[part]))

    expected = ndimage.generic_filter(image + 1 / 255, quotient, 5)
    np.testing.assert_allclose(NORMALISERS["sqi"](image), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["sqi", "msq"])
def test_self_quotient_leaves_no_halo_at_a_step(name):
    step = np.tile(np.repeat([0.1, 0.8], 20), (30, 1))
    np.testing.assert_allclose(NORMALISERS[name](step), 0, atol=1e-5)


@every_normaliser
def test_a_dimmer_uneven_light_changes_little(name):
    dim = (0.2 + 0.8 * UNIT) * np.linspace(0.5, 0.65, GREY.shape[1])
    responses = [NORMALISERS[name](image).ravel() for image in (0.2 + 0.8 * UNIT, dim)]
    assert np.corrcoef(responses)[0, 1] > (0.7 if name == "grf" else 0.9)


@every_normaliser
def test_pixel_type_and_layout_do_not_matter(name):
    expected = NORMALISERS[name](GREY)
    for same in (GREY * np.uint16(257), UNIT, np.asfortranarray(GREY)):
        assert np.isclose(NORMALISERS[name](same), expected, atol=2e-3).mean() > 0.995


@every_normaliser
@given(grey=arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=21)))
def test_any_image_gives_finite_floats_of_its_shape(name, grey):
    response = NORMALISERS[name](grey)
    assert (response.shape, response.dtype) == (grey.shape, np.float32)
    assert np.isfinite(response).all()


@every_normaliser
@given(level=st.sampled_from([0, 1, 77, 255]))
def test_a_flat_image_stays_flat(name, level):
    assert (stretch(NORMALISERS[name](np.full((30, 41), level, np.uint8))) == 0.5).all()


def test_stretch_ignores_an_outlier():
    response = np.linspace(-3, 3, 10_000).reshape(100, 100)
    response[0, 0] = -1e6
    picture = stretch(response)
    assert (picture.min(), picture.max()) == (0, 1)
    assert picture.mean() == pytest.approx(0.5, abs=0.01)


@every_normaliser
@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.zeros((9, 9, 3), np.uint8), "Convert colour to grey"),
        (np.zeros((0, 9), np.uint8), "empty"),
        (np.zeros((9, 9), int), "uint8, uint16 or float"),
        (np.full((9, 9), 200.0), "from 0 to 1"),
        (np.full((9, 9), np.nan), "finite"),
    ],
)
def test_unusable_images_are_refused_with_the_cause(name, image, cause):
    with pytest.raises(InputError, match=cause):
        NORMALISERS[name](image)


def test_unusable_options_are_refused():
    with pytest.raises(InputError, match="odd"):
        normalisers.self_quotient(GREY, size=4)
    with pytest.raises(InputError, match="sigma"):
        normalisers.gradientfaces(GREY, sigma=0)
