from dataclasses import replace

import numpy as np
import pytest

from relit.arrays import floats, unit
from relit.gallery.enrolment import person_from_photos
from relit.matching.engine.person import Person
from relit.matching.engine.probe import acquire
from relit.matching.engine.references import (
    REFERENCES,
    RENDERED_VIEWS,
    Embeddings,
    References,
    smears,
)

AHEAD, SMEARED = np.array([0, 0, 1]), REFERENCES.index("smeared")


def made_up(random):
    """Someone whose vectors share half of their length."""
    own = unit(random.normal(size=128))
    sizes = 2, len(RENDERED_VIEWS), 2, 5
    return Embeddings(*(floats(unit(own + unit(random.normal(size=(n, 128))))) for n in sizes))


def test_the_blend_of_smears_leans_to_the_photos_own_and_hardly_helps_a_stranger():
    random = np.random.default_rng(0)
    people = [made_up(random) for _ in range(200)]
    photo, means = people[0].smeared[2], unit(np.array([x.smeared.sum(0) for x in people]))
    gains = References(people).cosines(photo, AHEAD)[:, SMEARED] - means @ photo
    assert gains[0] > 0.12
    assert gains[1:].mean() < 0.025


def test_stacked_people_score_as_each_does_alone():
    random = np.random.default_rng(1)
    people = [made_up(random) for _ in range(4)]
    photo, side = people[0].photos[0], unit(np.array([1, 0.2, 1]))
    alone = [References([each]).cosines(photo, side)[0] for each in people]
    assert References(people).cosines(photo, side) == pytest.approx(np.array(alone), abs=1e-6)


def test_each_shake_spreads_a_point_its_own_way_and_keeps_its_light():
    point = np.zeros((41, 41), np.float32)
    point[20, 20] = 1
    places = np.indices(point.shape).reshape(2, -1)[::-1]
    for degrees, smear in zip((0, 45, 90, 135), smears(point)[1:], strict=True):
        spreads, axes = np.linalg.eigh(np.cov(places, aweights=smear.ravel().clip(0)))
        along = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        assert abs(axes[:, 1] @ along) == pytest.approx(1)
        assert spreads[1] > 6 * spreads[0]
        assert smear.sum() == pytest.approx(1)


def test_the_smeared_face_has_no_surround(portraits, engine):
    probe = acquire(portraits["eileen"], engine)
    assert probe.face_alone[55:95, 40:72] == pytest.approx(probe.aligned[55:95, 40:72], abs=1e-5)
    assert probe.face_alone[[0, 0, -1, -1], [0, -1, 0, -1]] == pytest.approx(0.5)


def test_a_record_without_smears_gains_them_and_keeps_its_photos_vectors(portraits, engine_with):
    engine = engine_with("sface")
    person = person_from_photos([portraits["grace"]], engine)
    ((model, whole),) = person.embeddings.items()
    earlier = replace(person, embeddings={model: replace(whole, smeared=np.empty(0))})
    gained = Person.from_bytes(earlier.to_bytes()).completed(engine.embedders).embeddings[model]
    assert np.array_equal(gained.photos, whole.photos)
    assert np.vecdot(gained.smeared, whole.smeared).min() > 0.5
