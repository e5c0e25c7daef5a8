from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from mitsuba_faces import trace
from skimage import data as samples

from relit import Engine
from relit.errors import InputError
from relit.gallery.enrolment import person_from_photos
from relit.io.colour import to_integers
from relit.matching.engine import signatures
from relit.matching.engine.pair import Pair
from relit.matching.engine.person import Person
from relit.matching.engine.probe import acquire
from relit.matching.matchers import matcher_named
from relit.matching.thresholds import DEFAULT_FMR
from relit.shape.pose import Pose

POSE = Pose.looking(112, yaw=30, pitch=-8, side_mm=260)


@pytest.fixture(scope="module")
def traced(people):
    """Each person, turned and lit from one side by another renderer."""
    lights = [[0.1, 0.25, 0.3], [-0.7, 0.1, 0.25]]
    return {
        name: to_integers(trace(person.face.shape, person.face.texture, POSE, 112, lights))
        for name, person in people.items()
    }


def test_registration_finds_the_pose_better_than_landmarks_alone(people, traced):
    face, probe = people["grace"].face, acquire(traced["grace"])
    points = face.landmarks("multipie")[17:]

    def error(pose):
        return np.linalg.norm((pose.project(points) - POSE.project(points))[:, :2], axis=1).mean()

    registered = error(Pair(probe, people["grace"]).view.pose)
    assert registered / POSE.scale < 1.2
    assert registered < 0.5 * error(probe.found.view.pose)


@pytest.mark.parametrize("name", ["fusion", "raw-gs", "unlit-gs", "relit-gs", "relit-cwssim"])
def test_each_matcher_prefers_the_right_person(name, people, traced):
    for subject, photo in traced.items():
        probe = acquire(photo)
        scores = {key: matcher_named(name)(Pair(probe, each)) for key, each in people.items()}
        assert max(scores, key=scores.get) == subject


def test_relighting_raises_a_true_score(people, traced):
    pair = Pair(acquire(traced["eileen"]), people["eileen"])
    assert matcher_named("relit-gs")(pair) > matcher_named("raw-gs")(pair) + 0.05


def test_the_fusion_decides_without_an_embedding(people, traced):
    engine = Engine([])
    threshold = engine.fitted.tails["fusion/no-embedding/few"].threshold(DEFAULT_FMR)
    probe = acquire(traced["grace"], engine)
    same, other = (Pair(probe, people[name]).score for name in ("grace", "eileen"))
    assert same > threshold > other


def test_a_clear_true_photo_stops_at_the_first_embedding(engine_with, people, portraits):
    probe = acquire(portraits["grace"], engine_with("sface"))
    assert Pair(probe, people["grace"]).score > 5
    assert not {"restored", "small"} & vars(probe).keys()
    assert Pair(probe, people["eileen"]).score < 2


@pytest.mark.parametrize("name", ["brick", "cat", "coffee", "grass", "moon", "rocket", "noise"])
def test_scenery_and_noise_never_match(name, gallery):
    noise = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)
    photo = noise if name == "noise" else getattr(samples, name)()
    for size in (64, 300):
        assert not gallery.identify(cv2.resize(photo, (size, size)), fpir=0.002)


def test_a_person_reads_back_as_stored(people, engine):
    person = people["eileen"]
    again = Person.from_bytes(person.to_bytes())
    assert np.array_equal(again.face.shape, person.face.shape)
    assert np.array_equal(again.face.texture, person.face.texture)
    assert np.array_equal(*(signatures.of_person(each, engine) for each in (again, person)))
    assert Person.from_bytes(person.bare().to_bytes()).face.texture is None


def test_a_texture_signature_shortlists_without_an_embedding(people, traced):
    plain = {name: signatures.of_person(each, Engine([])) for name, each in people.items()}
    for subject, photo in traced.items():
        signature = signatures.of_probe(acquire(photo), "texture")
        assert max(plain, key=lambda name: plain[name] @ signature) == subject


def test_photos_of_two_people_are_refused(portraits, engine):
    with pytest.raises(InputError, match="same person"):
        person_from_photos(list(portraits.values()), engine)


def test_eight_threads_give_the_serial_scores(people, traced):
    jobs = [(photo, person) for photo in traced.values() for person in people.values()]

    def score(job):
        pair = Pair(acquire(job[0]), job[1])
        return pair.score, matcher_named("relit-gs")(pair)

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(score, jobs * 4)) == [score(job) for job in jobs] * 4


def test_a_real_dark_side_lit_photo_is_verified(data, gallery):
    gallery.enroll("one", data / "yale" / "yaleB01" / "scan.glb")
    assert gallery.verify("one", data / "yale" / "yaleB01" / "A+070E+00.png")
    assert not gallery.verify("one", data / "yale" / "yaleB02" / "A+070E+00.png")
