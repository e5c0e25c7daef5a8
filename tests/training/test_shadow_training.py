from types import SimpleNamespace

import numpy as np
import pytest
import torch
from shadowed import portrait

from relit.shape.pose import Pose
from relit.shape.template import layout
from relit.training.pool import Batch
from relit.training.shadows import ShadowNetwork, losses
from relit.training.sunlight import pairs


@pytest.fixture
def pool():
    torch.manual_seed(0)
    image = torch.from_numpy(portrait()[::4, ::4] / np.float32(255)).permute(2, 0, 1)
    marks = torch.from_numpy(
        Pose.looking(2, side_mm=320).project(layout("dense").mean)[:, :2] - 0.5
    )

    def draw(count):
        images = image.expand(count, -1, -1, -1)
        alpha = torch.ones(count, 1, 64, 64)
        return Batch(images, images, alpha, marks.expand(count, -1, -1), torch.ones(count))

    return SimpleNamespace(draw=draw, scenery=torch.rand(2, 3, 16, 16))


def test_shadows_only_darken_and_a_good_share_of_faces_have_none(pool):
    batch = pairs(pool, 200, 32)
    assert batch.seen.isfinite().all()
    darkening = (batch.clear - batch.shadowed).mean(1).flatten(1)
    assert darkening.min() > -1e-4
    assert 0.15 < (darkening.amax(1) < 1e-4).float().mean() < 0.4


def test_every_weight_learns_and_the_gain_only_adds_light(pool):
    network = ShadowNetwork(4)
    sum(losses(network, pool, 8, 32).values()).backward()
    assert all(each.grad.isfinite().all() and each.grad.any() for each in network.parameters())
    assert network(torch.zeros(2, 3, 32, 32)).min() >= 0
