import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relit.evaluation.fusion_fit import fit_stage


def pairs(seed, count=40_000):
    """A cosine whose genuine mean lies 3 above an impostor's, which moves with the noise."""
    random = np.random.default_rng(seed)
    genuine, noise = random.random(count) < 0.2, random.normal(size=count)
    cosine = 3 * genuine + 2 * noise + random.normal(size=count)
    return {"cosine": cosine, "useless gs": random.normal(size=count), "noise": noise}, genuine


@pytest.fixture(scope="module")
def stage():
    figures, genuine = pairs(0)
    return fit_stage(figures, genuine, 1 / np.where(genuine, genuine.sum(), (~genuine).sum()))


def test_the_fit_finds_the_true_log_likelihood_ratio(stage):
    figures, _ = pairs(1, 2000)
    evidence = np.column_stack([figures[name] for name in stage.evidence])
    truth = 3 * (figures["cosine"] - 2 * figures["noise"]) - 4.5
    assert np.median(np.abs(stage(evidence, figures["noise"][:, None]) - truth)) < 0.4


@given(noise=st.floats(-1e6, 1e6), low=st.floats(-9, 9), rise=st.floats(0.01, 9))
def test_more_alike_never_scores_lower_whatever_the_conditions(stage, noise, low, rise):
    scores = stage(np.array([[low, 0], [low + rise, 0], [low, rise]]), np.full((3, 1), noise))
    assert scores[0] <= scores[1:].min()
