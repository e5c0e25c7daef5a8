"""The 3D-to-3D comparison, on synthetic heads."""

from dataclasses import replace

import numpy as np
import pytest

from relit.matching.shapes import shape_similarity
from relit.shape.face import Face
from relit.shape.pose import rotation_from
from relit.shape.scanfit import fit_scan
from relit.shape.template import displacement, template


def head(seed, smile=0.0):
    shape = template().shape(np.random.default_rng(seed).normal(size=80))
    shape += displacement(template().expression, np.eye(8)[0] * smile, len(shape))
    return replace(Face.average(), shape=shape)


def test_pose_and_size_do_not_count():
    face = head(0)
    moved = replace(face, shape=np.float32(1.2 * face.shape @ rotation_from([0.2, -0.3, 0.1]) + 9))
    assert shape_similarity(moved, face) == pytest.approx(0, abs=1e-3)
    assert shape_similarity(head(1), face) == pytest.approx(shape_similarity(face, head(1)))


def test_a_noisy_scan_of_a_smile_is_nearer_its_owner_than_any_two_people_are():
    gallery, scores = [head(seed) for seed in range(20)], []
    for seed in range(3):
        scan = head(seed, smile=0.5).to_scan()
        noise = np.random.default_rng(seed).normal(0, 0.2, scan.vertices.shape)
        probe = fit_scan(replace(scan, vertices=np.float32(scan.vertices + noise))).face
        scores.append([shape_similarity(probe, each) for each in gallery])
    own = np.eye(3, 20, dtype=bool)
    assert np.array(scores)[own].min() > np.array(scores)[~own].max()


def test_what_either_scan_missed_does_not_count():
    face, other = head(0), head(1)
    left = np.float32(np.arange(256) < 110) * face.visibility
    mixed = np.concatenate([face.shape[:, :70], other.shape[:, 70:]], 1)
    assert shape_similarity(Face(mixed, None, left), face) == pytest.approx(0, abs=1e-3)
    assert np.isnan(shape_similarity(Face(mixed, None, left), Face(mixed, None, 1 - left)))
