import torch

from relit.training.shadows import ShadowNetwork, losses
from relit.training.sunlight import pairs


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
