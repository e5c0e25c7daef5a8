import dataclasses
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from PIL import Image

import relit
from relit.errors import GalleryError, InputError, NotAcquiredError
from relit.gallery.entries import AlreadyEnrolledError, UnknownSubjectError
from relit.gallery.shortlist import Shortlist
from relit.gallery.store import Card
from relit.io.scan import read_scan
from relit.matching import matchers
from relit.matching.engine.fitted import Fitted
from relit.matching.engine.probe import acquire
from relit.matching.engine.signatures import of_probe
from relit.matching.thresholds import fit_tail

BLACK = np.zeros((200, 200, 3), np.uint8)
UNIFORM = fit_tail(np.linspace(0, 1, 10_001))


def subjects(gallery):
    return [entry.subject for entry in gallery.list()]


def test_a_result_is_true_only_on_a_match(gallery, renders):
    results = [gallery.verify("eileen", p) for p in (renders["eileen"], renders["grace"], BLACK)]
    assert [each.decision for each in results] == ["match", "no_match", "not_acquired"]
    assert [bool(each) for each in results] == [True, False, False]
    assert "no face" in results[2].reason
    with pytest.raises(dataclasses.FrozenInstanceError):
        results[1].decision = "match"


def test_a_photo_is_a_path_bytes_an_image_or_an_array(gallery, renders):
    path = renders["grace"]
    with Image.open(path) as image:
        forms = [path, str(path), path.read_bytes(), image, np.asarray(image)]
        assert len({gallery.verify("grace", form) for form in forms}) == 1


def test_in_a_small_gallery_a_pair_depends_on_nobody_else(gallery, renders):
    before = gallery.verify("eileen", renders["grace"])
    gallery.remove("grace")
    assert relit.Gallery(gallery.path).verify("eileen", renders["grace"]) == before


def test_identify_names_the_enrolled_and_not_strangers(gallery, renders):
    found = gallery.identify(renders["grace"])
    assert found
    assert found.subject == "grace"
    assert [each.subject for each in found.candidates] == ["grace", "eileen"]
    assert found.candidates[0].score == gallery.verify("grace", renders["grace"]).score
    assert not found.extrapolated
    assert gallery.identify(renders["grace"], fpir=1e-9).extrapolated
    assert gallery.identify(BLACK).decision == "not_acquired"
    for name in ("grace", "eileen"):
        relit.Gallery(gallery.path).remove(name)
        stranger = gallery.identify(renders["grace"])
        assert (stranger.decision, stranger.subject, bool(stranger)) == ("unknown", None, False)


def test_the_shortlist_is_exact_and_the_whole_gallery_sets_the_rate(gallery, people, renders):
    person, probe = people["eileen"], acquire(renders["eileen"])
    known = gallery.store.card("eileen")
    kind, entry = known.kind, known.entry
    small = gallery.identify(renders["eileen"], top=1, shortlist=1).candidates[0]
    signatures = np.random.default_rng(0).normal(size=(300, len(known.signature)))
    cards = [
        Card(dataclasses.replace(entry, subject=f"{i}"), kind, s) for i, s in enumerate(signatures)
    ]
    record = person.to_bytes()
    gallery.store.add([(card, record) for card in cards], models={})
    found, size = Shortlist(gallery.store, gallery.roster, gallery.engine).search(probe, 5)
    nearest = np.argsort(-signatures @ of_probe(probe, kind))[:5]
    assert ([card.entry.subject for card in found], size) == (list(map(str, nearest)), 302)
    large = gallery.identify(renders["eileen"], top=1, shortlist=1).candidates[0]
    assert large.threshold > small.threshold


def test_another_processs_change_is_noticed_at_once(gallery, people, renders):
    assert gallery.verify("eileen", renders["eileen"])
    assert gallery.identify(renders["eileen"])
    other = relit.Gallery(gallery.path)
    other.add("eileen", people["grace"], replace=True, allow_duplicate=True)
    assert not gallery.verify("eileen", renders["eileen"])
    other.add("newcomer", people["eileen"])
    assert gallery.identify(renders["eileen"]).subject == "newcomer"
    other.remove("newcomer")
    with pytest.raises(UnknownSubjectError):
        gallery.verify("newcomer", renders["eileen"])


def test_an_expired_person_never_matches(gallery, people, renders):
    expires = datetime.now(UTC) + timedelta(seconds=1)
    gallery.add("eileen", people["eileen"], replace=True, expires=expires)
    gallery.identify(renders["eileen"])
    time.sleep(max((expires - datetime.now(UTC)).total_seconds(), 0))
    assert not gallery.identify(renders["eileen"])
    assert subjects(gallery) == ["grace"]


def test_signatures_follow_the_embedding(engine_with, gallery, renders):
    kinds = []
    for engine in (engine_with("sface"), engine_with(), engine_with("sface")):
        other = relit.Gallery(gallery.path, engine=engine)
        assert other.identify(renders["grace"]).subject == "grace"
        kinds.append(gallery.store.card("grace").kind)
    assert kinds[0] == kinds[2] != kinds[1]
    assert engine.embedders[0].identity in gallery.models()


def test_top_changes_only_how_many_are_shown(gallery, people, renders, monkeypatch):
    eileen = people["eileen"].digest
    monkeypatch.setitem(matchers.MATCHERS, "mine", lambda x: 5 + (x.person.digest == eileen))
    gallery.calibration.write(Fitted(tails={"mine": UNIFORM}))
    for shortlist, expected in ((1, "grace"), (2, "eileen")):
        for top in (1, 2):
            found = gallery.identify(renders["grace"], matcher="mine", top=top, shortlist=shortlist)
            assert (found.subject, len(found.candidates)) == (expected, top)


def test_a_bare_shape_does_not_stop_a_search_by_the_embedding(
    engine_with, gallery, people, portraits
):
    engine_with("sface")
    gallery.add("bare", people["eileen"].bare())
    assert gallery.identify(portraits["grace"], matcher="embedding").subject == "grace"


@pytest.mark.parametrize("matcher", ["image-gs", "raw-gs", "relit-gs"])
def test_the_papers_matchers_match_nobody_until_calibrated(matcher, gallery, portraits):
    result = gallery.verify("grace", portraits["grace"], matcher=matcher)
    assert (result.decision, "calibrate" in result.reason) == ("no_match", True)


def test_the_geometry_image_holds_position_colour_and_visibility(people):
    face = people["grace"].face
    image = face.geometry_image()
    assert np.array_equal(image[..., 3:], np.dstack([face.texture, face.visibility]))
    nearest = image[..., :3].reshape(-1, 3)[image[..., 2].argmax()]
    assert np.linalg.norm(nearest - face.landmarks("multipie")[30]) < 5  # the tip of the nose


def test_bare_shapes_and_textured_faces_share_a_gallery(gallery, people, renders):
    assert not gallery.add("bare", people["eileen"].bare()).textured
    found = gallery.identify(renders["grace"])
    assert (found.subject, len(found.candidates)) == ("grace", 3)


def refuse(pair):
    raise NotAcquiredError("too dark")


@pytest.mark.parametrize("matcher", [refuse, lambda pair: np.nan, lambda pair: np.inf])
def test_a_matchers_failure_is_never_a_match(gallery, renders, monkeypatch, matcher):
    monkeypatch.setitem(matchers.MATCHERS, "fusion", matcher)
    assert gallery.verify("grace", renders["grace"]).decision == "not_acquired"
    assert gallery.identify(renders["grace"]).decision == "not_acquired"


def test_a_new_scale_matches_only_once_calibrated(gallery, renders, monkeypatch):
    monkeypatch.setitem(matchers.MATCHERS, "mine", lambda pair: 0.9995)
    result = gallery.verify("grace", renders["grace"], matcher="mine")
    assert (result.decision, result.score, result.threshold) == ("no_match", 0.9995, None)
    assert "calibrate" in result.reason
    assert "calibrate" in gallery.identify(renders["grace"], matcher="mine").reason
    gallery.calibration.write(Fitted(tails={"mine": UNIFORM}))
    result = gallery.verify("grace", renders["grace"], matcher="mine")
    assert result
    assert result.threshold == pytest.approx(0.999)
    for fmr in (1e-5, 5e-324, 0, 1, np.nan):
        with pytest.raises(InputError):
            gallery.verify("grace", renders["grace"], matcher="mine", fmr=fmr)


def test_threads_give_the_serial_results(gallery, renders):
    calls = [(name, photo) for name in renders for photo in renders.values()] * 2
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda call: gallery.verify(*call), calls))
    assert together == [gallery.verify(*call) for call in calls]


def test_a_refused_enrolment_changes_nothing(gallery, portraits, tmp_path):
    with pytest.raises(InputError, match="no face"):
        relit.Gallery(tmp_path / "new" / "new.db").enroll("ann", BLACK)
    with pytest.raises(GalleryError, match="no gallery"):
        relit.Gallery(tmp_path / "new" / "new.db").identify(portraits["grace"])
    assert not (tmp_path / "new").exists()
    before = gallery.path.read_bytes()
    with pytest.raises(AlreadyEnrolledError):
        gallery.enroll("grace", portraits["eileen"])
    with pytest.raises(InputError):
        gallery.enroll("grace", BLACK, replace=True)
    assert gallery.path.read_bytes() == before


def test_an_encrypted_gallery_gives_the_same_result(gallery, portraits, renders, tmp_path):
    locked = relit.Gallery(tmp_path / "locked.db", key="a key for the tests")
    locked.enroll_bytes("grace", [("me.png", portraits["grace"].read_bytes())])
    assert locked.verify("grace", renders["grace"]) == gallery.verify("grace", renders["grace"])


def test_uploads_never_reach_other_files(gallery, portraits, tmp_path, monkeypatch):
    gallery.export("grace", tmp_path / "grace.obj")
    monkeypatch.chdir(tmp_path)
    upload = (str(tmp_path / "grace.obj"), (tmp_path / "grace.obj").read_bytes())
    with pytest.raises(InputError, match="texture"):
        gallery.enroll_bytes("x", [upload])
    for files, more in (([("a.png", str(portraits["grace"]))], {}), ([], {"depth": "a.png"})):
        with pytest.raises(InputError, match="bytes"):
            gallery.enroll_bytes("x", files, **more)
    assert subjects(gallery) == ["eileen", "grace"]


def test_an_exported_face_enrols_as_the_same_person(gallery, renders, tmp_path):
    scan = gallery.export("grace", tmp_path / "grace.glb")
    assert len(read_scan(tmp_path / "grace.glb").triangles) == len(scan.triangles)
    gallery.enroll("copy", tmp_path / "grace.glb", allow_duplicate=True)
    assert gallery.verify("copy", renders["grace"])


def test_relighting_brings_the_face_nearer_to_the_photo(gallery, renders):
    shown = gallery.explain("grace", renders["grace"])
    assert shown.verification == gallery.verify("grace", renders["grace"])
    photo, posed, relit_face = (
        np.float32(each[90:190, 90:166]) for each in (shown.photo, shown.posed, shown.relit)
    )
    assert np.abs(relit_face - photo).mean() < 0.5 * np.abs(posed - photo).mean()
    assert gallery.relight("grace", renders["grace"]).shape == (256, 256, 3)
