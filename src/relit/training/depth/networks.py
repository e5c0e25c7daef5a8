"""Train one of the three networks on examples, and export it."""

from collections.abc import Callable
from pathlib import Path

import torch

from relit.training.depth.batches import Feed
from relit.training.depth.examples import Examples
from relit.training.depth.loop import Learner, fit
from relit.training.depth.recovery import CganLearner, CrossEncoderLearner
from relit.training.depth.settings import Settings
from relit.training.depth.two_stream import TwoStreamLearner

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
) -> tuple[Learner, dict[str, float]]:
    """Train on the GPU if there is one, keeping a checkpoint in `folder`."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.manual_seed(settings.seed)
    learner = LEARNERS[name](settings, training.person_count)
    learner.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    feeds = (Feed(each, learner.size, device) for each in (training, validation))
    report(f"training {name} on {device.type}: {len(training.photos)} photos")
    checkpoint = folder / f"{name}.checkpoint.npz"
    return learner, fit(learner, *feeds, settings, checkpoint=checkpoint, report=report)
