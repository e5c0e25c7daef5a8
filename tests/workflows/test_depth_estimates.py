import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial import ConvexHull

import relit
from relit.errors import InputError, ModelError, NotAcquiredError
from relit.io.depth import depth_to_points, read_depth
from relit.io.photo import read_photo
from relit.io.scan import read_scan
from relit.matching import depth_matchers
from relit.matching.engine.pair import Pair
from relit.matching.engine.probe import acquire
from relit.matching.matchers import matcher_named
from relit.matching.normalisation import min_max_fusion
from relit.networks.depth import CROSS_ENCODER, GENERATOR, PHOTO_STREAM, RANGE_STREAM
from relit.networks.runtime import ASSETS

SHIPPED = [name for name in depth_matchers.DEPTH_MATCHERS if not name.endswith("cca")]


def test_the_command_writes_depth_a_preview_and_a_mesh(cli, portraits, tmp_path):
    photo, preview = portraits["eileen"], tmp_path / "preview.png"
    run = cli("depth", photo, "-o", tmp_path / "depth.png", "--preview", preview)
    assert run.status == 0 and "scale is assumed" in run.out
    depth, estimate = read_depth(tmp_path / "depth.png"), relit.estimate_depth(photo)
    assert np.array_equal(depth, np.rint(np.asarray(estimate)))
    points = depth_to_points(depth, estimate.camera)[depth > 0]
    assert np.abs(points[points[:, 2].argmin(), :2]).max() < 12  # the nose is nearest
    assert not read_photo(preview).is_grey

    assert cli("depth", photo, "-o", tmp_path / "face.obj").status == 0
    mesh = read_scan(tmp_path / "face.obj")
    assert mesh.texture is not None
    assert np.allclose(np.ptp(mesh.vertices, axis=0), np.ptp(points, axis=0), atol=4)
    assert 125 < np.ptp(mesh.vertices[:, 0]) < 155


def test_each_face_has_its_own_outline_with_a_smooth_rim(portraits):
    first, second = (relit.estimate_depth(portraits[who]) for who in ("grace", "eileen"))
    assert ((first.depth > 0) != (second.depth > 0)).sum() > 300
    edges = np.sort(first.mesh.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1)
    edges, uses = np.unique(edges, axis=0, return_counts=True)
    rim = edges[uses == 1]
    length = np.linalg.norm(np.diff(first.mesh.uv[rim], axis=1), axis=2).sum()
    # A rim that followed the grid's steps would be a tenth longer than its hull.
    assert length < 1.03 * ConvexHull(first.mesh.uv).area


def test_a_turned_face_gives_frontal_depth_or_lies_on_its_photo(renders):
    photo = renders["eileen"]
    front, seen = (relit.estimate_depth(photo, as_seen=each) for each in (False, True))
    both = (front.depth > 0) & (front.depth[:, ::-1] > 0)
    assert front.turn > 10 and np.abs(front.depth - front.depth[:, ::-1])[both].mean() < 1.5
    assert seen.depth.shape == read_photo(photo).pixels.shape[:2]
    x, y = np.rint(acquire(photo).found.landmarks.points[30]).astype(int)
    assert 0 < seen.depth[y, x] < seen.depth[seen.depth > 0].min() + 6


def test_depth_needs_no_torch(portraits):
    code = "import sys, relit; sys.modules['torch'] = None; relit.estimate_depth(sys.argv[1])"
    subprocess.run([sys.executable, "-c", code, portraits["grace"]], check=True)


def test_bad_requests_are_named_and_lose_nothing(cli, portraits, tmp_path):
    photo, out = portraits["grace"], tmp_path / "depth.png"
    before = photo.read_bytes()
    for *arguments, message in (
        (tmp_path / "depth.jpg", "16-bit depth"),
        (photo, "replace the input"),
        (out, "--preview", out, "another name"),
        (out, "--method", "guess", "cross-encoder"),
        (out, "--models", tmp_path, "relit train cgan"),
    ):
        run = cli("depth", photo, "-o", *arguments)
        assert run.status == 2 and message in run.err
    assert photo.read_bytes() == before and not out.exists()
    with pytest.raises(NotAcquiredError):
        relit.estimate_depth(np.zeros((64, 64, 3), np.uint8))
    with pytest.raises(InputError):
        relit.estimate_depth(b"not a photo")
    (tmp_path / GENERATOR).write_bytes((ASSETS / RANGE_STREAM).read_bytes())
    with pytest.raises(ModelError, match="not the network"):
        relit.estimate_depth(photo, models=tmp_path)


def test_the_shipped_networks_are_small():
    names = CROSS_ENCODER, GENERATOR, PHOTO_STREAM, RANGE_STREAM
    assert sum((ASSETS / name).stat().st_size for name in names) < 8e6


@pytest.mark.parametrize("name", SHIPPED)
def test_matchers_prefer_the_right_people(name, people, portraits):
    probes = [acquire(portraits[who]) for who in people]
    scores = np.array([[matcher_named(name)(Pair(p, q)) for q in people.values()] for p in probes])
    assert ((scores >= 0) & (scores <= 1)).all()
    assert scores.trace() > scores[::-1].trace()


def test_fusion_is_the_mean_of_what_a_bare_shape_allows(people, portraits, monkeypatch):
    pair = Pair(acquire(portraits["grace"]), people["grace"].bare())
    parts = [matcher_named(name)(pair) for name in ("cgan-2.5d", "cgan-2d/2.5d")]
    assert matcher_named("cgan-fusion")(pair) == pytest.approx(np.mean(parts))
    with pytest.raises(ModelError, match="shape alone"):
        matcher_named("cgan-2d")(pair)
    # Both are described by now, and never again.
    monkeypatch.delattr(depth_matchers, "frontal_photo")
    monkeypatch.delattr(depth_matchers, "face_range")
    assert matcher_named("cgan-fusion")(pair) == pytest.approx(np.mean(parts))


def test_min_max_fusion_gives_each_matcher_one_vote():
    fused = min_max_fusion(np.array([[0, 50, 100], [0.3, 0.2, 0.1], [7, 7, 7]]))
    assert np.allclose(fused, 1)
