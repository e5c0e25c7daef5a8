import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from shadowed import portrait, with_bar

from relit.errors import InputError, NotAcquiredError
from relit.io.photo import Photo
from relit.lighting.deshadow import remove_shadows
from relit.matching.baselines import descriptor_matchers
from relit.matching.engine.pair import Pair
from relit.matching.engine.probe import Probe, acquire
from relit.matching.matchers import matcher_named
from relit.shape.landmarks import View
from relit.shape.picture import render
from relit.shape.pose import Pose


@pytest.fixture(scope="module")
def both(people):
    """The portrait's person, and another."""
    return people["eileen"], people["grace"]


@pytest.mark.parametrize("name", ["TT-LPQ-8x8", "deshadow-web-lgbp-4x4", "chromaticity-lgbp-4x4"])
def test_the_right_person_scores_highest(both, name):
    probe = acquire(with_bar(portrait()))
    right, wrong = (matcher_named(name)(Pair(probe, person)) for person in both)
    assert wrong < right < 0


@pytest.mark.parametrize("name", ["lbp", "tt-lpq", "he-lgbp"])
def test_one_histogram_tells_faces_apart_when_they_are_equally_sharp(both, name):
    probe = acquire(render(both[0].face, View(Pose.looking(256, yaw=5, side_mm=280)), (256, 256)))
    right, wrong = (matcher_named(name)(Pair(probe, person)) for person in both)
    assert wrong < right < 0


def test_the_prefix_scores_the_photo_that_shadow_removal_gives(both):
    probe = acquire(with_bar(portrait()))
    lifted = Probe(
        Photo(remove_shadows(probe.photo.pixels, [probe.found])[0]), probe.found, probe.engine
    )
    plain, by_hand = (matcher_named("lgbp-4x4")(Pair(each, both[1])) for each in (probe, lifted))
    score = matcher_named("deshadow-lgbp-4x4")(Pair(probe, both[1]))
    assert abs(score - by_hand) < abs(score - plain) / 3


@pytest.mark.parametrize("name", ["tt", "lbp-tt", "tt-tt-lbp", "lbp-4x5", "deshadow", "lbp\n"])
def test_other_names_are_refused_with_the_pattern(name):
    with pytest.raises(InputError, match="NORMALISER"):
        matcher_named(name)


def test_each_side_is_described_once_and_no_probe_is_kept(both, monkeypatch):
    calls, original = [], descriptor_matchers.tight_grey
    monkeypatch.setattr(
        descriptor_matchers, "tight_grey", lambda *given: calls.append(1) or original(*given)
    )
    probes = [acquire(portrait()), acquire(with_bar(portrait()))]
    scores = [matcher_named("dog-lpq")(Pair(each, one)) for each in probes for one in both]
    assert (len(calls), len(np.unique(scores))) == (4, 4)
    kept = weakref.ref(probes.pop())
    gc.collect()
    assert kept() is None


def test_a_grey_probe_is_not_acquired_by_the_chromaticity_method(both):
    with pytest.raises(NotAcquiredError, match="grey"):
        matcher_named("chromaticity-lbp")(Pair(acquire(portrait()[..., 1]), both[0]))


def test_the_score_command_takes_these_names(cli, gallery, portraits, tmp_path):
    probes, scores = tmp_path / "probes.csv", tmp_path / "scores.csv"
    probes.write_text(f"subject,path\ngrace,{portraits['grace']}\n")
    assert cli("score", gallery.path, probes, "-o", scores, "--matcher", "tt-lbp-4x4").status == 0
    rows = pd.read_csv(scores)
    assert rows.loc[rows["score"].idxmax(), "bio_ref_subject_id"] == "grace"
