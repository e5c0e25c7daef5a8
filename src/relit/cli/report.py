"""The `report` command."""

from pathlib import Path
from typing import Annotated

import typer


def report(
    scores: Annotated[list[Path], typer.Argument(help="Score files, one for each system.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The page to write.")] = Path(
        "report.html"
    ),
    groups: Annotated[
        Path | None, typer.Option(help="A CSV of subject and columns of groups to compare.")
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(help="A column of the probe list to break rates down by, besides condition."),
    ] = None,
    fmr: Annotated[
        float, typer.Option(help="The false match rate at which to compare conditions and groups.")
    ] = 1e-3,
    plots: Annotated[
        Path | None, typer.Option(help="A folder to write each plot into, as SVG and as PDF.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
) -> None:
    """Turn score files into one HTML page of error rates and curves."""
    from relit.evaluation.report import make_report

    result = make_report(scores, output=output, groups=groups, by=by or (), fmr=fmr, plots=plots)
    written = f"Wrote {output}" + (f", and the plots in {plots}" if plots else "")
    typer.echo(result.to_json() if json else f"{result.to_text()}\n{written}")
