"""The options and steps that the recipes of relit's own networks share."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from relit.training.fitting import export_onnx, load_onnx, train_for
from relit.training.heads import Heads
from relit.training.portraits import Studio
from relit.training.real_faces import RealFaces


def recipe_options(
    description: str, *, batch: int, pool: int, photo_share: float
) -> tuple[argparse.Namespace, Studio, torch.device]:
    """Parse the command line, with a recipe's own defaults, and load what it names."""
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("heads", type=Path, help="ICT-FaceKit's ict.npz")
    parser.add_argument(
        "real", metavar="faces", type=Path, help="made by relit.training.real_faces"
    )
    parser.add_argument("out", type=Path, help="the ONNX file to write")
    parser.add_argument("--seconds", type=float, default=3600)
    parser.add_argument("--start", type=Path, help="an earlier run's ONNX file to go on from")
    parser.add_argument("--photo-share", type=float, default=photo_share)
    parser.add_argument("--batch", type=int, default=batch)
    parser.add_argument("--pool", type=int, default=pool, help="faces kept to learn from")
    parser.add_argument("--rate", type=float, default=3e-3)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = True
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    return options, Studio(Heads.load(options.heads), RealFaces.load(options.real)), device


def learn(
    network: nn.Module,
    size: int,
    losses: Callable[[], dict[str, Tensor]],
    options: argparse.Namespace,
    device: torch.device,
) -> None:
    """Train a network on RGB squares of `size`, from any `--start`, and write it as it goes."""
    if options.start:
        load_onnx(network, options.start)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    keep = partial(export_onnx, network, (3, size, size), options.out)
    train_for(options.seconds, network, losses, rate=options.rate, keep=keep)
    keep()
