"""The thesis's ablations (figure 4.10 and table 4.3), as short runs on the recipe's examples."""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from relit.training.depth.batches import Feed
from relit.training.depth.examples import Examples
from relit.training.depth.loop import Stage, fit
from relit.training.depth.networks import train_network
from relit.training.depth.recipe import VALIDATION_PEOPLE
from relit.training.depth.settings import Settings
from relit.training.depth.two_stream import TwoStreamLearner

RECOVERY = {
    "L1 only": ("cgan", {"gan_weight": 0}),
    "GAN only": ("cgan", {"l1_weight": 0}),
    "L1 and GAN": ("cgan", {}),
    "with the gradient loss": ("cross-encoder", {}),
    "without it": ("cross-encoder", {"gradient_weight": 0}),
}
CORRELATION_WEIGHTS = (0, 0.2, 0.6, 1.2, 5)


class JointStage(TwoStreamLearner):
    """The joint stage alone, at a higher rate so that the weight shows in a short run."""

    def stages(self) -> list[Stage]:
        return [replace(super().stages()[-1], share=1, pace=0.5)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", type=Path, help="the recipe's examples.npz")
    parser.add_argument("--steps", type=int, default=500)
    options = parser.parse_args()
    parts = Examples.load(options.examples).split(VALIDATION_PEOPLE, 0)
    base = Settings(width=8, size=32, features=64, steps=options.steps, batch=24, shift=0)
    quiet = [].append
    for title, (network, changes) in RECOVERY.items():
        with TemporaryDirectory() as folder:
            run = train_network(network, *parts, replace(base, **changes), Path(folder), quiet)
        print(f"{network}, {title}: {run[1]}", flush=True)

    feeds = [Feed(each, base.size, torch.device("cpu")) for each in parts]
    with TemporaryDirectory() as folder:
        longer = replace(base, steps=4 * base.steps)
        start = train_network("two-stream", *parts, longer, Path(folder), quiet)[0].state_dict()
        for weight in CORRELATION_WEIGHTS:
            settings = replace(base, correlation_weight=weight)
            learner = JointStage(settings, feeds[0].person_count)
            learner.to(memory_format=torch.channels_last).load_state_dict(start)
            figures = fit(
                learner, *feeds, settings, checkpoint=Path(folder, f"{weight}"), report=quiet
            )
            print(
                f"correlation weight {weight}: rank-1 {figures['2D/2.5D rank-1']:.1%}", flush=True
            )


if __name__ == "__main__":
    main()
