"""Make the depth networks that relit ships: `python -m relit.training.depth.recipe --help`."""

import argparse
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path

from relit.training.depth.baselines import train_baselines
from relit.training.depth.morphs import MorphingFeed
from relit.training.depth.networks import export, train_network
from relit.training.depth.real_pairs import real_pairs
from relit.training.depth.renders import draw_examples
from relit.training.depth.settings import Settings
from relit.training.heads import Heads
from relit.training.portraits import Studio
from relit.training.real_faces import RealFaces

# Each morph has an error of alignment of its own, so none is shifted.
_COMMON = Settings(width=20, size=64, features=160, batch=64, shift=0)
SHIPPED = {
    "two-stream": (replace(_COMMON, batch=96), 200_000),
    "cgan": (replace(_COMMON, batch=32), 100_000),
    "cross-encoder": (_COMMON, 10_000),
}
"""Each network's settings, and how many people are made up for it."""
_VALIDATION_PEOPLE = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("heads", type=Path, help="ICT-FaceKit's ict.npz")
    parser.add_argument("faces", type=Path, help="made by relit.training.real_faces")
    parser.add_argument("shapes", type=Path, help="made by relit.training.depth.real_pairs")
    parser.add_argument("out", type=Path, help="a run that was stopped goes on from here")
    parser.add_argument("--networks", nargs="*", choices=SHIPPED, default=list(SHIPPED))
    parser.add_argument(
        "--seconds", type=float, nargs="+", default=[4300, 1900, 600], help="for each network"
    )
    parser.add_argument("--start", type=Path, help="a folder of networks to go on from")
    parser.add_argument("--batch", type=int, help="a GPU wants several times the default")
    parser.add_argument("--people", type=int, help="fewer need less memory")
    parser.add_argument("--rate", type=float, default=_COMMON.rate)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--baselines", type=int, metavar="HEADS", help="also fit CCA, on renders")
    options = parser.parse_args()

    studio = Studio(Heads.load(options.heads), RealFaces.load(options.faces))
    validation = draw_examples(studio, _VALIDATION_PEOPLE, seed=0)
    if options.baselines:
        renders = draw_examples(studio, options.baselines, seed=1)
        print(train_baselines(renders, validation, options.out, print))
    pairs, report = real_pairs(studio.real, options.shapes), partial(print, flush=True)
    for name, seconds in zip(options.networks, cycle(options.seconds)):
        settings, people = SHIPPED[name]
        batch = options.batch or settings.batch
        settings = replace(
            settings, seconds=seconds, batch=batch, rate=options.rate, seed=options.seed
        )
        feeding = partial(MorphingFeed, studio=studio, people=options.people or people)
        learner, _ = train_network(
            name, pairs, validation, settings, options.out, report, feeding, options.start
        )
        export(learner, options.out)


if __name__ == "__main__":
    main()
