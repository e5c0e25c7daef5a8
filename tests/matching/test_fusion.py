from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relit.evaluation.fusion_fit import Sample, fit_fusion, fit_fusions, with_reach
from relit.matching.engine.fitted import Fitted
from relit.matching.engine.fusion import (
    Fusion,
    Term,
    cohort_moments,
    conditions,
    like_skins,
    moments_among_like,
)
from relit.matching.engine.probe import SITUATIONS
from relit.matching.thresholds import fit_tail

NAMES = ["strong", "weak", "useless"]
STAGES = [[name] for name in NAMES]
EVEN = Fusion({name: Term(1, 1, 0, 1, 0) for name in NAMES}, np.eye(3))


def sample(seed, count=20_000):
    """Each photo has its own level and spread. Genuine pairs lie 3, 1.5 and 0 spreads above it."""
    random = np.random.default_rng(seed)
    genuine, level = random.random(count) < 0.2, random.normal(0, 5, (count, 3))
    spread = random.uniform(0.5, 2, (count, 3))
    standard = np.outer(genuine, [3, 1.5, 0]) + random.normal(size=(count, 3))
    return Sample(level + spread * standard, level, spread**2, genuine, np.arange(count) % 2)


def test_the_fit_finds_the_best_weights_and_gives_impostors_a_spread_of_one():
    fusion, new = fit_fusion(NAMES, [sample(0)]), sample(1)
    weights = [fusion.terms[name].weight for name in NAMES]
    assert weights == pytest.approx([1, 0.5, 0], abs=0.08)
    standard = fusion.standardised(NAMES, new.evidence, new.mean, new.variance)
    for count in (1, 3):
        scores = fusion.summed(NAMES[:count], standard[:, :count])[~new.genuine]
        assert (scores.mean(), scores.std()) == pytest.approx((0, 1), abs=0.06)


def test_each_situation_has_its_own_weights_unless_it_was_never_seen():
    mixed = sample(0)
    turned = mixed.situations == 1
    for part in (mixed.evidence, mixed.mean, mixed.variance):
        part[turned] = part[turned][:, ::-1]
    fusions = fit_fusions(NAMES, [mixed])
    weights = [[term.weight for term in each.terms.values()] for each in fusions.values()]
    assert np.array(weights)[:2, ::2] == pytest.approx(np.eye(2), abs=0.15)
    assert fusions["cropped"].terms == fit_fusion(NAMES, [mixed]).terms


def test_evidence_that_never_varied_in_the_fit_cannot_make_a_match():
    grey, new = sample(0), sample(1)
    for part in (grey.evidence, grey.mean, grey.variance):
        part[:, 2] = 0
    new.evidence[:, 2] -= new.mean[:, 2]
    fusion = fit_fusion(NAMES, [grey])
    scores = fusion.summed(NAMES, fusion.standardised(NAMES, new.evidence, new.mean, new.variance))
    assert scores[~new.genuine].std() == pytest.approx(1, abs=0.06)


def test_cohort_moments_agree_with_numpy_and_skip_what_is_unknown_or_left_out():
    cohort = np.random.default_rng(0).normal(size=(9, 2))
    cohort[3, 0] = np.nan
    mean, variance = cohort_moments(cohort, np.arange(9) != 5)
    rest = np.delete(cohort, 5, 0)
    assert mean == pytest.approx(np.nanmean(rest, 0))
    assert variance == pytest.approx(np.nanvar(rest, 0, ddof=1))


def test_faces_of_a_rare_skin_do_not_stand_out_as_alike():
    """Eight of 64 faces have the photo's skin, and score one more for that alone."""
    random = np.random.default_rng(0)
    skins = np.where(np.arange(65) < 9, 0.3, 0.65) + random.normal(0, 0.03, 65)
    evidence = random.normal(size=(4000, 65, 1)) + (skins < 0.5)[:, None]
    counted = np.broadcast_to(np.arange(65) > 0, (4000, 1, 65))
    plain, _ = cohort_moments(evidence, counted)
    among_like, _ = moments_among_like(evidence, counted, like_skins(skins[0], skins))
    assert (evidence[:, :1] - plain).mean() > 0.8
    assert (evidence[:, :1] - among_like).mean() < 0.2


@pytest.mark.parametrize("size", [12, 64])
def test_one_more_face_has_a_spread_of_one_whatever_the_cohorts_size(size):
    evidence = np.random.default_rng(size).normal(size=(20_000, size + 1, 1))
    counted = np.broadcast_to(np.arange(size + 1) > 0, (20_000, 1, size + 1))
    mean, variance = moments_among_like(evidence, counted, np.ones(size + 1))
    assert ((evidence[:, :1] - mean) / np.sqrt(variance)).std() == pytest.approx(1, abs=0.02)


def test_the_reach_gives_clear_and_hard_photos_one_rate_of_false_matches():
    random, count = np.random.default_rng(0), 400_000
    of_photos = conditions(random.uniform(0.4, 1, count), random.uniform(0, 90, count))
    situations = random.integers(3, size=count)
    scores = random.normal(size=count) * (of_photos @ [0.8, 0.3, 0.2] + 0.1 * situations)
    fusions = with_reach(dict.fromkeys(SITUATIONS, EVEN), scores, of_photos, situations)
    reaches = np.array([each.reach for each in fusions.values()])[situations]
    evened = scores / (reaches * of_photos).sum(1)
    kinds = of_photos[:, 1] < 0.1, of_photos[:, 2] > 0.5, situations == 2
    assert [np.quantile(evened[kind], 0.997) for kind in kinds] == pytest.approx(
        [2.85] * 3, abs=0.1
    )


def test_a_poor_photo_counts_as_clear_against_a_poor_enrolment():
    assert conditions(0.5, 0, soundness=0.6) == pytest.approx(conditions(1, 0))
    assert conditions(0.4, 0, soundness=0.85) == pytest.approx([1, 0, 0])


def test_the_first_stage_takes_every_photo_for_the_clearest():
    fusion, hard = replace(EVEN, reach=(1, 0.5, 0.5)), conditions(0.4, 0)

    def score(value):
        return fusion.cascade(
            STAGES, lambda _: np.array([value]), enrolled=1, conditions=lambda: hard
        )

    assert score(12.0)[0] == 6
    assert score(8.0)[0] == pytest.approx(8 * 2**0.5)


def scored(standard, fusion=EVEN, enrolled=1):
    asked = []

    def stage(index):
        asked.append(index)
        return np.asarray(standard, float)[..., index : index + 1]

    return fusion.cascade(STAGES, stage, enrolled=enrolled)[0], asked


def test_a_sure_stage_ends_the_comparison_but_a_large_gallery_needs_more():
    assert scored([7, -9, -9]) == (7, [0])
    assert scored([0, 0, 9]) == (0, [0, 1])
    assert scored([3, 3, 3]) == (pytest.approx(27**0.5), [0, 1, 2])
    assert scored([7, 7, 7], enrolled=100_000)[1] == [0, 1]


def test_a_poor_drawing_overrules_no_clear_photo():
    before = scored([3, 3, np.nan])[0]
    assert before == pytest.approx(18**0.5)
    assert scored([3, 3, -50])[0] >= before - 0.5


def test_no_evidence_gives_no_score_and_evidence_without_a_term_counts_for_nothing():
    assert np.isnan(scored([np.nan] * 3)[0])
    known = Fusion({"useless": EVEN.terms["useless"]}, np.eye(1))
    assert scored([99, 99, 2], known)[0] == 2


@given(st.lists(st.tuples(*[st.floats(-9, 9)] * 3), min_size=1, max_size=8))
def test_an_array_of_pairs_scores_as_each_does_alone(pairs):
    assert scored(pairs)[0] == pytest.approx([float(scored(each)[0]) for each in pairs])


def test_fitted_numbers_read_back():
    fitted = Fitted({"own": {"facing": EVEN}}, {"scale": fit_tail(np.arange(500.0))}, "engine")
    assert Fitted.from_dict(fitted.to_dict()).to_dict() == fitted.to_dict()
