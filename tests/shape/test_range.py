import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relit.errors import InputError
from relit.evaluation.depth_error import depth_error
from relit.io.scan import Scan
from relit.shape import range as ranges
from relit.shape.face import Face
from relit.shape.frontal import frontal_render
from relit.shape.grid import CONTROL_SIZE, grid_triangles, resample
from relit.shape.pose import rotation_from
from relit.shape.template import layout, template

MASK = ranges.range_mask()
TRIANGLES = grid_triangles(CONTROL_SIZE)


def someone(seed, texture=None):
    identity = np.random.default_rng(seed).normal(size=template().identity.shape[2])
    return Face(template().shape(identity), texture, Face.average().visibility)


def test_the_z_buffer_keeps_the_nearer_of_two_planes():
    square = np.float32([[-99, -99], [99, -99], [-99, 99], [99, 99]])
    vertices = np.vstack([np.c_[square, square @ [0.5, 0.25]], np.c_[square, np.full(4, 10)]])
    heights = ranges.z_buffer(vertices, np.int32([[0, 1, 2], [1, 3, 2], [4, 5, 6], [5, 7, 6]]))
    assert np.allclose(heights, np.maximum(ranges.frame_xy() @ [0.5, 0.25], 10), atol=1e-3)


@given(
    st.lists(st.floats(-1.5, 1.5), min_size=3, max_size=3),
    st.floats(0.01, 50),
    st.sampled_from(["landmarks", "eyes"]),
)
def test_a_range_image_ignores_where_and_how_large_a_face_is(turn, scale, crop):
    face = someone(0)
    shape = np.float32((face.shape @ rotation_from(turn).T + 30) * scale)
    moved = ranges.face_range(Face(shape, None, face.visibility), crop)
    assert np.nanmedian(np.abs(moved - ranges.face_range(face, crop))[MASK]) < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_cropping_by_eyes_fixes_their_distance(seed):
    marks = someone(seed).landmarks("dense")
    eyes = ranges.eye_centres(ranges.placed(marks, ranges.placement(marks, "eyes")))
    assert np.allclose(eyes[:, :2], ranges.eye_centres(layout("dense").mean)[:, :2], atol=1e-3)


def test_a_point_cloud_with_a_hole_and_spikes_gives_its_mesh_s_relief():
    face = someone(1)
    points = resample(face.shape, 200).reshape(-1, 3)
    points = points[np.hypot(*(points[:, :2] - [35, -5]).T) > 7]
    points[::997, 2] += 60
    cloud = Scan(points, np.empty((0, 3), np.int32))
    heights = ranges.scan_range(cloud, face.landmarks("dense"))
    assert np.isnan(heights[MASK]).sum() > 30
    gaps = np.abs(ranges.relief_of(heights) - ranges.relief_of(ranges.face_range(face)))[MASK]
    assert gaps.mean() < 0.25


def test_filling_keeps_what_is_known_and_refuses_nothing_at_all():
    ramp = np.float32(np.add.outer(np.arange(32), np.arange(32)))
    holed = ramp.copy()
    holed[12:16, 12:16] = np.nan
    filled = ranges.fill_holes(holed)
    assert np.allclose(filled[np.isfinite(holed)], ramp[np.isfinite(holed)], atol=1e-4)
    assert np.abs(filled - ramp).max() < 2
    with pytest.raises(InputError, match="empty"):
        ranges.fill_holes(holed * np.nan)


@pytest.mark.parametrize("crop", ["landmarks", "eyes"])
def test_a_turned_face_is_brought_to_the_front(crop):
    face = Face(template().mean, template().skin, Face.average().visibility)
    front, turned = (frontal_render(face, crop, yaw=yaw) for yaw in (0, 35))
    both = (turned[..., 3] > 0.3) & MASK
    assert np.corrcoef(front[both, 1], turned[both, 1])[0, 1] > 0.9
    # Turned to the viewer's right, the face shows the camera its left side.
    assert turned[:, :64, 3].sum() > 2 * turned[:, 64:, 3].sum()


def test_depth_error_forgives_pose_and_scale_but_not_shape():
    shape = someone(2).shape
    truth = ranges.z_buffer(shape, TRIANGLES)
    moved = shape @ rotation_from([0.04, -0.05, 0.02]).T * 1.04 + [1, -2, 5]
    same, other = (ranges.z_buffer(each, TRIANGLES) for each in (moved, template().mean))
    assert depth_error(ranges.fill_holes(same), truth) < 0.2
    assert depth_error(ranges.fill_holes(other), truth) > 1
    with pytest.raises(InputError, match="too little"):
        depth_error(ranges.mean_range(), np.where(MASK, np.nan, truth))
