"""Train the landmark network and the restorer: `python -m relit.training.recipe --help`."""

import argparse
from functools import partial
from pathlib import Path

import torch
from torch import nn

from relit.networks.manifest import SFACE, checked_path
from relit.networks.own import LANDMARK_SIZE, SIZE
from relit.training import landmarks, restorer
from relit.training.fitting import export_onnx, train_for
from relit.training.frozen import FrozenSFace
from relit.training.heads import Heads
from relit.training.library import Library
from relit.training.pool import Pool
from relit.training.portraits import Studio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("heads", type=Path, help="ICT-FaceKit's ict.npz")
    parser.add_argument("library", type=Path, help="made by relit.training.library")
    parser.add_argument("out", type=Path)
    parser.add_argument("--landmarks", type=float, default=0, metavar="SECONDS")
    parser.add_argument("--restorer", type=float, default=0, metavar="SECONDS")
    parser.add_argument("--start", type=Path, help="an earlier run's folder to go on from")
    parser.add_argument("--photo-share", type=float, default=0.25)
    parser.add_argument("--batch", type=int, default=512)
    parser.add_argument("--pool", type=int, default=100_000, help="portraits kept on the device")
    parser.add_argument("--size", type=int, default=112, help="pixels a side of a kept portrait")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    torch.manual_seed(options.seed)
    torch.backends.cudnn.benchmark = True
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    studio = Studio(Heads.load(options.heads), Library.load(options.library))
    pool = Pool(
        studio,
        device,
        size=options.size,
        capacity=options.pool,
        photo_share=options.photo_share,
        seed=options.seed,
    )

    def placed(network: nn.Module) -> nn.Module:
        return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def train(name: str, network: nn.Module, losses: partial, batch: int, size: int) -> None:
        if options.start:
            network.load_state_dict(torch.load(options.start / f"{name}.pt", weights_only=True))
        step = partial(losses, placed(network), pool, batch)
        train_for(getattr(options, name), network, step, rate=4e-3)
        torch.save(network.cpu().state_dict(), options.out / f"{name}.pt")
        export_onnx(network, (3, size, size), options.out / f"{name}.onnx")

    if options.landmarks:
        train(
            "landmarks",
            landmarks.LandmarkNetwork(),
            partial(landmarks.losses),
            options.batch,
            LANDMARK_SIZE,
        )
    if options.restorer:
        judged = partial(restorer.losses, judge=placed(FrozenSFace(checked_path(SFACE))))
        train("restorer", restorer.Restorer(), judged, options.batch // 2, SIZE)
    print(f"drew {pool.made} portraits")
    pool.close()


if __name__ == "__main__":
    main()
