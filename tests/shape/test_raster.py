import numpy as np
import pytest
from mitsuba_faces import trace

from relit.shape.face import Face
from relit.shape.grid import fill_gaps, sample
from relit.shape.landmarks import View
from relit.shape.photofit import lift_view
from relit.shape.picture import render
from relit.shape.pose import Pose
from relit.shape.raster import rasterise
from relit.shape.template import face_mask, template


def test_the_nearer_triangle_wins_and_values_spread_linearly():
    corners = np.array([[-1, -1, 0], [40, -1, 0], [-1, 40, 0]], np.float32)
    vertices = np.vstack([corners + np.array([0, 0, 5]), corners * 0.25])
    raster = rasterise(vertices, np.arange(6, dtype=np.int32).reshape(2, 3), (16, 16))
    assert (raster.index[2, 2], raster.index[12, 12]) == (1, 0)
    assert raster.interpolate(vertices)[12, 7] == pytest.approx([7, 12, 5], abs=1e-4)


def test_vertices_that_are_not_finite_draw_nothing():
    vertices = np.array([[0, 0, 0], [np.nan, 3, 0], [np.inf, 9, 0]], np.float32)
    assert not rasterise(vertices, np.array([[0, 1, 2]], np.int32), (8, 8)).covered.any()


def test_sampling_is_bilinear_and_stops_at_the_edge():
    image = np.arange(12, dtype=np.float32).reshape(3, 4, 1)
    assert sample(image, np.array([[1.5, 0.5], [-9, 99]]))[:, 0] == pytest.approx([3.5, 8])


def test_filling_keeps_what_is_known_and_stays_within_its_range():
    random = np.random.default_rng(0)
    values, known = random.uniform(2, 3, (37, 50, 2)), random.random((37, 50)) < 0.1
    filled = fill_gaps(np.float32(values * known[..., None]), known)
    assert filled[known] == pytest.approx(values[known], abs=1e-5)
    assert filled.min() >= 2
    assert filled.max() <= 3


@pytest.mark.parametrize("light", [(0.8, 0.3, 0.5), (-0.3, 0.9, 0.2)])
def test_pictures_and_cast_shadows_agree_with_a_ray_tracer(light):
    mean, pose = Face.average(), Pose.looking(96, yaw=-25, pitch=10)
    light = np.array(light) / np.linalg.norm(light)
    shading = np.maximum(mean.surface.normals(256) @ light, 0)
    traced = trace(mean.shape, template().skin, pose, 96, [light])

    def error(shading):
        texture = np.float32(template().skin * shading[..., None])
        return np.abs(render(mean, View(pose), (96, 96), texture=texture, backdrop=0) - traced)

    shadowed = error(shading * mean.surface.reached_by(light, 256)).mean()
    assert shadowed < 0.012
    assert shadowed < error(shading).mean()


def test_lifting_a_picture_gives_back_its_texture_and_hides_the_far_cheek():
    face = Face(template().mean, template().skin, np.ones((256, 256), np.float32))
    view = View(Pose.looking(320, yaw=50, side_mm=260))
    lifted = lift_view(render(face, view, (320, 320)), face.surface, view)
    seen = (lifted.facing > 0.3) & (face_mask(256) > 0)
    assert np.abs(lifted.texture - face.texture)[seen].mean() < 0.005
    assert seen[:, :100].mean() > 0.4
    assert not seen[:, 215:].any()
