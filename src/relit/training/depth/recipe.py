"""Make the depth networks that relit ships: `python -m relit.training.depth.recipe --help`."""

import argparse
from functools import partial
from pathlib import Path

from relit.training.depth.baselines import train_baselines
from relit.training.depth.examples import Examples
from relit.training.depth.renders import draw_examples
from relit.training.depth.settings import Settings
from relit.training.heads import Heads
from relit.training.portraits import Studio
from relit.training.real_faces import RealFaces

_SHARES = {"two-stream": 0.45, "cgan": 0.37, "cross-encoder": 0.18}
VALIDATION_PEOPLE = 400


def main() -> None:
    # Here, so that the drawing processes, which import this module, do not load torch.
    from relit.training.depth.morphs import MorphingFeed
    from relit.training.depth.networks import export, train_network

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("heads", type=Path, help="ICT-FaceKit's ict.npz")
    parser.add_argument(
        "real", metavar="faces", type=Path, help="made by relit.training.real_faces"
    )
    parser.add_argument("out", type=Path, help="a run that was stopped goes on from here")
    parser.add_argument("--draw", type=float, default=360, metavar="SECONDS")
    parser.add_argument("--train", type=float, default=1000, metavar="SECONDS")
    parser.add_argument("--steps", type=int, help="for each network, in place of --train")
    parser.add_argument("--workers", type=int, default=1, help="processes that draw")
    parser.add_argument("--people", type=int, default=6000, help="morphed, besides the drawn")
    parser.add_argument("--networks", nargs="*", choices=_SHARES, default=list(_SHARES))
    parser.add_argument("--start", type=Path, help="an earlier run's folder to take weights from")
    parser.add_argument("--width", type=int, default=16)
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--batch", type=int, default=48)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--baselines", action="store_true", help="also fit the CCA baselines")
    options = parser.parse_args()

    stored = options.out / "examples.npz"
    if not stored.exists():
        draw = partial(draw_examples, options.heads, options.real, seconds=options.draw)
        draw(size=max(options.size, 98), workers=options.workers, seed=options.seed).save(stored)
    examples = Examples.load(stored)
    parts = examples.split(min(VALIDATION_PEOPLE, examples.person_count // 5), options.seed)
    if options.baselines:
        print(train_baselines(*parts, options.out, print))
    studio = Studio(Heads.load(options.heads), RealFaces.load(options.real))
    feeding = partial(MorphingFeed, studio=studio, people=options.people)
    for name in options.networks:
        settings = Settings(
            width=options.width,
            size=options.size,
            features=128,
            steps=options.steps or 1,
            seconds=0 if options.steps else options.train * _SHARES[name],
            batch=options.batch,
            shift=0,  # each render has an error of alignment of its own
            seed=options.seed,
        )
        report = partial(print, flush=True)
        learner, _ = train_network(
            name, *parts, settings, options.out, report, feeding, options.start
        )
        export(learner, options.out)


if __name__ == "__main__":
    main()
