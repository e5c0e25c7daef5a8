from dataclasses import replace

import numpy as np
import pytest
from skimage import data as samples

from relit.lighting.chromaticity import deshadow_by_chromaticity
from relit.workflows.shadow_picture import draw_stages


@pytest.mark.parametrize("gain", [np.uint16(257), 1 / 255])
def test_the_entropy_curve_and_the_result_have_their_own_panels(gain):
    stages = deshadow_by_chromaticity(samples.astronaut()[60:190, 165:285] * gain)
    picture = draw_stages(stages)
    assert (picture.shape, picture.dtype) == ((700, 1300, 3), np.uint8)
    other = replace(stages, entropy=stages.entropy[::-1], result=np.zeros_like(stages.result))
    changed = (draw_stages(other) != picture).any(axis=2)
    assert changed[:350, 975:].any()
    assert changed[350:, 975:].mean() > 0.4
    assert not changed[:, :900].any()
