"""Train one of the three networks on examples, and export it."""

import logging
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from relit.io.files import write_file
from relit.training.depth.batches import Feed
from relit.training.depth.examples import Examples
from relit.training.depth.layers import CROSS_ENCODER_SIZE
from relit.training.depth.loop import Learner, fit
from relit.training.depth.recovery import CganLearner, CrossEncoderLearner
from relit.training.depth.settings import Settings
from relit.training.depth.two_stream import TwoStreamLearner
from relit.training.fitting import export_onnx, load_onnx

LEARNERS: dict[str, Callable[[Settings, int], Learner]] = {
    "cross-encoder": CrossEncoderLearner,
    "cgan": CganLearner,
    "two-stream": TwoStreamLearner,
}


def train_network(
    name: str,
    training: Examples,
    validation: Examples,
    settings: Settings,
    folder: Path,
    report: Callable[[str], None],
    feeding: Callable[[Examples, int, torch.device], Feed] = Feed,
    start: Path | None = None,
) -> tuple[Learner, dict[str, float]]:
    """Train on the GPU if there is one, keeping a checkpoint in `folder`.

    `start` is a folder of exported networks whose weights this run begins with.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    size = CROSS_ENCODER_SIZE if name == "cross-encoder" else settings.size
    feeds = feeding(training, size, device), Feed(validation, size, device)
    torch.manual_seed(settings.seed)
    learner = LEARNERS[name](settings, feeds[0].person_count)
    learner.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    report(f"training {name} on {device.type}: {len(training.photos)} photos")
    checkpoint = folder / f"{name}.checkpoint.npz"
    if start:
        for file, (network, _) in learner.files().items():
            load_onnx(network, start / file)
    return learner, fit(learner, *feeds, settings, checkpoint=checkpoint, report=report)


def export(learner: Learner, folder: Path) -> None:
    """Write the ONNX files, each whole or not at all."""
    # The exporter warns of torch's own deprecations, and of torchvision's absence.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        for name, (network, channels) in learner.files().items():
            export_onnx(network, (channels, learner.size, learner.size), Path(scratch, name))
            write_file(folder / name, Path(scratch, name).read_bytes())
