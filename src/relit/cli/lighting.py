"""The commands that change the light in photos."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from relit.cli import options
from relit.cli.output import Status, counted, say
from relit.errors import NotAcquiredError

if TYPE_CHECKING:
    from relit.workflows.lighting import Outcome

Photos = Annotated[list[Path], typer.Argument(metavar="PHOTO...", help="The photos to read.")]
Folder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to fill.")]
Format = Annotated[str, typer.Option("--format", metavar="png|tif|jpg|webp", help="What to write.")]


def deshadow(
    photos: Photos,
    output: Folder,
    method: Annotated[
        str, typer.Option(help="network, chromaticity, or the thesis's as published.")
    ] = "network",
    explain: Annotated[
        bool, typer.Option("--explain", help="Also draw the stages, into DIR/explain.")
    ] = False,
    file_format: Format = "png",
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Remove cast shadows from the faces in photos."""
    from relit.workflows.lighting import deshadow_files
    from relit.workflows.parallel import Workers

    workers = Workers(jobs, scheduler)
    outcomes = deshadow_files(
        photos, output, method=method, explain=explain, file_format=file_format, workers=workers
    )
    _finish(outcomes, len(photos), output)


def normalize(
    photos: Photos,
    output: Folder,
    method: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="dog, grf, wa, wd, ssr, msr, dct, sqi, msq, web, msw, tt or he."
        ),
    ],
    file_format: Format = "png",
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Even out the light of face crops, in grey."""
    from relit.workflows.lighting import normalise_files
    from relit.workflows.parallel import Workers

    workers = Workers(jobs, scheduler)
    outcomes = normalise_files(
        photos, output, method=method, file_format=file_format, workers=workers
    )
    _finish(outcomes, len(photos), output)


def _finish(outcomes: Iterable[Outcome], total: int, folder: Path) -> None:
    from relit.workflows.progress import tracked

    statuses = []
    for outcome in tracked(outcomes, "Photos", total=total) if total > 1 else outcomes:
        if outcome.error:
            no_face = isinstance(outcome.error, NotAcquiredError)
            say(f"{'Not acquired' if no_face else 'Error'}: {outcome.error}", err=True)
            statuses.append(Status.NOT_ACQUIRED if no_face else Status.ERROR)
    say(f"Wrote {total - len(statuses):,} of {counted(total, 'photo')} to {folder}")
    raise typer.Exit(min(statuses, default=0))
