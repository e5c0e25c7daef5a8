import gc
import weakref

import numpy as np
import pytest

import relit
from relit.errors import InputError, ModelError
from relit.evaluation.protocols import PROTOCOLS
from relit.evaluation.refit import Trial, refit
from relit.matching.engine.cohort import FEWEST_OWN, synthetic_people
from relit.matching.engine.person import Person
from relit.matching.matchers import score_scale
from relit.networks.embedding import Embedder
from relit.workflows.processes import GalleryOrder, with_gallery


def test_the_shipped_fit_belongs_to_this_engine_and_covers_every_install(engine_with):
    both = engine_with("intel", "sface")
    assert both.fitted.measured_by == both.measuring_identity, "run relit.evaluation.refit"
    for embedders in ((), both.embedders[:1], both.embedders[1:], both.embedders):
        for textured, own in np.ndindex(2, 2):
            scale = score_scale("fusion", embedders, textured=textured, own=own)
            assert both.fitted.tails[scale].supports(1e-3)


def test_no_fit_is_shipped_from_a_sample(engine, tmp_path):
    whole = [Trial(each, tmp_path, tmp_path, engine) for each in PROTOCOLS.values()]
    for trials in (
        whole[1:],
        [*whole[1:], Trial(whole[0].protocol, tmp_path, tmp_path, engine, 9)],
    ):
        with pytest.raises(InputError, match="sample"):
            refit(trials)


def test_two_galleries_differ_and_the_environment_is_read_once(
    engine_with, gallery, renders, monkeypatch
):
    monkeypatch.setenv("RELIT_EMBEDDING", "none")
    plain, full = (relit.Gallery(gallery.path, engine=x) for x in (None, engine_with("sface")))
    monkeypatch.setenv("RELIT_EMBEDDING", "absent.onnx")
    assert (len(plain.engine.embedders), len(full.engine.embedders)) == (0, 1)
    assert plain.engine.identity != full.engine.identity
    assert len({each.verify("grace", renders["grace"]).score for each in (plain, full)}) == 2
    with pytest.raises(ModelError, match=r"absent\.onnx"):
        relit.Gallery(gallery.path).verify("grace", renders["grace"])


def test_decoding_computes_nothing_and_later_embeddings_are_saved(
    engine_with, portraits, tmp_path, monkeypatch
):
    engine, path = engine_with("sface"), tmp_path / "people.db"
    relit.Gallery(path, engine=engine_with()).enroll("grace", portraits["grace"])
    gallery = relit.Gallery(path, engine=engine)
    assert not Person.from_bytes(gallery.store.record(gallery.store.card("grace"))).embeddings
    made = gallery.person("grace").embeddings
    monkeypatch.delattr(Embedder, "__call__")
    assert relit.Gallery(path, engine=engine).person("grace").embeddings.keys() == made.keys()


def test_a_worker_with_another_engine_refuses(gallery):
    order = GalleryOrder.of(gallery)
    assert len(with_gallery(order, relit.Gallery.list)) == 2
    stale = type(order.engine)(**vars(order.engine) | {"identity": "another"})
    with pytest.raises(ModelError, match="engine differs"):
        with_gallery(GalleryOrder(order.path, None, stale), relit.Gallery.list)


@pytest.mark.parametrize("by_another", [False, True])
def test_no_cache_keeps_a_removed_face(by_another, gallery, renders):
    for matcher in ("fusion", "image-gs", "unlit-gs", "tt-lbp", "cgan-fusion"):
        gallery.verify("grace", renders["grace"], matcher=matcher)
    gallery.identify(renders["grace"])
    face = weakref.ref(gallery.person("grace").face)
    (relit.Gallery(gallery.path) if by_another else gallery).remove("grace")
    if by_another:
        gallery.verify("eileen", renders["grace"])
    gc.collect()
    assert face() is None


def test_a_gallery_is_its_own_cohort_once_it_has_enough_different_faces(gallery, people, renders):
    for index in range(FEWEST_OWN):
        gallery.add(f"copy {index}", people["eileen"], allow_duplicate=True)
    assert not gallery.judge().cohort(True).own
    for index, person in enumerate(synthetic_people(gallery.engine.embedders)[: FEWEST_OWN - 2]):
        gallery.add(f"other {index}", person, allow_duplicate=True)
    assert gallery.judge().cohort(True).own
    result, found = gallery.verify("grace", renders["grace"]), gallery.identify(renders["grace"])
    assert result
    assert (found.subject, found.candidates[0].score) == ("grace", result.score)
    assert relit.Gallery(gallery.path).verify("grace", renders["grace"]) == result
    assert not gallery.verify("eileen", renders["grace"])
