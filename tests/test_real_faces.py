"""Floors on real people, with default settings. The shipped fit has seen these people, so this
guards against a change for the worse, and measures nothing."""

import csv

import numpy as np
import pytest

import relit
from relit.evaluation.calibrate import calibrate
from relit.io.lists import read_enrolment_list, read_probe_list
from relit.matching.engine.conditions import CLEAREST
from relit.networks.embedding import SIZE
from relit.workflows.enrolling import enroll_list
from relit.workflows.parallel import Workers
from relit.workflows.scoring import score_list

HERE = Workers(jobs=1)


def written(path, rows):
    path.write_text("subject,path\n" + "".join(f"{row.subject},{row.path}\n" for row in rows))
    return path


def study(folder, probes, people, count, engine, tmp_path):
    """A seeded sample of people, of whom a quarter stay strangers, and a list of their probes."""
    random, rows = np.random.default_rng(0), read_enrolment_list(folder / "enroll.csv")
    chosen = random.permutation(sorted({row.subject for row in rows}))[:people].tolist()
    gallery = relit.Gallery(tmp_path / "people.db", engine=engine)
    enrolment = written(tmp_path / "e.csv", [x for x in rows if x.subject in chosen[people // 4 :]])
    assert not enroll_list(gallery, enrolment, workers=HERE).problems
    listed = [row for row in read_probe_list(folder / probes) if row.subject in chosen]
    return gallery, written(tmp_path / "p.csv", random.permutation(listed)[:count])


def errors(gallery, probes):
    score_list(gallery, probes, output := probes.with_name("s.csv"), workers=HERE)
    with output.open(newline="") as file:
        rows = list(csv.DictReader(file))
    match = np.array([row["match"] == "1" for row in rows])
    same = np.array([row["bio_ref_subject_id"] == row["probe_subject_id"] for row in rows])
    return 1 - match[same].mean(), match[~same].sum()


@pytest.mark.parametrize(
    ("folder", "probes", "people", "most_missed"),
    [
        ("muct", "probes-door.csv", 32, 0.35),
        ("muct", "probes.csv", 8, 0.0),
        ("yale", "probes-far.csv", 20, 0.3),
        ("orl", "probes.csv", 20, 0.02),
    ],
)
def test_misses_and_false_matches(folder, probes, people, most_missed, data, engine_with, tmp_path):
    engine = engine_with("intel", "sface")
    missed, false = errors(*study(data / folder, probes, people, 100, engine, tmp_path))
    assert missed <= most_missed
    assert false <= 4  # of at most 2,400 pairs


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_users_embedding_is_weighed_by_calibrate_and_a_useless_one_gets_no_say(
    data, engine_with, tmp_path
):
    import torch

    from relit.training.fitting import export_onnx

    torch.manual_seed(0)
    corner = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 2, SIZE), torch.nn.Flatten())
    export_onnx(corner, (3, SIZE, SIZE), tmp_path / "corner.onnx")
    engine = engine_with("intel", tmp_path / "corner.onnx")
    gallery, probes = study(data / "muct", "probes.csv", 20, 60, engine, tmp_path)
    assert errors(gallery, probes) == (1, 0)
    calibrate(gallery, probes, fmr=0.01, workers=HERE)
    (fusion,) = gallery.calibration.read().fusions.values()
    names = fusion.cosines.names
    says = fusion.cosines.weights(names, CLEAREST) * np.sqrt(fusion.cosines.covariance.diagonal())
    own, stock = (
        says[np.strings.startswith(names, each.name)].sum() for each in reversed(engine.embedders)
    )
    assert own < stock / 2
    rows = [row for row in read_probe_list(probes) if gallery.store.entry(row.subject)][:10]
    assert all(gallery.verify(row.subject, row.path, fmr=0.01) for row in rows)
