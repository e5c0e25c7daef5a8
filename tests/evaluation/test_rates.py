import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.metrics import roc_curve, top_k_accuracy_score

from relit.errors import InputError
from relit.evaluation import rates
from relit.matching.thresholds import rate_per_comparison, trials_needed

NAN = np.nan
tied_scores = st.lists(st.integers(-8, 8), min_size=1, max_size=60).map(
    lambda s: np.array(s, float)
)


def scikit_learn_curve(genuine, impostor):
    labels = np.r_[np.ones(len(genuine)), np.zeros(len(impostor))]
    fmr, tmr, thresholds = roc_curve(labels, np.r_[genuine, impostor], drop_intermediate=False)
    return thresholds, fmr, 1 - tmr


def search_matrix(matrix, mates):
    probe, reference = np.indices(np.shape(matrix))
    genuine = reference == np.array(mates)[:, None]
    return rates.search(np.ravel(matrix), genuine.ravel(), probe.ravel())


def test_normal_scores_give_the_rates_of_theory():
    steps = (np.arange(100_000) + 0.5) / 100_000
    genuine, impostor = norm.ppf(steps, loc=4), norm.ppf(steps)
    assert rates.threshold_at_fmr(impostor, 1e-3) == pytest.approx(norm.isf(1e-3), abs=0.01)
    assert rates.fnmr_at_fmr(genuine, impostor, 1e-3) == pytest.approx(0.1815, abs=1e-3)
    assert rates.equal_error_rate(genuine, impostor) == pytest.approx(norm.cdf(-2), abs=1e-4)


@given(tied_scores, st.floats(0, 0.99))
def test_the_threshold_is_the_lowest_impostor_score_that_holds_the_rate(impostor, fmr):
    before = impostor.copy()
    threshold = rates.threshold_at_fmr(impostor, fmr)
    assert np.mean(impostor >= threshold) <= fmr + 1e-6
    assert np.mean(impostor >= impostor[impostor < threshold].max()) > fmr
    assert np.array_equal(impostor, before)


def test_a_rate_times_a_count_is_not_lost_to_rounding():
    assert rates.threshold_at_fmr(np.arange(100.0), 0.29) == 71
    assert [trials_needed(rate) for rate in (1e-2, 1e-3, 1e-5)] == [300, 3000, 300_000]


def test_equal_float32_scores_do_not_reach_a_threshold_just_above_them():
    impostor = np.full(10, 0.3, np.float32)
    assert rates.fnmr_at_fmr(impostor, impostor, 0.1) == 1


@given(tied_scores, tied_scores)
def test_the_curve_agrees_with_scikit_learn(genuine, impostor):
    _, fmr, fnmr = rates.error_curve(genuine, impostor)
    _, their_fmr, their_fnmr = scikit_learn_curve(genuine, impostor)
    assert set(zip(fmr.round(9), fnmr.round(9), strict=True)) <= set(
        zip(their_fmr.round(9), their_fnmr.round(9), strict=True)
    )
    assert -np.trapezoid(fnmr, fmr) == pytest.approx(np.trapezoid(their_fnmr, their_fmr))


@given(tied_scores, tied_scores)
def test_the_eer_is_where_scikit_learns_curve_is_most_even(genuine, impostor):
    _, fmr, fnmr = scikit_learn_curve(genuine, impostor)
    gaps = np.abs(fmr - fnmr)
    candidates = (fmr + fnmr)[gaps < gaps.min() + 1e-9] / 2
    assert np.isclose(candidates, rates.equal_error_rate(genuine, impostor)).any()


def test_failures_are_misses_and_never_set_the_threshold():
    genuine, impostor = np.array([9, 9, 0, NAN]), np.r_[np.arange(10.0), np.full(90, NAN)]
    assert rates.threshold_at_fmr(impostor, 0.1) == 9
    assert rates.fnmr_at_fmr(genuine, impostor, 0.1) == 1 / 2
    assert rates.fnmr_at_fmr(genuine, impostor, 0.1, count_failures=False) == 1 / 3
    assert rates.error_curve(genuine, impostor)[2][0] == 1 / 4


@pytest.mark.parametrize(("impostor", "fmr"), [([NAN], 0.1), ([1.0], 1), ([1.0], NAN)])
def test_an_impossible_threshold_is_refused(impostor, fmr):
    with pytest.raises(InputError):
        rates.threshold_at_fmr(np.array(impostor), fmr)


def test_the_cmc_agrees_with_scikit_learn():
    generator = np.random.default_rng(0)
    mates = np.arange(200) % 12
    matrix = generator.normal(size=(200, 12)) + np.eye(12)[mates]
    expected = [top_k_accuracy_score(mates, matrix, k=rank) for rank in (1, 2, 7)]
    assert rates.cmc(search_matrix(matrix, mates), np.array([1, 2, 7])) == pytest.approx(expected)


def test_ties_and_failures_are_not_rank_one_and_strangers_do_not_count():
    searches = search_matrix([[2, 1], [1, 1], [NAN, NAN], [3, 4]], [0, 0, 0, -1])
    assert rates.cmc(searches, np.array([1, 2])).tolist() == [1 / 3, 2 / 3]


def test_an_open_set_hit_is_first_and_above_the_threshold():
    # Half of the four rivals, 1, 2, 6 and 9, may pass. The mate at 7 passes but comes second.
    searches = search_matrix([[8, 1], [3, 2], [7, 9], [0, 6], [NAN, NAN]], [0, 0, 0, -1, 0])
    assert rates.fnmr_at_fmr(searches.hits(), searches.rival, 0.5) == 3 / 4


def test_extrapolation_is_right_for_independent_pairs():
    fmr = rate_per_comparison(0.1, 50)
    named = (np.random.default_rng(0).random((20_000, 50)) < fmr).any(axis=1)
    assert named.mean() == pytest.approx(0.1, abs=0.01)
