import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage, stats
from skimage.metrics import peak_signal_noise_ratio

from relit.errors import InputError
from relit.io.colour import to_integers, to_linear, to_srgb, to_unit_range
from relit.lighting.chromaticity import (
    AS_PUBLISHED,
    apply_gain,
    deshadow_by_chromaticity,
    entropy_curve,
    find_highlights,
    guided_filter,
    invariant_image,
    log_chromaticity,
    log_light,
    recover_gain,
    solve_poisson,
)

Y, X = np.indices((180, 180))
WHOLE = np.ones((180, 180), bool)
SHADOW = ndimage.gaussian_filter(1.0 * (X + 0.3 * Y > 125), 1.5)[..., None]
CAMERA = (610, 540, 450)
LIGHT_SKIN, DARK_SKIN = (0.6, 0.38, 0.28), (0.16, 0.08, 0.05)


def skin(colour=LIGHT_SKIN):
    """Linear light from simulated skin, with fine pigment."""
    return np.array(colour) * np.exp(np.random.default_rng(0).normal(0, 0.015, (180, 180, 3)))


def shaded(linear, camera=CAMERA):
    """A synthetic shadow: 4500 K light gives way to a third as much at 7500 K, by Wien's law."""
    tint = np.exp(1.4388e7 / np.array(camera) * (1 / 4500 - 1 / 7500))
    return linear * (tint / tint[1] / 3) ** SHADOW


def photo(linear):
    return to_integers(to_srgb(linear))


def planckian_angle(camera):
    red, green, blue = camera
    slope = (red * (green - blue) + green * (red - blue)) / ((red - green) * blue) / np.sqrt(3)
    return 90 + np.degrees(np.arctan(slope))  # Equation 3.14.


@pytest.mark.parametrize("camera", [CAMERA, (700, 520, 480), (625, 565, 455)])
@pytest.mark.parametrize("colour", [LIGHT_SKIN, DARK_SKIN])
def test_the_angle_is_within_three_degrees_on_planckian_skin(colour, camera):
    stages = deshadow_by_chromaticity(photo(shaded(skin(colour), camera)))
    assert stages.angle == pytest.approx(planckian_angle(camera), abs=3)


def test_entropy_measures_spread_with_one_bin_width():
    points = np.random.default_rng(0).normal(0, [0.08, 0.02], (20_000, 2))
    width = 2 * stats.iqr(points[:, 1]) / len(points) ** (1 / 3)
    turns = np.radians(np.arange(180))
    spread = np.hypot(0.08 * np.cos(turns), 0.02 * np.sin(turns))
    expected = stats.norm(scale=spread / width).entropy() / np.log(2)
    curve = entropy_curve(points)
    np.testing.assert_allclose(curve - curve.mean(), expected - expected.mean(), atol=0.03)


@given(st.floats(0.1, 1.5))
def test_chromaticity_ignores_brightness(gain):
    point = log_chromaticity(log_light(gain * np.array([[[0.4, 0.2, 0.1]]])))
    np.testing.assert_allclose(point[0, 0], np.log([2, 8]) / np.sqrt([2, 6]), atol=1e-5)


def test_the_invariant_image_is_mid_grey_on_both_sides_of_a_shadow():
    chromaticity = log_chromaticity(log_light(shaded(skin())))
    invariant = invariant_image(chromaticity, planckian_angle(CAMERA), WHOLE)
    np.testing.assert_allclose(
        [invariant[:, :50].mean(), invariant[:, -40:].mean()], 0.5, atol=0.002
    )


@pytest.mark.parametrize("colour", [LIGHT_SKIN, DARK_SKIN])
def test_highlights_are_the_shine_and_not_the_brightest_skin(colour):
    shine = 0.3 * np.exp(-((X - 60) ** 2 + (Y - 60) ** 2) / 200)
    linear = skin(colour) * (0.4 + X / 200)[..., None] + shine[..., None]
    found = find_highlights(linear, linear.reshape(-1, 3)[::7])
    assert found[shine > 0.15].all()
    assert found[shine < 0.005].mean() < 0.01


def test_guided_filter_keeps_the_edges_of_its_guide_only():
    step = (X >= 90).astype(np.float32)
    noisy = (step + np.random.default_rng(0).normal(0, 0.02, step.shape)).astype(np.float32)
    for guide in (step, noisy):
        assert np.abs(guided_filter(noisy, guide, radius=3, softness=0.004) - step).std() < 0.007
    twice = ndimage.uniform_filter(
        ndimage.uniform_filter(noisy, 7, mode="mirror"), 7, mode="mirror"
    )
    for guide in (None, np.ones_like(step)):
        np.testing.assert_allclose(
            guided_filter(noisy, guide, radius=3, softness=1), twice, atol=1e-5
        )


@given(arrays(float, st.tuples(st.integers(1, 14), st.integers(1, 14)), elements=st.floats(-5, 5)))
def test_poisson_inverts_the_neumann_laplacian(image):
    solved = solve_poisson(ndimage.laplace(image, mode="nearest"))
    np.testing.assert_allclose(solved, image - image.mean(), atol=1e-9)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_gain_multiplies_linear_light(dtype):
    random = np.random.default_rng(0)
    image = to_integers(random.random((40, 50, 3)) ** 2, dtype)
    gain = random.uniform(1, 3, image.shape).astype(np.float32)
    expected = to_integers(to_srgb(to_linear(image) * gain), dtype)
    np.testing.assert_allclose(apply_gain(image, gain), expected.astype(int), atol=1)


@pytest.mark.parametrize("settings", [None, AS_PUBLISHED])
@pytest.mark.parametrize("colour", [LIGHT_SKIN, DARK_SKIN])
def test_a_planckian_shadow_is_removed(colour, settings):
    stages = deshadow_by_chromaticity(photo(shaded(skin(colour))), WHOLE, settings=settings)
    assert stages.edges[np.abs(SHADOW[..., 0] - 0.5) < 0.3].mean() > 0.95
    assert peak_signal_noise_ratio(photo(skin(colour)), stages.result) > 33


def test_a_change_of_surface_is_no_shadow():
    painted = photo(skin() * np.array([0.7, 0.25, 0.8]) ** SHADOW)
    np.testing.assert_allclose(
        deshadow_by_chromaticity(painted).result, painted.astype(int), atol=3
    )


def test_a_brow_that_crosses_a_shadow_is_kept():
    face = skin()
    face[60:68, 50:150] *= 0.3
    result = deshadow_by_chromaticity(photo(shaded(face)), WHOLE).result
    assert peak_signal_noise_ratio(photo(face)[55:73], result[55:73]) > 32


@pytest.mark.parametrize("level", [0, 255])
@pytest.mark.parametrize("radius", [3, 25])
def test_black_and_clipped_pixels_leave_no_halo(level, radius):
    image = photo(skin())
    image[np.hypot(X - 80, Y - 80) < radius] = level
    stages = deshadow_by_chromaticity(image)
    assert np.isfinite(stages.chromaticity).all()
    np.testing.assert_allclose(stages.result, image.astype(int), atol=2)


def test_only_the_masked_face_counts_and_changes():
    face = photo(shaded(skin()))
    results = []
    for seed in (0, 1):
        image = np.random.default_rng(seed).integers(0, 256, (400, 500, 3), np.uint8)
        image[100:280, 200:380] = face
        mask = np.zeros((400, 500), np.uint8)
        mask[115:265, 215:365] = 255
        result = deshadow_by_chromaticity(image, mask).result
        np.testing.assert_array_equal(result[mask == 0], image[mask == 0])
        results.append(result[mask > 0])
    np.testing.assert_array_equal(*results)
    assert results[0].mean() > image[mask > 0].mean() + 15


@pytest.mark.parametrize("size", [(64, 71), (900, 1000)])
def test_small_and_large_faces_are_recovered(size):
    image, truth = (cv2.resize(photo(linear), size) for linear in (shaded(skin()), skin()))
    result = deshadow_by_chromaticity(image, np.ones(size[::-1], bool)).result
    assert peak_signal_noise_ratio(truth, result) > 30


def test_pixel_type_is_kept_and_does_not_matter():
    image = photo(shaded(skin()))
    expected = deshadow_by_chromaticity(image).result / 255
    for same in (image * np.uint16(257), image / 255, np.asfortranarray(image)):
        same.flags.writeable = False
        result = deshadow_by_chromaticity(same).result
        assert result.dtype == same.dtype
        np.testing.assert_allclose(to_unit_range(result), expected, atol=0.005)


@given(arrays(np.uint8, (3, 3, 3), elements=st.integers(0, 255), fill=st.nothing()))
def test_any_picture_is_only_ever_brightened(tiles):
    tiles[1, 1] = 200, 150, 120
    image = tiles.repeat(20, axis=0).repeat(20, axis=1)
    stages = deshadow_by_chromaticity(image)
    assert np.isfinite(stages.gain).all()
    assert np.isfinite(stages.entropy).all()
    assert (stages.result >= image).all()


@pytest.mark.parametrize(
    ("image", "mask", "cause"),
    [
        (photo(skin())[..., 0], None, "is grey"),
        (photo(skin())[..., [0, 0, 0]], None, "is grey"),
        (np.zeros((40, 40, 3), np.uint8), None, "black or clipped"),
        (np.ones((40, 40, 3)), None, "black or clipped"),
        (np.zeros((40, 40, 4), np.uint8), None, "RGB"),
        (photo(skin())[:5], None, "16 x 16"),
        (photo(skin()) / 1.0, None, "from 0 to 1"),
        (photo(skin()), ~WHOLE, "mask must cover"),
        (photo(skin()), WHOLE[1:], "mask is"),
    ],
)
def test_unusable_input_is_refused_with_the_cause(image, mask, cause):
    with pytest.raises(InputError, match=cause):
        deshadow_by_chromaticity(image, mask)


def test_recovery_refuses_arrays_that_do_not_match():
    with pytest.raises(InputError, match="two"):
        recover_gain(log_light(skin())[:90], WHOLE, WHOLE)
    with pytest.raises(InputError, match="3 channels"):
        apply_gain(photo(skin()), np.ones((180, 180), np.float32))
