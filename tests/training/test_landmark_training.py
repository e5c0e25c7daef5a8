from types import SimpleNamespace

import cv2
import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from shadowed import portrait
from torch.nn import functional

from relit.lighting.poor_camera import photograph
from relit.networks.runtime import ASSETS, Network, read_graph
from relit.shape.pose import Pose
from relit.shape.template import layout
from relit.training import landmarks, restorer, shadows, stock_graph
from relit.training.adapter import LAST_ADAPTED
from relit.training.fitting import export_onnx, load_onnx, muon_step
from relit.training.heads import Heads
from relit.training.portraits import SIDE_MM, SIZE, Studio
from relit.training.real_faces import RealFaces
from relit.training.stock_graph import StockGraph
from relit.training.twins import Twin


def landmark_lesson(network, pool):
    return landmarks.losses(network, pool, 8)


def restorer_lesson(network, _):
    return restorer.losses(network, twins(), 4)


def twins():
    face = cv2.resize(portrait(), (128, 128))
    layers = np.dstack([face, np.full((128, 128), 255, np.uint8)])
    marks = Pose.looking(112).project(layout("dense").mean)[:, :2]
    twin = Twin(layers, layers, marks, 1.8)
    return SimpleNamespace(draw=lambda count: [twin] * count, random=np.random.default_rng(0))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("make", "lesson", "size"),
    [(landmarks.LandmarkNetwork, landmark_lesson, 64), (restorer.Restorer, restorer_lesson, 112)],
)
def test_a_network_learns_and_its_export_agrees_with_torch(make, lesson, size, pool, tmp_path):
    network = make().to(memory_format=torch.channels_last)
    adam, history = torch.optim.Adam(network.parameters(), 1e-3), []
    for _ in range(16):
        torch.manual_seed(0)
        adam.zero_grad()
        (loss := sum(lesson(network, pool).values())).backward()
        adam.step()
        history.append(loss.item())
    assert history[-1] < history[0] - 0.2 * abs(history[0])

    export_onnx(network, (3, size, size), path := tmp_path / "network.onnx")
    image = torch.rand(1, 3, size, size)
    with torch.no_grad():
        expected = network.eval()(image)[0].numpy().squeeze()
    session = onnxruntime.InferenceSession(path)
    theirs = session.run(None, {session.get_inputs()[0].name: image.numpy()})[0][0]
    assert theirs == pytest.approx(expected, abs=0.01)
    assert Network(path)(image[0].numpy())[0] == pytest.approx(theirs, abs=1e-3)


@pytest.mark.parametrize(
    ("make", "name", "size"),
    [
        (landmarks.LandmarkNetwork, "landmarks", 64),
        (restorer.Restorer, "restorer", 112),
        (lambda: shadows.ShadowNetwork(shadows._WIDTH), "shadows", 96),
    ],
)
def test_a_recipe_can_go_on_from_the_shipped_weights(make, name, size):
    load_onnx(network := make().eval(), ASSETS / f"{name}.onnx")
    image = np.float32(cv2.resize(portrait(), (size, size)).transpose(2, 0, 1) / 255)
    with torch.no_grad():
        ours = network(torch.from_numpy(image)[None])[0].numpy().squeeze()
    assert ours == pytest.approx(Network(ASSETS / f"{name}.onnx")(image)[0], abs=2e-3)


@pytest.mark.parametrize("name", LAST_ADAPTED)
def test_an_adapted_embedding_is_the_same_in_torch_and_has_gradients(name, engine_with):
    (embed,) = engine_with(name, exact=True).embedders
    student = StockGraph(read_graph(embed.path), LAST_ADAPTED[name], torch.device("cpu"))
    with np.load(embed.stock.adapter) as changes:
        student.take_up(changes)
    face = twins().draw(1)[0].portrait
    vector = functional.normalize(student(torch.from_numpy(embed.stock.prepare(face))[None]))[0]
    assert vector.detach().numpy() @ embed.adapted(face) > 0.999 > embed(face) @ embed.adapted(face)
    vector[0].backward()
    assert all(each.grad.abs().max() > 0 for each in student.parameters())


@pytest.mark.parametrize(("side", "stride", "pad"), [(3, 1, 1), (3, 2, 1), (8, 1, 0)])
def test_the_fast_depthwise_gradient_is_pytorchs(side, stride, pad):
    image, weights = torch.randn(2, 4, 8, 8, requires_grad=True), torch.randn(4, 1, side, side)
    layer = image, weights, torch.randn(4), stride, pad
    outputs = stock_graph._Depthwise.apply(*layer), functional.conv2d(*layer, 1, 4)
    ours, theirs = (torch.autograd.grad(each.square().sum(), image)[0] for each in outputs)
    assert torch.allclose(ours, theirs, atol=1e-3)


@given(st.integers(0, 10**6), st.sampled_from([0, 0.5, 1]))
def test_the_poor_camera_keeps_the_size_and_the_range(seed, harshness):
    scene = np.float32(cv2.resize(portrait(), (64, 64)) / 255)
    photo, blur = photograph(scene, np.random.default_rng(seed), pixel_mm=3, harshness=harshness)
    assert (photo.shape, photo.dtype) == (scene.shape, np.float32)
    assert 0 <= photo.min() <= photo.max() <= 1
    assert blur < 1.2 or harshness


def test_a_muon_step_moves_every_direction_about_equally():
    torch.manual_seed(0)
    weights = torch.zeros(8, 4, 3, 3).to(memory_format=torch.channels_last)
    weights.grad = torch.randn_like(weights) * torch.logspace(0, -1.5, 8).view(-1, 1, 1, 1)
    muon_step(weights, torch.zeros(8, 36), 1.0)
    values = torch.linalg.svdvals(weights.flatten(1))
    assert values.max() / values.min() < 2
    assert (weights * weights.grad).sum() < 0


def test_a_portraits_landmarks_lie_on_its_head(data):
    textures = np.full((3, 384, 384, 3), 180, np.uint8)
    real = RealFaces(textures, np.zeros((3, 8)), *[np.empty(0)] * 3)
    studio, random = (
        Studio(Heads.load(data / "heads" / "ict.npz"), real),
        np.random.default_rng(0),
    )
    pose = Pose.looking(SIZE, yaw=70, side_mm=SIDE_MM)
    drawn = studio.render(studio.character(random), pose, random, bare=True)
    x, y = np.round(drawn.landmarks.T).astype(int)
    assert (drawn.alpha[y, x] > 0).all()
    assert np.abs(drawn.landmarks - pose.project(layout("dense").mean)[:, :2]).mean() < 5
    assert x[30] == pytest.approx(np.flatnonzero(drawn.alpha[y[30]] > 127).max(), abs=2.5)
