from dataclasses import replace

import numpy as np
import pytest

import relit
from relit.errors import InputError
from relit.evaluation.calibrate import calibrate
from relit.io.photo import Photo, write_photo
from relit.matching import matchers
from relit.matching.engine.fitted import Fitted
from relit.matching.engine.probe import acquire
from relit.matching.thresholds import fit_tail
from relit.workflows import comparing
from relit.workflows.parallel import Workers

HERE = Workers(jobs=1)
LABELS = ["grace"] * 20 + [f"stranger {i}" for i in range(20)]


@pytest.fixture
def listing(renders, tmp_path, monkeypatch):
    """Writes a list of distinct photos, which the matcher "mine" scores by their numbers.

    Grace's first 20 score 1,000 as her. Any other pair scores the photo's number, or 100 more
    once it is spoiled.
    """
    probe = acquire(renders["grace"])

    def probe_of(_, shown):
        number = int(getattr(shown, "path", shown).stem) + 100 * hasattr(shown, "seed")
        return replace(probe, photo=Photo(probe.photo.pixels, name=str(number)))

    def mine(pair):
        number, is_grace = int(pair.probe.photo.name), pair.person.digest == grace[0]
        return 1000 if is_grace and number % 100 < 20 else number

    def write(gallery, labels, numbers=None):
        grace[:] = [gallery.person("grace").digest]
        rows = list(zip(labels, numbers or range(len(labels)), strict=True))
        for _, number in rows:
            write_photo(tmp_path / f"{number}.png", np.full((16, 16), number, np.uint8))
        (tmp_path / "p.csv").write_text(
            "subject,path\n" + "".join(f"{a},{b}.png\n" for a, b in rows)
        )
        return tmp_path / "p.csv"

    grace = []
    monkeypatch.setattr(comparing, "probe_of", probe_of)
    monkeypatch.setitem(matchers.MATCHERS, "mine", mine)
    return write


def run(gallery, probes, fmr=0.1):
    return calibrate(gallery, probes, matcher="mine", fmr=fmr, workers=HERE)


def test_a_new_threshold_holds_on_spoiled_copies_too_and_is_kept(gallery, listing, renders):
    (scale,) = run(gallery, listing(gallery, LABELS)).scales
    # Of 60 impostor pairs six may pass: the spoiled photos 37 to 39, against two people each.
    assert (scale.impostors, scale.genuine, scale.missed) == (60, 20, 0)
    assert scale.threshold == pytest.approx(136)
    judge = relit.Gallery(gallery.path).judge("mine")
    assert judge.threshold("mine", 0.1) == scale.threshold


@pytest.mark.parametrize(("shipped", "expected"), [(500, 500), (0, 36)])
def test_a_threshold_may_rise_above_the_shipped_one_and_never_falls_below(
    shipped, expected, gallery, listing
):
    tails = {"mine": fit_tail(np.linspace(shipped, shipped + 0.001, 1000))}
    gallery.engine.fitted = gallery.engine.fitted | Fitted(tails=tails)
    (scale,) = run(gallery, listing(gallery, LABELS)).scales
    assert scale.threshold == pytest.approx(expected, abs=0.6)


def test_mislabelled_rows_are_named_and_left_out(gallery, listing, caplog):
    result = run(gallery, listing(gallery, ["Grace", "eileen", *LABELS[2:]]))
    assert result.suspects == [2, 3]
    assert "line 2: this looks like 'grace', not 'Grace'" in caplog.text
    assert result.scales[0].threshold < 140


@pytest.mark.parametrize(
    ("labels", "numbers", "fmr", "message"),
    [
        (LABELS, None, 1e-3, "needs 3,000 scores"),
        (LABELS, [1] * 40, 0.1, "distinct photos of 8 people"),
        (LABELS * 2, [*range(40)] * 2, 0.04, "has 60"),
        (["grace"] * 40, None, 0.1, "8 people"),
        (["nobody"], None, 0.1, "no genuine"),
        ([""], None, 0.1, "line 2"),
    ],
)
def test_a_list_that_cannot_show_the_rate_changes_nothing(
    labels, numbers, fmr, message, gallery, listing
):
    with pytest.raises(InputError, match=message):
        run(gallery, listing(gallery, labels, numbers), fmr)
    assert not gallery.calibration.read().tails


def test_a_calibration_serves_only_its_own_engine(gallery, listing, tmp_path, caplog):
    run(gallery, listing(gallery, LABELS))
    other = relit.Gallery(gallery.path, engine=relit.Engine([], depth_models=tmp_path))
    assert other.judge("mine").threshold("mine", 0.1) is None
    assert "another engine" in caplog.text
    gallery.calibration.reset()
    assert gallery.judge("mine").threshold("mine", 0.1) is None
