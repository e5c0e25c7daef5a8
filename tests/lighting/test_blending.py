import numpy as np
import pytest

from relit.lighting.blending import log_light, matched_to_lit_skin

SKIN = np.full((80, 80, 3), (0.75, 0.55, 0.45), np.float32)
SHADOW = np.zeros_like(SKIN)
SHADOW[:, 40:] = 1.3, 1.0, 0.6  # The sky is blue, so the shadow takes the most red.
SHADOWED = np.exp((log_light(SKIN) - SHADOW) / 2.4) - np.float32(0.055)
CHEEK = np.s_[40, 52]


def test_a_grey_gain_is_given_the_colour_of_the_missing_sun():
    grey = np.repeat(SHADOW.mean(2, keepdims=True), 3, 2)
    before, after = (
        np.ptp((x - SHADOW)[CHEEK]) for x in (grey, matched_to_lit_skin(grey, SHADOWED))
    )
    assert after < 0.25 * before
    assert not matched_to_lit_skin(grey, SHADOWED)[:, :40].any()


@pytest.mark.parametrize("gain", [SHADOW, 0 * SHADOW, np.ones_like(SHADOW)])
def test_a_gain_that_is_right_or_leaves_nothing_to_go_by_stays(gain):
    image = np.exp((log_light(SKIN) - gain) / 2.4) - np.float32(0.055)
    assert matched_to_lit_skin(gain, image) == pytest.approx(gain, abs=1e-3)
