"""What must not change unnoticed: galleries that a release wrote, and the scores themselves.

Commit 1dc94e0 wrote the galleries in `pinned/` from the demo's portraits. Never write them again.
After a change that is meant to move scores, raise the engine's `REVISION`, refit, and run
`RELIT_PIN=1 pytest tests/test_pinned.py`.
"""

import json
import os
import shutil
from pathlib import Path

import cv2
import pytest

import relit
from relit.workflows.demo import side_lit

PINNED = Path(__file__).with_name("pinned")
KEYS = {"plain": None, "encrypted": "the key of the pinned gallery"}
MATCHERS = ("fusion", "relit-gs", "relit-cwssim", "tt-lbp", "cgan-fusion")


def opened(kind, folder, engine=None):
    path = shutil.copy(PINNED / f"format-1-{kind}.db", folder)
    return relit.Gallery(path, key=KEYS[kind], engine=engine)


@pytest.mark.parametrize("kind", KEYS)
def test_a_gallery_of_format_1_opens_whole_and_matches(kind, portraits, tmp_path):
    gallery = opened(kind, tmp_path)
    bare, eileen, grace = gallery.list()
    assert (bare.subject, bare.textured, grace.textured) == ("bare", False, True)
    assert (eileen.consent, eileen.expires.year) == ("public domain", 2999)
    assert gallery.export("bare").texture is None
    for name, photo in portraits.items():
        assert gallery.export(name).texture.shape == (256, 256, 3)
        assert gallery.identify(photo).subject == name
        assert [bool(gallery.verify(each, photo)) for each in portraits] == [
            each == name for each in portraits
        ]


def test_an_old_calibration_gives_way_to_the_shipped_threshold(portraits, tmp_path, caplog):
    """The encrypted gallery holds a calibration that would let everybody in."""
    old, plain = (opened(kind, tmp_path) for kind in ("encrypted", "plain"))
    result = old.verify("eileen", portraits["grace"])
    assert not result
    assert result.threshold == plain.verify("eileen", portraits["grace"]).threshold
    assert caplog.text.count("calibrated with another engine") == 1


@pytest.mark.parametrize("embeddings", ["", "sface", "intel sface"])
def test_scores_are_the_golden_ones(embeddings, engine_with, tmp_path):
    engine = engine_with(*embeddings.split(), exact=True)
    gallery, scores = opened("plain", tmp_path, engine), {}
    for shown in ("eileen", "grace"):
        side = side_lit(gallery.person(shown).face)
        far = cv2.resize(side, (56, 56), interpolation=cv2.INTER_AREA) // 3
        for kind, photo in (("side-lit", side), ("far", far)):
            for claimed in ("eileen", "grace", "bare"):
                for matcher in MATCHERS[:1] if embeddings else MATCHERS:
                    result = gallery.verify(claimed, photo, matcher=matcher)
                    scores[f"{kind} {shown} as {claimed} by {matcher}"] = result.score
    file = PINNED / f"scores-{embeddings.replace(' ', '-') or 'none'}.json"
    if os.environ.get("RELIT_PIN"):
        golden = json.loads(file.read_text()) if file.exists() else {}
        assert golden.get("engine") != engine.identity, "raise the engine's REVISION first"
        file.write_text(json.dumps({"engine": engine.identity, "scores": scores}, indent=1) + "\n")
    golden = json.loads(file.read_text())
    # Other processors round otherwise, and an iterated fit carries that along.
    assert scores == pytest.approx(golden["scores"], rel=0.02, abs=0.01)
    assert golden["engine"] == engine.identity
