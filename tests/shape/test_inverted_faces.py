import numpy as np
import pytest

from relit.io.photo import read_photo
from relit.shape.finder import find_faces


@pytest.mark.parametrize("view", ["smiling_front", "neutral_left_3quarter"])
def test_an_upside_down_photo_gives_the_same_landmarks(data, view):
    for path in sorted(data.glob(f"london/*/{view}.jpg"))[::8]:
        pixels = read_photo(path).pixels
        (upright,), (inverted,) = find_faces(pixels), find_faces(pixels[::-1, ::-1].copy())
        turned_back = np.subtract(pixels.shape[1::-1], 1) - inverted.landmarks.points
        gaps = np.linalg.norm(turned_back - upright.landmarks.points, axis=1)[17:68]
        # Two readings differ by a millimetre or two; one the wrong way up, by tens.
        assert gaps.mean() / upright.view.pose.scale < 4, path
