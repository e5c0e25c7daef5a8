import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, norm

from relit.evaluation.intervals import Resampled, ResampledCurve, Trials, draw_people


def of_one_person(scores, people):
    return Trials(np.asarray(scores, float), people.astype(np.int32), people.astype(np.int32))


@given(st.integers(0, 1000))
def test_counts_equal_those_of_really_repeating_the_people(seed):
    generator = np.random.default_rng(seed)
    scores = generator.choice([np.nan, 0, 1, 2, 3], 40)
    trials = Trials(scores, *generator.integers(5, size=(2, 40), dtype=np.int32))
    draws, thresholds = draw_people(5, rounds=3, seed=seed), np.array([-np.inf, 1, 2.5])
    counted = Resampled(trials, draws, thresholds)
    for index, drawn in enumerate(draws.T):
        repeated = np.array(
            [
                score
                for score, probe, enrolled in zip(*trials, strict=True)
                for _ in range(drawn[probe] * (1 if probe == enrolled else drawn[enrolled]))
            ]
        )
        assert counted.totals[index] == len(repeated)
        assert counted.matches[:, index].tolist() == [np.sum(repeated >= t) for t in thresholds]


def test_errors_of_one_person_are_less_certain_than_errors_spread_over_all():
    people = np.repeat(np.arange(20), 100)
    counted = Resampled(of_one_person(np.zeros(2000), people), draw_people(20))
    lumped, spread = counted.share(people == 0), counted.share(np.arange(2000) % 20 == 0)
    assert lumped.value == spread.value == 0.05
    assert lumped.high - lumped.low > 5 * (spread.high - spread.low)


def test_no_errors_still_leave_doubt():
    counted = Resampled(of_one_person(np.zeros(50), np.arange(50)), draw_people(50))
    wilson = binomtest(0, 50).proportion_ci(method="wilson")
    assert counted.share(np.zeros(50, bool)).high == pytest.approx(wilson.high, abs=1e-4)


def test_intervals_cover_the_truth_when_people_differ():
    people, probes, covered = 30, 10, []
    probe, enrolled = np.indices((people * probes, people), np.int32).reshape(2, -1)
    probe //= probes
    genuine = probe == enrolled
    # Genuine scores are N(3, 2): half of that variance belongs to the person.
    truths = norm.cdf(norm.isf(0.01), 3, 2**0.5), norm.cdf(-3 / (1 + 2**0.5))
    for seed in range(60):
        generator = np.random.default_rng(seed)
        scores = generator.normal(size=probe.size) + genuine * generator.normal(3, 1, people)[probe]
        trials = Trials(scores, probe, enrolled)
        draws = draw_people(people, rounds=200, seed=seed)
        curve = ResampledCurve(trials.where(genuine), trials.where(~genuine), draws)
        estimates = curve.fnmr_at_fmr(0.01), curve.equal_error_rate()
        covered.append([e.low <= t <= e.high for e, t in zip(estimates, truths, strict=True)])
        assert estimates[0].high - estimates[0].low < 0.4
    assert np.mean(covered, axis=0).min() >= 0.85
