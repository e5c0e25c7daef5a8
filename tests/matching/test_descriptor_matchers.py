import gc
import weakref

import numpy as np
import pytest
from shadowed import portrait, with_bar

from relit.errors import InputError, NotAcquiredError
from relit.matching import descriptor_matchers
from relit.matching.matchers import matcher_named
from relit.matching.pair import Pair
from relit.matching.person import Person
from relit.matching.probe import acquire
from relit.shape.face import Face
from relit.shape.photofit import lift_view


@pytest.fixture(scope="module")
def people():
    """The portrait's person, and the template's drawn face."""
    probe, mean = acquire(portrait()), Face.average()
    texture = lift_view(probe.photo.pixels, mean.surface, probe.found.view).texture
    return [Person(Face(mean.shape, each, mean.visibility)) for each in (texture, mean.colours())]


@pytest.mark.parametrize("name", ["lbp", "TT-LPQ", "deshadow-web-lgbp-4x4", "chromaticity-lbp-8x8"])
def test_the_right_person_scores_highest(people, name):
    probe = acquire(with_bar(portrait()))
    right, wrong = (matcher_named(name)(Pair(probe, person)) for person in people)
    assert wrong < right < 0


def test_shadow_removal_brings_a_shadowed_probe_closer(people):
    pair = Pair(acquire(with_bar(portrait(), softness=4)), people[0])
    assert matcher_named("deshadow-lgbp-4x4")(pair) > matcher_named("lgbp-4x4")(pair)


@pytest.mark.parametrize("name", ["tt", "lbp-tt", "tt-tt-lbp", "lbp-4x5", "deshadow", "lbp\n"])
def test_other_names_are_refused_with_the_pattern(name):
    with pytest.raises(InputError, match="NORMALISER"):
        matcher_named(name)


def test_each_side_is_described_once_and_no_probe_is_kept(people, monkeypatch):
    calls, original = [], descriptor_matchers.tight_grey
    monkeypatch.setattr(
        descriptor_matchers, "tight_grey", lambda *given: calls.append(1) or original(*given)
    )
    probes = [acquire(portrait()), acquire(with_bar(portrait()))]
    scores = [matcher_named("dog-lpq")(Pair(each, one)) for each in probes for one in people]
    assert (len(calls), len(np.unique(scores))) == (4, 4)
    kept = weakref.ref(probes.pop())
    gc.collect()
    assert kept() is None


def test_a_grey_probe_is_not_acquired_by_the_chromaticity_method(people):
    with pytest.raises(NotAcquiredError, match="grey"):
        matcher_named("chromaticity-lbp")(Pair(acquire(portrait()[..., 1]), people[0]))
