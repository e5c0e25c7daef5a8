"""Train the networks that relit ships: `python -m relit.training.recipe --help`."""

import argparse
from functools import partial
from pathlib import Path

import torch

from relit.training import landmarks
from relit.training.fitting import export_onnx, train_for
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
    parser.add_argument("--photo-share", type=float, default=0.25)
    parser.add_argument("--batch", type=int, default=512)
    parser.add_argument("--pool", type=int, default=100_000, help="portraits kept on the device")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    torch.manual_seed(options.seed)
    torch.backends.cudnn.benchmark = True
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    studio = Studio(Heads.load(options.heads), Library.load(options.library))
    pool = Pool(
        studio, device, capacity=options.pool, photo_share=options.photo_share, seed=options.seed
    )
    if options.landmarks:
        network = landmarks.LandmarkNetwork().to(device, memory_format=torch.channels_last)
        losses = partial(landmarks.losses, network, pool, options.batch)
        train_for(options.landmarks, network, losses, rate=3e-3)
        torch.save(network.state_dict(), options.out / "landmarks.pt")
        export_onnx(network, (3, landmarks.SIZE, landmarks.SIZE), options.out / "landmarks.onnx")
    print(f"drew {pool.made} portraits")
    pool.close()


if __name__ == "__main__":
    main()
