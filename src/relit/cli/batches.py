"""The commands that run a list of probes against a gallery."""

from pathlib import Path
from typing import Annotated

import typer

import relit
from relit.cli import options
from relit.cli.output import Status, counted, say
from relit.errors import InputError
from relit.io.files import PathLike


def score(
    gallery: options.GalleryPath,
    probes: options.Probes,
    output: options.Output,
    matcher: Annotated[
        list[str] | None,
        typer.Option(help="How to compare. Repeat it for a file each.  [default: fusion]"),
    ] = None,
    norm: Annotated[
        str, typer.Option(metavar="none|z|e|minmax", help="Normalise scores over the gallery.")
    ] = "none",
    fmr: options.Fmr = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    key_file: options.KeyFile = None,
) -> None:
    """Score every probe against every subject.

    If it is stopped, the same command goes on from there.
    """
    from relit.matching.matchers import DEFAULT_MATCHER
    from relit.workflows.parallel import Workers
    from relit.workflows.scoring import file_for, score_by_each

    people, workers = relit.Gallery(gallery, key_file=key_file), Workers(jobs, scheduler)
    names = matcher or [DEFAULT_MATCHER]
    outputs: dict[PathLike, list[str]] = {output: names}
    if names[1:] and norm.lower() != "minmax":
        outputs = {file_for(output, name): [name] for name in names}
    chosen = options.given(fmr=fmr)
    results = score_by_each(people, probes, outputs, norm=norm, workers=workers, **chosen)
    for file, result in zip(outputs, results, strict=True):
        resumed = f" ({result.resumed:,} from an earlier run)" if result.resumed else ""
        say(
            f"Wrote {file}: {counted(result.probes, 'probe')}{resumed} against "
            f"{counted(result.subjects, 'subject')}; {result.not_acquired:,} not acquired, "
            f"{counted(result.bad_rows, 'bad row')}"
        )
    raise typer.Exit(Status.ERROR if results[0].bad_rows else 0)


def calibrate(
    gallery: options.GalleryPath,
    probes: Annotated[Path | None, typer.Argument(help="A CSV of subject and path.")] = None,
    fmr: options.Fmr = None,
    matcher: options.Matcher = None,
    reset: Annotated[bool, typer.Option("--reset", help="Go back to relit's thresholds.")] = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    key_file: options.KeyFile = None,
) -> None:
    """Refit the gallery's thresholds on your own photos."""
    from relit.evaluation.calibrate import calibrate
    from relit.workflows.parallel import Workers

    if reset == (probes is not None):
        raise InputError("Give either a list of probes or --reset.")
    people = relit.Gallery(gallery, key_file=key_file)
    if probes is None:
        people.calibration.reset()
        say(f"{gallery} uses relit's own thresholds")
        return
    chosen = options.given(matcher=matcher, fmr=fmr)
    result = calibrate(people, probes, workers=Workers(jobs, scheduler), **chosen)
    for each in result.scales:
        say(
            f"{each.scale}: threshold {each.threshold:.4f} from {each.impostors:,} impostor "
            f"scores; it misses {each.missed:,} of {counted(each.genuine, 'genuine pair')}"
        )
    say(f"Calibrated {gallery}; {counted(result.bad_rows, 'bad row')}")
    raise typer.Exit(Status.ERROR if result.bad_rows else 0)
