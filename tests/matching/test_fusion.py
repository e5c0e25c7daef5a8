from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relit.evaluation.fusion_fit import Sample, fit_fusion, with_reach
from relit.matching.engine.conditions import CLEAREST, CONDITIONS, conditions
from relit.matching.engine.engine import Engine
from relit.matching.engine.fitted import Fitted
from relit.matching.engine.fusion import (
    RESEMBLANCE,
    Evidence,
    Fusion,
    Mix,
    Term,
    cohort_moments,
)
from relit.matching.engine.looks import like_looks, looks_of
from relit.matching.engine.person import Person
from relit.matching.thresholds import fit_tail
from relit.shape.face import Face

NAMES = ["strong", "weak", "useless"]
TURNED = CLEAREST + np.eye(len(CONDITIONS))[CONDITIONS.index("turned")]
PEOPLE = 13


def even(*names):
    return Mix(names, np.zeros((len(names), len(CONDITIONS))), np.eye(len(names)))


EVEN = Fusion(
    even("first", "second"),
    dict.fromkeys([RESEMBLANCE, "drawn"], Term(0, 0, 0, 1)),
    even(RESEMBLANCE, "drawn"),
    np.zeros(len(CONDITIONS)),
)


def held(names, values, genuine):
    """The people are their own cohort, less the photo's owner."""
    counted = ~np.eye(PEOPLE, dtype=bool) & ~genuine[:, None]
    return Evidence(names, values, values, counted, np.ones((PEOPLE, PEOPLE)))


def sample(seed, count=4000):
    """Each photo has its own level and spread. Genuine pairs lie 3, 1.5 and 0 spreads above it by
    the cosines, and 2 and 0 by the drawings. Every second photo is turned."""
    random = np.random.default_rng(seed)
    genuine = random.integers(PEOPLE, size=(count, 1)) == np.arange(PEOPLE)
    values = genuine[..., None] * [3, 1.5, 0, 2, 0] + random.normal(size=(count, PEOPLE, 5))
    values = values * random.uniform(0.7, 1.4, (count, 1, 1)) + random.normal(0, 5, (count, 1, 5))
    cosines = held(NAMES, values[..., :3], genuine)
    drawings = held(["detail", "colour"], values[..., 3:], genuine)
    of_photos = np.where(np.arange(count)[:, None] % 2, TURNED, CLEAREST)
    return Sample(cosines, drawings, of_photos, genuine, np.ones_like(genuine))


def fitted(one, start=None):
    return fit_fusion([(one, one.fair)], start)


def scores_of(fusion, one):
    """With the drawing, whatever the cosines say."""
    alike = fusion.resemblance(one.cosines, one.conditions)
    drawn = (one.drawings.people - one.drawings.moments()[0]) / np.sqrt(1.1)
    weights = fusion.whole.weights(fusion.whole.names, one.conditions)
    return np.matvec(np.dstack([alike, drawn]), weights)


def test_the_fit_finds_the_best_weights_and_gives_impostors_a_spread_of_one():
    fusion, new = fitted(sample(0)), sample(1)
    weights = fusion.cosines.weights(NAMES, CLEAREST)
    assert weights / weights[0] == pytest.approx([1, 0.5, 0], abs=0.08)
    weights = fusion.whole.weights(fusion.whole.names, CLEAREST)
    assert weights / weights[0] == pytest.approx([1, 2 / 11.25**0.5, 0], abs=0.08)
    for count in (1, 3):
        values = new.cosines.people[..., :count]
        cosines = held(NAMES[:count], values, new.genuine)
        # Eleven like faces leave a twelfth of the allowance for rare looks.
        scores = fusion.resemblance(cosines, new.conditions)[~new.genuine] + 0.8 / 12
        assert (scores.mean(), scores.std()) == pytest.approx((0, 1), abs=0.06)


def test_the_weights_follow_the_conditions():
    mixed = sample(0)
    mixed.cosines.people[1::2] = mixed.cosines.people[1::2, :, ::-1]
    weights = fitted(mixed).cosines.weights(NAMES, np.array([CLEAREST, TURNED]))
    assert weights[:, ::2] / weights.max(1, keepdims=True) == pytest.approx(np.eye(2), abs=0.15)


def test_a_fit_keeps_its_starts_reach_and_its_weights_for_conditions_that_it_never_saw():
    start, cropped = fitted(sample(0)), CONDITIONS.index("cropped")
    start.cosines.logits[:, cropped] = [-2, 0, 3]
    fusion = fitted(sample(1, count=100), replace(start, reach=TURNED))
    assert fusion.cosines.logits[:, cropped] == pytest.approx([-2, 0, 3])
    assert fusion.reach == pytest.approx(TURNED)


def test_evidence_that_never_varied_in_the_fit_cannot_make_a_match():
    grey, new = sample(0), sample(1)
    grey.cosines.people[..., 2] = grey.drawings.people[..., 1] = 0
    new.cosines.people[..., 2] -= new.cosines.people[..., 2].mean(1, keepdims=True)
    fusion = fitted(grey)
    assert scores_of(fusion, new)[~new.genuine].std() == pytest.approx(1, abs=0.06)


def test_cohort_moments_agree_with_numpy_and_skip_what_is_unknown_or_left_out():
    cohort = np.random.default_rng(0).normal(size=(9, 2))
    cohort[3, 0] = np.nan
    mean, variance = cohort_moments(cohort, np.arange(9) != 5)
    rest = np.delete(cohort, 5, 0)
    assert mean == pytest.approx(np.nanmean(rest, 0))
    assert variance == pytest.approx(np.nanvar(rest, 0, ddof=1))


def first_against_the_rest(values, like):
    counted = np.broadcast_to(np.arange(values.shape[1]) > 0, (len(values), 1, values.shape[1]))
    return Evidence(["any"], values[:, :1], values, counted, like)


def test_faces_of_a_rare_skin_do_not_stand_out_as_alike():
    """Eight of 64 faces have the photo's skin, and score one more for that alone."""
    random = np.random.default_rng(0)
    skins = np.where(np.arange(65) < 9, 0.3, 0.65) + random.normal(0, 0.03, 65)
    values = random.normal(size=(4000, 65, 1)) + (skins < 0.5)[:, None]
    evidence = first_against_the_rest(
        values, like_looks(skins[:1, None] / 0.08, skins[:, None] / 0.08)
    )
    assert (evidence.people - cohort_moments(values, evidence.counted)[0]).mean() > 0.8
    assert (evidence.people - evidence.moments()[0]).mean() < 0.2


def test_a_face_in_glasses_is_held_against_others_in_glasses():
    bare = Face.average()
    framed = replace(bare, texture=bare.colours().copy())
    framed.texture[76:80, 60:196] = 0.1
    faces = framed, framed, replace(bare, texture=bare.colours())
    looks = np.array([looks_of(Person.of(each, Engine([]))) for each in faces])
    assert like_looks(looks[:1], looks[1:])[0] == pytest.approx([1, 0], abs=0.05)


@pytest.mark.parametrize("size", [12, 64])
def test_one_more_face_has_a_spread_of_one_whatever_the_cohorts_size(size):
    values = np.random.default_rng(size).normal(size=(20_000, size + 1, 1))
    evidence = first_against_the_rest(values, np.ones((1, size + 1)))
    mean, variance = evidence.moments()
    assert ((evidence.people - mean) / np.sqrt(variance)).std() == pytest.approx(1, abs=0.02)


def test_the_reach_gives_clear_and_hard_photos_one_rate_of_false_matches(monkeypatch):
    monkeypatch.setattr("relit.evaluation.fusion_fit._MARGINS", {})
    random, count = np.random.default_rng(0), 600_000
    read = random.uniform([0.8, 0.7, 0, 0, 0], [3, 4, 90, 1, 1], (count, 5)).round(1)
    of_photos = conditions(read, random.uniform(0.4, 1, (count, 1)))
    scores = random.normal(size=count) * np.exp(of_photos @ [0.3, -0.3, 0, 0, 0.1, 0.1, 0, -0.1])
    evened = scores / np.exp(of_photos @ with_reach(EVEN, scores, of_photos).reach)
    kinds = of_photos[:, 1] > 0.8, of_photos[:, -1] < 0.6, of_photos[:, 5] > 0.8
    rare = [np.quantile(evened[kind], 0.9985) for kind in kinds]
    assert rare == pytest.approx([3.2] * 3, abs=0.1)


@given(
    st.tuples(*[st.floats(0, 1e6)] * 3, *[st.booleans()] * 2), st.floats(-1, 1) | st.just(np.nan)
)
def test_no_photo_has_conditions_beyond_those_of_the_fit(read, clarity):
    found = conditions(np.array(read, float), np.array([clarity]))
    assert ((found >= 0) & (found <= 1)).all()


def scored(values, fusion=EVEN, enrolled=1, of_photo=CLEAREST, soundness=1.0, like=1e9):
    """Of people whose three evidences are in standard deviations already."""
    values, asked = np.atleast_2d(values).astype(float), []

    def stage(index, names, columns):
        asked.append(index)
        cohort, everyone = np.ones((3, len(names))), np.ones((len(values), 3))
        return Evidence(names, values[:, columns], cohort, everyone > 0, everyone * like)

    stages = [(["first"], [0]), (["first", "second"], [0, 1]), (["drawn"], [2])]
    scores, _ = fusion.cascade(
        [partial(stage, index, *each) for index, each in enumerate(stages)],
        lambda: of_photo,
        enrolled=enrolled,
        soundness=np.array([soundness]),
    )
    return scores.squeeze(), asked


def test_someone_whose_looks_the_cohort_lacks_needs_a_higher_score():
    assert scored([9, 0, 0], like=0)[0] == pytest.approx(8.2)


def test_a_poor_enrolment_needs_a_higher_score_unless_the_photo_is_easy():
    hard = CLEAREST + np.eye(len(CONDITIONS))[CONDITIONS.index("hard")]
    assert scored([6, 6, 0], soundness=0.6)[0] == pytest.approx(6 * 2**0.5)
    assert scored([6, 6, 0], soundness=0.6, of_photo=hard)[0] == pytest.approx(6 * 2**0.5 / 1.3)
    assert scored([13, 0, 0], soundness=0.6)[0] == pytest.approx(10)
    assert scored([13, 0, 0], soundness=0.85)[0] == pytest.approx(13)
    assert scored([13, 0, 0], soundness=np.nan)[0] == pytest.approx(13)


def test_the_first_stage_takes_every_photo_for_the_clearest():
    fusion = replace(EVEN, reach=np.log(2) * (2 * CLEAREST - TURNED))
    assert scored([12, 12, 12], fusion, of_photo=TURNED)[0] == pytest.approx(6)
    assert scored([8, 8, 8], fusion, of_photo=TURNED)[0] == pytest.approx(8 * 2**0.5)


def test_a_sure_stage_ends_the_comparison_but_a_large_gallery_needs_more():
    assert scored([7, -9, -9]) == (pytest.approx(7), [0])
    assert scored([0, 0, 9]) == (pytest.approx(0, abs=1e-6), [0, 1])
    assert scored([3, 3, 3]) == (pytest.approx(3 + 4.5**0.5), [0, 1, 2])
    assert scored([7, 7, 7], enrolled=100_000)[1] == [0, 1]


def test_a_doubtful_face_is_drawn_only_where_the_drawing_has_the_say_to_save_it():
    def weighing(logit):
        return replace(EVEN, whole=replace(EVEN.whole, logits=np.outer([0, logit], CLEAREST)))

    assert scored([1, 1, 9], weighing(0))[1] == [0, 1, 2]
    assert scored([1, 1, 9], weighing(-2))[1] == [0, 1]


def test_a_poor_drawing_overrules_no_clear_photo():
    before = scored([3, 3, np.nan])[0]
    assert before == pytest.approx(18**0.5)
    assert scored([3, 3, -50])[0] >= before - 0.5


def test_no_evidence_gives_no_score_and_evidence_without_a_weight_counts_for_nothing():
    assert np.isnan(scored([np.nan] * 3)[0])
    assert scored([99, 6, 0], replace(EVEN, cosines=even("second")))[0] == pytest.approx(6)


@given(st.lists(st.tuples(*[st.floats(-9, 9)] * 3), min_size=1, max_size=8))
def test_an_array_of_pairs_scores_as_each_does_alone(pairs):
    assert np.ravel(scored(pairs)[0]) == pytest.approx([float(scored(x)[0]) for x in pairs])


def test_fitted_numbers_read_back():
    fusions = {"own": EVEN, "bare": replace(EVEN, cosines=None)}
    fitted = Fitted(fusions, {"scale": fit_tail(np.arange(500.0))}, "engine")
    assert Fitted.from_dict(fitted.to_dict()).to_dict() == fitted.to_dict()
