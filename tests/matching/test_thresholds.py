import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from relit.errors import InputError
from relit.matching.normalisation import e_descriptions, e_normalise, z_normalise
from relit.matching.thresholds import (
    check_support,
    fit_tail,
    highest_tail,
    rate_per_comparison,
    trials_needed,
)


def sample(law, count=200_000):
    return law.rvs(count, random_state=0)


@pytest.mark.parametrize("law", [stats.norm(), stats.expon(), stats.beta(5, 20)])
def test_thresholds_give_the_true_rate_and_err_safely_beyond_the_data(law):
    tail = fit_tail(sample(law))
    for rate in (1e-1, 3e-2, 1e-3):
        assert law.sf(tail.threshold(rate)) == pytest.approx(rate, rel=0.2)
    assert not tail.supports(1e-7)
    assert 1e-11 < law.sf(tail.threshold(1e-7)) < 4e-7


@given(st.lists(st.integers(0, 5), min_size=300, max_size=400))
def test_tied_scores_never_let_too_many_through(scores):
    assert np.mean(np.array(scores) >= fit_tail(np.array(scores)).threshold(0.01)) <= 0.011


@given(st.floats(1e-9, 0.5))
def test_rarity_undoes_threshold(rate):
    tail = fit_tail(sample(stats.norm(), 5000))
    assert tail.rarity(tail.threshold(rate)) == pytest.approx(-np.log(rate))


@pytest.mark.parametrize("rate", [1e-2, 1e-3, 3e-4])
def test_a_rate_needs_as_many_scores_as_a_report_asks_for(rate):
    check_support(trials_needed(rate), rate, "the list")
    with pytest.raises(InputError, match=f"needs {trials_needed(rate):,} scores"):
        check_support(trials_needed(rate) - 1, rate, "the list")


@pytest.mark.parametrize("people", [1, 30, 1000])
def test_strangers_are_named_at_one_rate_whatever_the_size(people):
    threshold = fit_tail(sample(stats.expon(), 10**6)).threshold(rate_per_comparison(0.05, people))
    assert 1 - stats.expon.cdf(threshold) ** people == pytest.approx(0.05, rel=0.3)


def test_scores_that_are_not_finite_are_left_out():
    assert fit_tail(np.append(sample(stats.norm(), 500), np.nan)).count == 500


@pytest.mark.parametrize("rate", [0.1, 1e-2, 1e-3, 1e-4, 1e-6])
def test_the_highest_tail_holds_for_each_of_its_parts(rate):
    tails = fit_tail(sample(stats.norm(2, 0.5), 100_000)), fit_tail(sample(stats.expon(), 5000))
    highest = max(tail.threshold(rate) for tail in tails)
    assert highest_tail(tails).threshold(rate) == pytest.approx(highest, abs=0.02)


def test_z_normalisation_agrees_with_scipy():
    scores = sample(stats.norm(3, 2), (4, 9))
    scores[1, 2] = np.nan
    np.testing.assert_allclose(z_normalise(scores), stats.zscore(scores, 1, nan_policy="omit"))
    assert np.isnan(z_normalise(np.full(3, np.nan))).all()
    assert not z_normalise(np.full(3, 0.1)).any()


def test_e_normalisation_correlates_descriptions():
    among, probe = sample(stats.norm(), (6, 6)), sample(stats.expon(), 6)
    expected = np.corrcoef(probe, among)[0, 1:]
    np.testing.assert_allclose(e_normalise(probe, e_descriptions(among)), expected)
    assert np.isnan(e_normalise(np.full(6, np.nan), e_descriptions(among))).all()
