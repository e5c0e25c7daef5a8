import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cross_decomposition import CCA

from relit.errors import InputError
from relit.matching.baselines.cca import fit_cca, fit_kernel_cca
from relit.matching.baselines.cca_features import (
    oriented_gradient_maps,
    read_baseline,
    write_baseline,
)


def views(seed, count=400, widths=(8, 6)):
    random = np.random.default_rng(seed)
    shared = random.normal(size=(count, 3)) * [3, 1, 0.5]
    return [
        np.float32(shared @ random.normal(size=(3, n)) + random.normal(5, 1, (count, n)))
        for n in widths
    ]


def correlations(first, second):
    return [np.corrcoef(a, b)[0, 1] for a, b in zip(first.T, second.T, strict=True)]


@given(st.integers(0, 1000))
def test_cca_finds_the_correlations_that_scikit_learn_finds(seed):
    first, second = views(seed)
    left, right = fit_cca(first, second, components=2, emphasis=0)
    theirs = CCA(2, max_iter=5000, tol=1e-10).fit_transform(np.float64(first), np.float64(second))
    assert np.allclose(correlations(left(first), right(second)), correlations(*theirs), atol=2e-3)
    assert np.allclose(np.cov(left(first).T, bias=True), np.eye(2), atol=1e-2)


def test_regularisation_helps_when_pairs_are_few():
    first, second = views(0, 300, (50, 50))

    def on_others(ridge):
        left, right = fit_cca(first[:55], second[:55], components=1, ridge=ridge)
        return correlations(left(first[55:]), right(second[55:]))[0]

    assert on_others(0.3) > max(on_others(0), 0.95)


def test_only_the_kernel_sees_a_curved_relation_and_survives_storage(tmp_path):
    first = np.random.default_rng(0).uniform(-1, 1, (600, 1)).astype(np.float32)
    second = first**2
    plain = fit_cca(first[:400], second[:400], components=1)
    curved = fit_kernel_cca(first[:400], second[:400], components=1, ridge=1e-3, anchors=50)
    for name, sides, (low, high) in (("a", plain, (-0.3, 0.3)), ("b", curved, (0.98, 1))):
        write_baseline(tmp_path / name, *sides)
        left, right = read_baseline(tmp_path / name)
        assert low < correlations(left(first[400:]), right(second[400:]))[0] <= high


def test_cca_refuses_unpaired_and_constant_features():
    first, second = views(0)
    with pytest.raises(InputError, match="pairs"):
        fit_cca(first, second[1:], components=1)
    with pytest.raises(InputError, match="differ"):
        fit_cca(first * 0, second, components=1)


@pytest.mark.parametrize("direction", range(8))
def test_a_ramp_s_gradient_map_peaks_in_its_direction_at_any_contrast(direction):
    y, x = np.indices((24, 24), np.float32)
    ramp = np.float32(x * np.cos(direction * np.pi / 4) + y * np.sin(direction * np.pi / 4))
    expected = np.roll([1, 0.5**0.5, 0, 0, 0, 0, 0, 0.5**0.5], direction) / 2**0.5
    for image in (ramp, ramp / 50 + 3):
        assert np.allclose(oriented_gradient_maps(image)[12, 12], expected, atol=1e-3)
