"""The thesis's ablations (figure 4.10 and table 4.3), as short runs on renders."""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from relit.training.depth.networks import train_network
from relit.training.depth.renders import draw_examples
from relit.training.depth.settings import Settings
from relit.training.heads import Heads
from relit.training.portraits import Studio
from relit.training.real_faces import RealFaces

TRIALS = {
    "L1 only": ("cgan", {"gan_weight": 0}),
    "GAN only": ("cgan", {"l1_weight": 0}),
    "L1 and GAN": ("cgan", {}),
    "with the gradient loss": ("cross-encoder", {}),
    "without it": ("cross-encoder", {"gradient_weight": 0}),
    **{
        f"correlation weight {weight}": ("two-stream", {"correlation_weight": weight})
        for weight in (0, 0.2, 0.6, 1.2, 5)
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("heads", type=Path, help="ICT-FaceKit's ict.npz")
    parser.add_argument("faces", type=Path, help="made by relit.training.real_faces")
    parser.add_argument("--steps", type=int, default=500)
    options = parser.parse_args()
    studio = Studio(Heads.load(options.heads), RealFaces.load(options.faces))
    parts = draw_examples(studio, 2000, seed=1).split(400, 0)
    base = Settings(width=8, size=32, features=64, steps=options.steps, batch=24, shift=0)
    for title, (network, changes) in TRIALS.items():
        with TemporaryDirectory() as folder:
            run = train_network(network, *parts, replace(base, **changes), Path(folder), [].append)
        print(f"{network}, {title}: {run[1]}", flush=True)


if __name__ == "__main__":
    main()
