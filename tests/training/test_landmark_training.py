import numpy as np
import onnxruntime
import pytest
import torch

from relit.networks.runtime import Network
from relit.shape.pose import Pose
from relit.shape.template import layout
from relit.training import landmarks, restorer
from relit.training.fitting import export_onnx, muon_step
from relit.training.heads import Heads
from relit.training.portraits import SIDE_MM, SIZE, Studio
from relit.training.real_faces import RealFaces


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("make", "losses"),
    [(landmarks.LandmarkNetwork, landmarks.losses), (restorer.Restorer, restorer.losses)],
)
def test_a_network_learns_and_its_export_agrees_with_torch(make, losses, pool, tmp_path):
    network = make().to(memory_format=torch.channels_last)
    adam, history = torch.optim.Adam(network.parameters(), 1e-3), []
    for _ in range(12):
        torch.manual_seed(0)
        landmarks.random.seed(0)
        adam.zero_grad()
        (loss := sum(losses(network, pool, 8).values())).backward()
        adam.step()
        history.append(loss.item())
    assert history[-1] < history[0] - 0.2 * abs(history[0])

    export_onnx(network, (3, 64, 64), path := tmp_path / "network.onnx")
    image = torch.rand(1, 3, 64, 64)
    expected = network(image)[0].detach().numpy().squeeze()
    session = onnxruntime.InferenceSession(path)
    theirs = session.run(None, {session.get_inputs()[0].name: image.numpy()})[0][0]
    assert theirs == pytest.approx(expected, abs=0.01)
    assert Network(path)(image[0].numpy())[0] == pytest.approx(theirs, abs=1e-3)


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
    library = RealFaces(textures, np.zeros((3, 8)), np.empty(0), np.empty(0))
    studio, random = (
        Studio(Heads.load(data / "heads" / "ict.npz"), library),
        np.random.default_rng(0),
    )
    pose = Pose.looking(SIZE, yaw=70, side_mm=SIDE_MM)
    portrait = studio.render(studio.character(random), pose, random, bare=True)
    x, y = np.round(portrait.landmarks.T).astype(int)
    assert (portrait.alpha[y, x] > 0).all()
    assert np.abs(portrait.landmarks - pose.project(layout("dense").mean)[:, :2]).mean() < 5
    assert x[30] == pytest.approx(np.flatnonzero(portrait.alpha[y[30]] > 127).max(), abs=2.5)
