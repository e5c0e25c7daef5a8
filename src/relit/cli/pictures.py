"""The commands that show an enrolled face."""

from typing import Annotated

import typer

import relit
from relit.cli import options
from relit.cli.output import say


def render(
    gallery: options.GalleryPath,
    subject: options.Subject,
    output: options.Output,
    yaw: Annotated[float, typer.Option(help="Degrees that the face turns to your right.")] = 0,
    pitch: Annotated[float, typer.Option(help="Degrees that the face turns up.")] = 0,
    light: Annotated[
        str | None,
        typer.Option(help="left, right, above, below, front, or degrees right and up: -60,20"),
    ] = None,
    key_file: options.KeyFile = None,
) -> None:
    """Draw an enrolled face, turned and lit as you choose."""
    people = relit.Gallery(gallery, key_file=key_file)
    people.render(subject, output, yaw=yaw, pitch=pitch, light=light)
    say(f"Wrote {output}")


def relight(
    gallery: options.GalleryPath,
    subject: options.Subject,
    photo: options.PhotoPath,
    output: options.Output,
    face: options.Face = None,
    landmarks: options.Landmarks = None,
    key_file: options.KeyFile = None,
) -> None:
    """Draw an enrolled face in a photo's pose and light."""
    people = relit.Gallery(gallery, key_file=key_file)
    people.relight(subject, photo, output, face=face, landmarks=landmarks)
    say(f"Wrote {output}")


def export(
    gallery: options.GalleryPath,
    subject: options.Subject,
    output: options.Output,
    key_file: options.KeyFile = None,
) -> None:
    """Write a person's textured mesh, as .glb, .obj or .ply."""
    from relit.io.scan import export_note

    scan = relit.Gallery(gallery, key_file=key_file).export(subject, output)
    say(f"Wrote {output} ({export_note(output, scan.size)})")
