from dataclasses import replace

import numpy as np
import pytest

from relit.errors import InputError
from relit.io.colour import to_unit_range
from relit.io.scan import write_scan
from relit.networks.depth import DepthModels
from relit.shape.face import Face
from relit.shape.grid import resample
from relit.shape.range import SIZE, frame_xy, range_mask
from relit.shape.template import template
from relit.training.depth.examples import Examples
from relit.training.depth.settings import Settings

torch = pytest.importorskip("torch")
from relit.training.depth import batches, layers, networks, recovery  # noqa: E402

SMALL = Settings(width=4, size=32, features=16, steps=80, batch=12, rate=0.02, shift=0)


@pytest.fixture(scope="module")
def parts():
    """Symmetric bumps for faces, and photos that are bright where they are high."""
    random, (x, y) = np.random.default_rng(0), frame_xy().transpose(2, 0, 1)
    places = (0, 0), (0, 45), (0, -45), (40, 20)
    bumps = np.stack([np.exp(-((np.abs(x) - a) ** 2 + (y - b) ** 2) / 400) for a, b in places], -1)

    def sitting(person):
        relief = np.float32(bumps @ random.normal(0, 5, len(places)) * range_mask())
        grey = 0.4 + relief / 30
        return person, relief, [np.dstack([grey, grey, grey, np.ones((SIZE, SIZE), "f")])]

    return Examples.of(map(sitting, range(80)), 98).split(20, 0)


def train(name, parts, folder, settings=SMALL, report=lambda line: None):
    return networks.train_network(name, *parts, settings, folder, report)


@pytest.mark.parametrize("name", networks.LEARNERS)
def test_each_network_learns_and_its_onnx_agrees_with_torch(name, parts, tmp_path):
    learner, figures = train(name, parts, tmp_path)
    networks.export(learner, tmp_path)
    models, photo = DepthModels(tmp_path), resample(to_unit_range(parts[1].photos[0]), learner.size)
    batch = torch.from_numpy(photo).permute(2, 0, 1)[None]
    with torch.no_grad():
        if name == "two-stream":
            assert figures["2D/2.5D rank-1"] >= 0.3  # chance is 0.05
            relief = resample(np.float32(parts[1].reliefs[0]), learner.size)
            ours = *learner.photo(batch), *learner.range(torch.from_numpy(relief)[None, None])
            *features, coarse = models.describe_photo(photo)
            exported = *features, coarse, *models.describe_relief(relief)
            assert np.corrcoef(coarse.ravel(), relief.ravel())[0, 1] > 0.6
        elif name == "cgan":
            ours, exported = [learner.network(batch)], [models.generate(photo)]
        else:
            ours, exported = learner.network(batch), models.cross_encode(photo)
    assert figures.get("depth error", 0) < 0.8
    for one, other in zip(ours, exported, strict=True):
        assert np.abs(one.numpy().squeeze() - other).max() < 0.02 * float(one.abs().max())

    still = replace(SMALL, steps=1, rate=1e-9, seed=1)
    further = networks.train_network(name, *parts, still, tmp_path / "on", print, start=tmp_path)
    assert further[1] == pytest.approx(figures, abs=0.1)


def test_a_killed_run_ends_as_an_unbroken_one_does(parts, tmp_path):
    settings = replace(SMALL, steps=20)

    def kill(line):
        if line.startswith("cgan 29%"):
            raise KeyboardInterrupt

    whole = train("cgan", parts, tmp_path / "whole", settings)[0]
    with pytest.raises(KeyboardInterrupt):
        train("cgan", parts, tmp_path, settings, kill)
    with pytest.raises(InputError, match="another seed"):
        train("cgan", parts, tmp_path, replace(settings, seed=1))
    with pytest.raises(InputError, match="another list"):
        train("cgan", parts[::-1], tmp_path, settings)
    lines = []
    resumed = train("cgan", parts, tmp_path, settings, lines.append)[0]
    assert "resuming" in lines[1] and lines[2].startswith("cgan 59%")
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)

    (tmp_path / "cgan.checkpoint.npz").write_bytes(b"PK\3\4 cut short")
    with pytest.raises(InputError, match="damaged"):
        train("cgan", parts, tmp_path, settings)


def test_validation_people_are_never_learned_from():
    people = np.repeat(np.arange(6), 2)
    shapes = np.repeat(np.arange(12), 3)
    examples = Examples(people[shapes], people.astype(np.float16), shapes, people)
    training, validation = examples.split(2, seed=3)
    assert not set(training.photos) & set(validation.photos)
    for part, count in ((training, 4), (validation, 2)):
        assert part.person_count == count
        assert np.array_equal(part.photos, part.reliefs[part.shapes])


def test_augmentation_moves_photo_and_depth_alike():
    dot = torch.zeros(2, 1, 9, 9)
    dot[..., 4, 2] = 1
    places = set()
    for seed in range(80):
        torch.manual_seed(seed)
        moved = batches.augment(batches.Batch(dot.repeat(1, 4, 1, 1), dot, dot, torch.arange(2)), 1)
        assert torch.equal(moved.photos[:, :1], moved.reliefs)
        places |= {tuple(each) for each in moved.reliefs[:, 0].nonzero()[:, 1:].tolist()}
    assert places == {(y, x) for y in (3, 4, 5) for x in (1, 2, 3, 5, 6, 7)}


def test_gradients_and_centres_follow_their_equations():
    image = np.random.default_rng(0).random((6, 6))
    ours = layers.gradients(torch.from_numpy(image)[None, None])[0, :, 1:-1, 1:-1]
    assert np.allclose(ours, 2 * np.array(np.gradient(image))[::-1, 1:-1, 1:-1])
    centres, features = torch.ones(3, 1), torch.tensor([[2.0], [4.0], [11.0]])
    recovery.move_centres(centres, features, torch.tensor([0, 0, 2]), rate=0.3)
    assert np.allclose(centres[:, 0], [1.6, 1, 4])


def test_morphs_have_the_reliefs_of_the_heads_that_they_stand_for(data, monkeypatch):
    from relit.shape.range import relief_of
    from relit.training.depth import morphs
    from relit.training.depth.morphs import MorphingFeed
    from relit.training.depth.renders import head_range
    from relit.training.heads import Heads
    from relit.training.portraits import Studio
    from relit.training.real_faces import RealFaces

    monkeypatch.setattr(morphs, "_BENDS_MM", {2: 0})
    monkeypatch.setattr(morphs, "_BUMPS_MM", {2: 0})
    heads = Heads.load(data / "heads" / "ict.npz")
    real = RealFaces(np.full((2, 8, 8, 3), 150, np.uint8), np.zeros((2, 8)), None, None, None)
    one = Examples.of([(0, np.zeros((32, 32), "f"), [np.ones((32, 32, 4), "f")])], 32)
    feed = MorphingFeed(one, 32, torch.device("cpu"), studio=Studio(heads, real), people=8)
    morphed = next(feed.in_order(8)).reliefs[:, 0].numpy()
    identities = feed.identities(torch.arange(8)).numpy()
    true = np.stack([resample(relief_of(head_range(heads, w)), 32) for w in identities])
    assert np.abs(morphed - true).mean() < 0.3 * np.abs(true).mean()


@pytest.mark.parametrize("towards", [(1, 0), (-1, 0), (0, 1), (0.6, -0.8)])
def test_a_post_casts_its_shadow_away_from_the_lamp(towards):
    from relit.training.depth.lamps import shadow_depth

    post = 30 * (np.linalg.norm(frame_xy(), axis=2) < 8).astype(np.float32)
    lamp = torch.tensor([*towards, 1]).view(1, 3, 1, 1) / 2**0.5
    depth = shadow_depth(torch.from_numpy(post)[None, None], lamp)[0, 0].numpy()
    shaded = frame_xy()[depth > 1]
    assert (shaded @ towards).max() < 3
    # At 45 degrees, the shadow is as long as the post is high.
    assert -(shaded @ towards).min() == pytest.approx(8 + 30, abs=4)
    assert np.abs(shaded @ [towards[1], -towards[0]]).max() < 11


def test_a_real_pair_is_its_owners_photo_from_the_front(portraits, tmp_path):
    from relit.matching.engine.probe import acquire
    from relit.shape.frontal import frontal_photo
    from relit.training.depth.real_pairs import real_pairs
    from relit.training.real_faces import RealFaces

    probe = acquire(portraits["grace"])
    pixels, marks = probe.photo.pixels, probe.found.landmarks
    photos, owners = np.stack([pixels // 2, pixels, pixels]), np.array([1, 0, 2])
    real = RealFaces(None, None, photos, np.stack([marks.points] * 3), owners)
    np.savez(tmp_path / "shapes.npz", reliefs=[range_mask() * 1.0, range_mask() * 2.0])
    pairs = real_pairs(real, tmp_path / "shapes.npz")
    assert pairs.reliefs[pairs.shapes].max((1, 2)).tolist() == [1, 2]
    seen = frontal_photo(pixels, marks, probe.found.view)
    assert np.abs(to_unit_range(pairs.photos[0]) - seen).mean() < 0.03


def test_train_takes_a_list_of_scans_and_score_takes_the_result(
    cli, tmp_path, gallery_file, renders, monkeypatch
):
    random, rows = np.random.default_rng(0), ["subject,path"]
    for subject in range(4):
        shape = template().shape(random.normal(size=template().identity.shape[2]))
        face = Face(shape, template().skin, Face.average().visibility)
        write_scan(tmp_path / f"{subject}.glb", face.to_scan())
        rows.append(f"{subject},{subject}.glb")
    (tmp_path / "list.csv").write_text("\n".join([*rows, "4,absent.glb"]))
    out = tmp_path / "models"
    arguments = tmp_path / "list.csv", "-o", out, "-j", 1, "--skip-bad", "--crop", "eyes"
    run = cli("train", "cca", *arguments)
    assert run.status == 0 and "line 6" in run.err and "2 to validate on" in run.err
    assert len(list(out.glob("*.npz"))) == 6 and DepthModels(out).crop == "eyes"
    assert "another --crop" in cli("train", "cgan", *arguments[:-2]).err

    verify = "verify", gallery_file, "grace", renders["grace"], "--matcher", "ogm-rcca"
    assert "relit train cca" in cli(*verify).err
    monkeypatch.setenv("RELIT_DEPTH_MODELS", str(out))
    assert cli(*verify).status == 1  # it has a score, but no threshold yet


@pytest.mark.parametrize(
    ("depth", "photo", "camera", "message"),
    [
        (np.full((40, 40), 90, np.uint8), 40, "60,60,20,20", "8-bit"),
        (np.full((40, 40, 3), (9, 99, 200), np.uint8), 40, "60,60,20,20", "colour-mapped"),
        (np.full((40, 40), 900, np.uint16), 50, "60,60,20,20", "at the same size"),
        (np.full((40, 40), 900, np.uint16), 40, ",,,", "needs its camera"),
    ],
)
def test_train_names_what_is_wrong_with_a_pair(cli, tmp_path, depth, photo, camera, message):
    from relit.io.photo import write_photo

    write_photo(tmp_path / "depth.png", depth)
    write_photo(tmp_path / "photo.png", np.zeros((photo, photo), np.uint8))
    rows = [f"{subject},photo.png,depth.png,{camera}" for subject in range(4)]
    (tmp_path / "list.csv").write_text("\n".join(["subject,path,depth,fx,fy,cx,cy", *rows]))
    run = cli("train", "cgan", tmp_path / "list.csv", "-o", tmp_path / "out", "-j", 1)
    assert run.status == 2 and message in run.err and "line 2" in run.err


@pytest.mark.parametrize("changes", [{"size": 100}, {"width": 0}, {"rate": float("nan")}])
def test_impossible_settings_are_refused(changes):
    with pytest.raises(InputError, match=next(iter(changes))):
        Settings(**changes)
