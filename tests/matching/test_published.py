"""The papers' methods that go by name on the command line."""

import numpy as np
import pandas as pd
import pytest

import relit
from relit.errors import InputError
from relit.io.scan import write_scan
from relit.shape.face import Face
from relit.shape.template import template


def head(seed):
    shape = template().shape(np.random.default_rng(seed).normal(size=80))
    return Face(shape, None, Face.average().visibility).to_scan()


def test_a_scan_is_likest_its_own_enrolment_and_meets_no_other_matcher(tmp_path, portraits):
    gallery = relit.Gallery(tmp_path / "scans.db")
    for seed in (0, 1):
        gallery.enroll(str(seed), head(seed))
    write_scan(probe := tmp_path / "probe.glb", head(1))
    other, own = (gallery.verify(name, probe, matcher="ur3d") for name in "01")
    assert own.score > other.score / 4
    assert not own  # There is no threshold until it is calibrated.
    with pytest.raises(InputError, match="--matcher ur3d"):
        gallery.verify("1", probe)
    with pytest.raises(InputError, match="only verify and score"):
        gallery.identify(probe, matcher="ur3d")
    with pytest.raises(InputError, match="is a photo"):
        gallery.verify("1", portraits["grace"], matcher="ur3d")


def test_min_max_fusion_sums_the_matchers_and_decides_nothing(cli, gallery, renders, tmp_path):
    (listed := tmp_path / "probes.csv").write_text(f"subject,path\ngrace,{renders['grace']}\n")
    command = "score", gallery.path, listed, "--matcher", "fusion", "--matcher", "relit-gs", "-j", 1
    assert cli(*command, "-o", tmp_path / "each.csv").status == 0
    assert cli(*command, "-o", tmp_path / "fused.csv", "--norm", "minmax").status == 0
    parts = [pd.read_csv(tmp_path / f"each-{x}.csv").score for x in ("fusion", "relit-gs")]
    fused = pd.read_csv(tmp_path / "fused.csv")
    expected = sum((x - x.min()) / (x.max() - x.min()) for x in parts)
    assert list(fused.score) == pytest.approx(list(expected), abs=1e-4)
    assert not fused["match"].any()


def test_the_thesis_edge_mask_is_a_method_of_its_own(portraits):
    published, ours = (
        relit.deshadow(portraits["grace"], method=x) for x in ("published", "chromaticity")
    )
    assert published.shape == ours.shape
    assert (published != ours).any()
