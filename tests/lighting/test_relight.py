import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mitsuba_faces import trace

from relit.arrays import unit
from relit.lighting.reflectance import STRAIGHT_AHEAD, Lighting, light, unlight
from relit.lighting.relight import estimate_albedo, estimate_relighting, relight
from relit.shape.face import Face
from relit.shape.grid import resample
from relit.shape.landmarks import View
from relit.shape.photofit import lift_view
from relit.shape.pose import Pose
from relit.shape.template import face_mask, template

SIZE = 64


@pytest.fixture(scope="module")
def skin():
    return resample(template().skin, SIZE)


@pytest.fixture(scope="module")
def surface():
    return Face.average().surface


def on_face(errors):
    return np.average(np.abs(errors).mean(2), weights=face_mask(SIZE))


def degrees(first, second):
    return np.degrees(np.arccos(np.clip(unit(first) @ unit(np.array(second)), -1, 1)))


def test_unlighting_undoes_lighting(skin, surface):
    lighting = Lighting(np.array([[0.4, 0.2, 0.5]]), np.full(3, 0.3), gloss=0.3)
    lit = light(skin, surface, lighting, STRAIGHT_AHEAD)
    assert unlight(lit, surface, lighting, STRAIGHT_AHEAD) == pytest.approx(skin, abs=1e-5)


@pytest.mark.parametrize("direction", [(0.9, 0.1, 0.4), (-0.4, 0.7, 0.6), (-1, 0, -0.1)])
def test_a_ray_tracers_light_is_recovered(direction, skin, surface):
    pose, truth = Pose.looking(128, side_mm=240), 0.9 * unit(np.array(direction))
    photo = trace(template().mean, template().skin, pose, 128, [truth])
    lifted = lift_view(photo, surface, View(pose), SIZE)
    weights = face_mask(SIZE) * (lifted.facing > 0.3)
    fit = estimate_relighting(
        skin, lifted.texture, weights, surface, pose.to_camera, gallery_is_albedo=True
    )
    strongest = max(fit.probe.lights, key=np.linalg.norm)
    assert degrees(strongest, truth) < 8
    errors = (fit.apply(skin, surface, pose.to_camera) - lifted.texture) * weights[..., None]
    assert on_face(errors) < 0.015


def test_two_lights_are_told_apart(skin, surface):
    truth = np.array([[0.7, 0, 0.1], [-0.3, 0.35, 0.1]])
    probe = light(skin, surface, Lighting(truth, np.full(3, 0.05)), STRAIGHT_AHEAD)
    fit = estimate_relighting(skin, probe, face_mask(SIZE), surface, STRAIGHT_AHEAD)
    for wanted in truth:
        assert min(degrees(found, wanted) for found in fit.probe.lights) < 10


@settings(max_examples=15, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32))
def test_relighting_takes_one_light_off_and_puts_another_on(seed, skin, surface):
    random = np.random.default_rng(seed)
    own = Lighting(random.uniform(-0.3, 0.3, (1, 3)) + np.array([0, 0, 0.3]), np.full(3, 0.6))
    direction = unit(random.normal(size=(1, 3)) * [1, 1, 0] + [0, 0, 0.5])
    other = Lighting(0.8 * direction, np.full(3, 0.1), random.uniform(0.7, 1, 3), 0.1)
    gallery, probe = (light(skin, surface, each, STRAIGHT_AHEAD) for each in (own, other))
    relit = relight(gallery, probe, face_mask(SIZE), surface, STRAIGHT_AHEAD)
    assert on_face(relit - probe) < 0.1 * on_face(gallery - probe)


def test_hidden_and_clipped_texels_do_not_steer_the_light(skin, surface):
    lighting = Lighting(np.array([[1.4, 0, 1.0]]), np.full(3, 0.2))
    probe = light(skin, surface, lighting, STRAIGHT_AHEAD).clip(0, 1)
    spoiled, weights = probe.copy(), face_mask(SIZE).copy()
    spoiled[:16], weights[:16] = 0.9, 0
    assert on_face(relight(skin, spoiled, weights, surface, STRAIGHT_AHEAD) - probe) < 0.02


def test_the_baseline_evens_out_a_side_light(skin, surface):
    lighting = Lighting(np.array([[0.6, 0, 0.4]]), np.full(3, 0.3))
    lit = light(skin, surface, lighting, STRAIGHT_AHEAD)
    albedo = estimate_albedo(lit, face_mask(SIZE), surface, STRAIGHT_AHEAD)
    assert on_face(albedo - albedo[:, ::-1]) < 0.15 * on_face(lit - lit[:, ::-1])


@pytest.mark.parametrize("level", [0.0, 1.0])
def test_a_black_or_white_probe_gives_a_finite_texture(level, skin, surface):
    probe = np.full_like(skin, level)
    assert np.isfinite(relight(skin, probe, face_mask(SIZE), surface, STRAIGHT_AHEAD)).all()
