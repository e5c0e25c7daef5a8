"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

GalleryPath = Annotated[Path, typer.Argument(metavar="GALLERY", help="The gallery's file.")]
Subject = Annotated[str, typer.Argument(help="The person's name in the gallery.")]
PhotoPath = Annotated[Path, typer.Argument(help="A photo of one face.")]
Probes = Annotated[Path, typer.Argument(help="A CSV of subject, path and any other columns.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
KeyFile = Annotated[
    Path | None, typer.Option(help="A file with the gallery's key; or set RELIT_KEY.")
]
Face = Annotated[int | None, typer.Option(min=0, help="Pick among faces, from 0 at the left.")]
Landmarks = Annotated[Path | None, typer.Option(help="A file of 7, 68 or 468 points on the face.")]
Camera = Annotated[
    str | None, typer.Option(metavar="FX,FY,CX,CY", help="The camera's intrinsics, in pixels.")
]
Live = Annotated[
    bool, typer.Option("--live", help="Ask for a turning head, and refuse a picture of one.")
]
Fmr = Annotated[
    float | None, typer.Option(help="The share of impostors that may match.  [default: 0.001]")
]
Matcher = Annotated[
    str | None, typer.Option(help="How to compare, such as relit-gs.  [default: fusion]")
]
Jobs = Annotated[
    int | None, typer.Option("--jobs", "-j", min=1, help="Processes.  [default: one a core]")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]


def given(**options: Any) -> dict[str, Any]:
    """The options that the user gave, so that the library's defaults hold for the rest."""
    return {name: value for name, value in options.items() if value is not None}
