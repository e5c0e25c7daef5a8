import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage, signal
from skimage import data as samples
from skimage import feature, filters
from sklearn.metrics.pairwise import additive_chi2_kernel

from relit.errors import InputError
from relit.lighting.normalisers import NORMALISERS
from relit.matching.descriptors import (
    DESCRIPTORS,
    chi_square,
    gabor_magnitudes,
    intersection_distance,
    lbp_codes,
    lpq_codes,
)

GREY = samples.camera()[90:187, 180:270]
every_descriptor = pytest.mark.parametrize("descriptor", DESCRIPTORS.values(), ids=DESCRIPTORS)


def reference_lbp(grey):
    return feature.local_binary_pattern(grey, 8, 2, "nri_uniform")


@pytest.mark.parametrize("image", [samples.camera(), samples.camera() // 16 + np.uint16(800)])
def test_lbp_equals_scikit_image(image):
    np.testing.assert_array_equal(lbp_codes(image), reference_lbp(image))


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=12)))
def test_lbp_equals_scikit_image_on_any_image(image):
    np.testing.assert_array_equal(lbp_codes(image), reference_lbp(image))


@pytest.mark.parametrize(("scale", "turn"), [(0, 1), (1, 0), (2, 3), (3, 5)])
def test_gabor_magnitudes_equal_scikit_image(scale, turn):
    length = 4 * 2 ** (scale / 2)
    weights = filters.gabor_kernel(
        1 / length, turn * np.pi / 6, sigma_x=length, sigma_y=length, n_stds=6
    )
    padded = np.pad(GREY / 1.0, len(weights) // 2, "symmetric")
    expected = np.abs(signal.fftconvolve(padded, weights, "valid"))
    np.testing.assert_allclose(list(gabor_magnitudes(GREY))[6 * scale + turn], expected, atol=0.02)


def test_lpq_bits_are_independent_on_the_image_that_it_models():
    points = np.indices((5, 5)).reshape(2, -1).T
    covariance = 0.9 ** np.linalg.norm(points[:, None] - points, axis=2)
    patches = np.random.default_rng(0).multivariate_normal(np.zeros(25), covariance, 8000)
    codes = lpq_codes(patches.reshape(-1, 5))[2::5, 2]
    bits = np.unpackbits(codes[None], axis=0)
    np.testing.assert_allclose(np.corrcoef(bits), np.eye(8), atol=0.04)
    np.testing.assert_allclose(bits.mean(axis=1), 0.5, atol=0.03)


def test_lpq_sees_only_the_lowest_frequencies_of_its_window():
    y, x = np.indices(GREY.shape)
    striped = GREY + 20 * np.cos(2 * np.pi * (2 * x + y) / 5)
    assert (lpq_codes(striped) == lpq_codes(GREY))[2:-2, 2:-2].mean() > 0.99


def test_lpq_bears_blur_better_than_lbp():
    sharp = samples.gravel()[:128, :128]
    blurred = ndimage.gaussian_filter(sharp / 1.0, 1)
    lpq, lbp = (
        chi_square(DESCRIPTORS[name].describe(sharp), DESCRIPTORS[name].describe(blurred)[None])
        for name in ("lpq", "lbp")
    )
    assert lpq < lbp


@pytest.mark.parametrize(("name", "length"), [("lbp", 59), ("lpq", 256), ("lgbp", 1416)])
def test_lengths_are_the_thesis_s(name, length):
    vector = DESCRIPTORS[name].describe(GREY)
    assert (vector.shape, vector.dtype) == ((length,), np.float32)
    assert vector.sum() == pytest.approx(1)


def test_a_grid_counts_each_cell_apart():
    codes = reference_lbp(GREY[:96]).astype(int)
    cells = DESCRIPTORS["lbp"].describe(GREY[:96], grid=(2, 3)).reshape(2, 3, 59)
    expected = np.bincount(codes[48:-2, 30:60].ravel(), minlength=59) / codes[2:-2, 2:-2].size
    np.testing.assert_allclose(cells[1, 1], expected, atol=1e-7)


def test_holes_in_a_depth_map_do_not_count():
    depth = GREY + np.uint16(700)
    holed = depth.copy()
    holed[:, 50:] = 0
    lbp = DESCRIPTORS["lbp"]
    np.testing.assert_array_equal(lbp.describe(holed, mask=holed > 0), lbp.describe(depth[:, :50]))


@every_descriptor
def test_gain_and_offset_do_not_matter(descriptor):
    others = [descriptor.describe(image) for image in (GREY / 64 - 1, GREY.T)]
    same, different = descriptor.distances(descriptor.describe(GREY), np.stack(others))
    assert same < different / 50


@every_descriptor
def test_flat_images_are_alike(descriptor):
    black, white = (descriptor.describe(np.full((20, 20), level)) for level in (0, 255))
    assert descriptor.distances(black, white[None]) == 0


def test_distances_equal_scikit_learn_and_opencv():
    many = np.random.default_rng(0).dirichlet(np.full(59, 0.05), 20).astype(np.float32)
    many[many < 1e-9] = 0
    expected = -additive_chi2_kernel(many[:1], many)[0]
    np.testing.assert_allclose(chi_square(many[0], many), expected, atol=1e-6)
    shared = [cv2.compareHist(many[0], other, cv2.HISTCMP_INTERSECT) for other in many]
    np.testing.assert_allclose(1 - intersection_distance(many[0], many), shared, atol=1e-6)


@every_descriptor
def test_unusable_input_is_refused_with_the_cause(descriptor):
    for image, options, cause in [
        (np.zeros((9, 9, 3)), {}, r"\(H, W\)"),
        (np.full((9, 9), np.nan), {}, "NaN"),
        (np.zeros((4, 9)), {}, "5 x 5"),
        (GREY, {"mask": np.zeros_like(GREY)}, "5 x 5"),
        (GREY, {"mask": GREY.T}, "mask is"),
        (GREY, {"grid": (0, 2)}, "grid"),
    ]:
        with pytest.raises(InputError, match=cause):
            descriptor.describe(image, **options)
    with pytest.raises(InputError, match="same descriptor"):
        descriptor.distances(np.ones(59), np.ones((3, 256)))


@every_descriptor
def test_tan_triggs_tells_real_people_apart_under_side_light(descriptor, data):
    def described(name):
        paths = sorted(data.glob(f"yale/*/{name}.png"))[:8]
        faces = (NORMALISERS["tt"](cv2.imread(path, cv2.IMREAD_GRAYSCALE)) for path in paths)
        return np.stack([descriptor.describe(face, grid=(8, 8)) for face in faces])

    gallery = described("front")
    nearest = [descriptor.distances(probe, gallery).argmin() for probe in described("A+070E+00")]
    assert np.mean(nearest == np.arange(8)) >= 0.75
