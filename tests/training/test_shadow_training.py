from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from relit.lighting.chromaticity import apply_gain
from relit.training.heads import Heads
from relit.training.occluders import outlines
from relit.training.real_faces import RealFaces
from relit.training.relief import ReliefStudio, unpacked
from relit.training.shadows import ShadowNetwork, lifted, losses
from relit.training.sunlight import pairs


@pytest.fixture
def domes(pool):
    """The pool's portrait, with the shape of a dome."""
    line = torch.linspace(-1, 1, 64)
    x, y = torch.meshgrid(line, line, indexing="xy")
    shape = torch.stack([0.5 + x / 3, 0.5 + y / 3, 0.8 - (x**2 + y**2) / 4])

    def draw(count):
        return replace(pool.draw(count), lit=shape.expand(count, -1, -1, -1))

    return SimpleNamespace(draw=draw, scenery=pool.scenery)


def test_shadows_darken_and_a_good_share_of_faces_have_none(domes):
    batch = pairs(domes, 200, 32)
    assert batch.seen.isfinite().all()
    darkening = (batch.clear - batch.shadowed).mean((1, 2, 3))
    assert darkening.min() >= 0
    assert 0.15 < (darkening == 0).float().mean() < 0.35


def test_a_portraits_normals_are_the_slopes_of_its_height(data):
    textures = np.full((3, 384, 384, 3), 180, np.uint8)
    real = RealFaces(textures, np.zeros((3, 8)), *[np.empty(0)] * 3)
    studio = ReliefStudio(Heads.load(data / "heads" / "ict.npz"), real)
    one = studio.portrait(np.random.default_rng(0), photo_share=0)
    slant, height = unpacked(torch.from_numpy(one.lit).permute(2, 0, 1)[None] / 255)
    middle = np.s_[85:140, 85:140]
    for normal, axis in zip(slant[0].numpy(), (1, 0), strict=True):
        slope = np.gradient(height[0, 0].numpy(), axis=axis).clip(-2, 2)
        assert np.corrcoef(normal[middle].ravel(), slope[middle].ravel())[0, 1] < -0.7


def test_most_outlines_cross_the_image():
    torch.manual_seed(0)
    covered = (outlines(torch.zeros(200, 1, 32, 32)) > 0).float().mean((1, 2, 3))
    assert ((covered > 0.02) & (covered < 0.98)).float().mean() > 0.9


def test_training_applies_a_gain_as_the_product_does():
    image, log_gain = np.random.default_rng(0).random((2, 16, 16, 3), np.float32)
    found = lifted(torch.from_numpy(image**2 / 2), torch.from_numpy(log_gain))
    np.testing.assert_allclose(found, apply_gain(image**2 / 2, np.exp(log_gain)), atol=1e-3)


def test_every_weight_learns_and_the_gain_only_adds_light(domes):
    network = ShadowNetwork(6)
    sum(losses(network, domes, 8, 32).values()).backward()
    assert all(each.grad.isfinite().all() and each.grad.any() for each in network.parameters())
    assert network(torch.zeros(2, 3, 32, 32)).min() >= 0
