"""The `depth` command."""

from pathlib import Path
from typing import Annotated

import typer

from relit.cli import options
from relit.cli.output import say


def depth(
    photo: options.PhotoPath,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="16-bit millimetres (.png), or a .glb, .obj or .ply."),
    ],
    preview: Annotated[Path | None, typer.Option(help="Also write a coloured picture.")] = None,
    as_seen: Annotated[
        bool, typer.Option("--as-seen", help="Lie on the photo's pixels, not facing the front.")
    ] = False,
    method: Annotated[
        str, typer.Option(help="combined, cgan, cross-encoder, two-stream or landmarks.")
    ] = "combined",
    models: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Networks that `relit train` wrote.")
    ] = None,
    face: options.Face = None,
) -> None:
    """Recover a face's depth from one photo, at an assumed scale."""
    from relit.errors import InputError
    from relit.io.outputs import check_not_inputs
    from relit.workflows.depth import MESH_SUFFIXES, SCALE_NOTICE, check_suffix, estimate_depth

    suffix = check_suffix(output)
    check_not_inputs([output, preview] if preview else [output], [photo])
    if preview and preview.resolve() == output.resolve():
        raise InputError("The preview would replace the depth image. Give it another name.")
    estimate = estimate_depth(photo, face=face, method=method, as_seen=as_seen, models=models)
    estimate.save(output)
    if preview:
        estimate.save_preview(preview)
    say(f"Wrote {output}" + (f" and {preview}" if preview else ""))
    if suffix not in MESH_SUFFIXES:
        say("Camera: " + ",".join(f"{value:.1f}" for value in vars(estimate.camera).values()))
    say(SCALE_NOTICE)
