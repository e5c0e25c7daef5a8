from types import SimpleNamespace

import numpy as np
import pytest
import torch
from shadowed import portrait

from relit.shape.pose import Pose
from relit.shape.template import layout
from relit.training.pool import Batch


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
        hidden = torch.zeros(count, len(marks))
        return Batch(images, images, alpha, marks.expand(count, -1, -1), hidden)

    return SimpleNamespace(draw=draw, scenery=torch.rand(2, 3, 16, 16))
