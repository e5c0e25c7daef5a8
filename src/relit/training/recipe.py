"""Train the landmark network or the restorer: `python -m relit.training.recipe --help`."""

import argparse
from functools import partial
from pathlib import Path

import torch

from relit.networks.landmarks import SIZE
from relit.training import landmarks, restorer
from relit.training.fitting import export_onnx, train_for
from relit.training.heads import Heads
from relit.training.library import Library
from relit.training.pool import Pool
from relit.training.portraits import Studio

_NETWORKS = {
    "landmarks": (landmarks.LandmarkNetwork, landmarks.losses),
    "restorer": (restorer.Restorer, restorer.losses),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=_NETWORKS)
    parser.add_argument("heads", type=Path, help="ICT-FaceKit's ict.npz")
    parser.add_argument("library", type=Path, help="made by relit.training.library")
    parser.add_argument("out", type=Path)
    parser.add_argument("--seconds", type=float, default=1800)
    parser.add_argument("--start", type=Path, help="an earlier run's folder to go on from")
    parser.add_argument("--photo-share", type=float, default=0.08)
    parser.add_argument("--batch", type=int, default=48)
    parser.add_argument("--pool", type=int, default=30_000, help="portraits kept on the device")
    parser.add_argument("--size", type=int, default=112, help="pixels a side of a kept portrait")
    parser.add_argument("--rate", type=float, default=4e-3)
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

    make, losses = _NETWORKS[name := options.network]
    network = make()
    if options.start:
        network.load_state_dict(torch.load(options.start / f"{name}.pt", weights_only=True))
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    train_for(
        options.seconds, network, partial(losses, network, pool, options.batch), rate=options.rate
    )
    options.out.mkdir(parents=True, exist_ok=True)
    torch.save(network.cpu().state_dict(), options.out / f"{name}.pt")
    export_onnx(network, (3, SIZE, SIZE), options.out / f"{name}.onnx")
    print(f"drew {pool.made} portraits")
    pool.close()


if __name__ == "__main__":
    main()
