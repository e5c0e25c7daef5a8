"""The `train` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from relit.cli import options
from relit.cli.output import say


def _weight(of: str, default: str) -> typer.models.OptionInfo:
    return typer.Option(help=f"The weight of {of}.  [default: {default}]")


def train(
    network: Annotated[
        Literal["cross-encoder", "cgan", "two-stream", "cca"], typer.Argument(help="What to train.")
    ],
    faces: Annotated[
        Path, typer.Argument(metavar="LIST", help="A CSV of subject,path[,depth,fx,fy,cx,cy].")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="A stopped run goes on from here.")
    ],
    width: Annotated[int, typer.Option(help="Channels of a first layer.")] = 16,
    size: Annotated[int, typer.Option(help="Pixels a side: 32, 64 or 128.")] = 128,
    features: Annotated[int, typer.Option(help="Length of a feature vector.")] = 256,
    steps: Annotated[int, typer.Option(help="Batches to learn from.")] = 4000,
    batch: Annotated[int, typer.Option(help="Pairs in a batch.")] = 48,
    rate: Annotated[float, typer.Option(help="The highest learning rate.")] = 4e-3,
    seed: int = 0,
    validation: Annotated[float, typer.Option(help="The share of people kept apart.")] = 0.15,
    crop: Annotated[
        Literal["landmarks", "eyes"], typer.Option(help="What aligns faces; the thesis takes eyes.")
    ] = "landmarks",
    gradient_weight: Annotated[float | None, _weight("the cross-encoder's slopes", "1")] = None,
    l1_weight: Annotated[float | None, _weight("the cGAN's L1 loss", "500")] = None,
    gan_weight: Annotated[float | None, _weight("the cGAN's critic", "1")] = None,
    correlation_weight: Annotated[float | None, _weight("the two streams' gap", "0.6")] = None,
    camera: Annotated[
        str | None, typer.Option(metavar="FX,FY,CX,CY", help="For depth rows that give none.")
    ] = None,
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="Go on without the rows that cannot be used.")
    ] = False,
    jobs: options.Jobs = None,
) -> None:
    """Train a photo-to-depth network on your own scans or RGB-D pairs."""
    from relit.io.depth import Camera
    from relit.training.depth.command import train_on_list
    from relit.training.depth.settings import Settings
    from relit.workflows.parallel import Workers

    weights = options.given(
        gradient_weight=gradient_weight,
        l1_weight=l1_weight,
        gan_weight=gan_weight,
        correlation_weight=correlation_weight,
    )
    figures = train_on_list(
        network,
        faces,
        output,
        Settings(width, size, features, steps, batch=batch, rate=rate, seed=seed, **weights),
        validation=validation,
        crop=crop,
        camera=Camera.parse(camera) if camera else None,
        skip_bad=skip_bad,
        workers=Workers(jobs),
        report=lambda line: say(line, err=True),
    )
    for name, value in figures.items():
        say(f"{name} on the validation people: {value:.3f}")
    say(f"Wrote {output}. Set RELIT_DEPTH_MODELS to that folder to use it.")
