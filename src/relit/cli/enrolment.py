"""The commands that change and show who is enrolled."""

from pathlib import Path
from typing import Annotated

import typer

import relit
from relit.cli import options
from relit.cli.output import Status, counted, say, say_json
from relit.errors import InputError

_BARE = "as shape only, with no texture"
Consent = Annotated[str | None, typer.Option(help="A note of how the person agreed.")]
Expires = Annotated[
    str | None,
    typer.Option(metavar="DATE", help="When to erase them, such as 2031-12-31, or never."),
]


def enroll(
    gallery: options.GalleryPath,
    subject: Annotated[str | None, typer.Argument(help="The person's name.")] = None,
    files: Annotated[
        list[Path] | None, typer.Argument(help="Photos, a video or a folder of frames; or a scan.")
    ] = None,
    listed: Annotated[
        Path | None,
        typer.Option("--list", help="A CSV of subject,path[,depth,fx,fy,cx,cy,consent,expires]."),
    ] = None,
    folder: Annotated[
        Path | None, typer.Option(help="A folder with a subfolder for each person, by name.")
    ] = None,
    skip_existing: Annotated[
        bool, typer.Option("--skip-existing", help="Pass over those who are enrolled already.")
    ] = False,
    texture: Annotated[Path | None, typer.Option(help="The scan's texture image.")] = None,
    depth: Annotated[Path | None, typer.Option(help="A depth image aligned to the photo.")] = None,
    camera: Annotated[
        str | None, typer.Option(metavar="FX,FY,CX,CY", help="The depth camera, in pixels.")
    ] = None,
    shape_only: Annotated[bool, typer.Option("--shape-only", help="Keep no texture.")] = False,
    face: options.Face = None,
    replace: Annotated[bool, typer.Option("--replace", help="Enrol a known name anew.")] = False,
    add: Annotated[bool, typer.Option("--add", help="Improve someone who is enrolled.")] = False,
    consent: Consent = None,
    expires: Expires = None,
    allow_duplicate: Annotated[
        bool, typer.Option("--allow-duplicate", help="Enrol a twin of someone who is enrolled.")
    ] = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    key_file: options.KeyFile = None,
) -> None:
    """Enrol a person from a scan, depth or photos, or a whole list or folder."""
    people = relit.Gallery(gallery, key_file=key_file)
    common = options.given(
        camera=camera,
        shape_only=shape_only,
        replace=replace,
        consent=consent,
        expires=expires,
        allow_duplicate=allow_duplicate,
    )
    single = options.given(texture=texture, depth=depth, face=face, add=add or None)
    many = options.given(scheduler=scheduler, skip_existing=skip_existing or None)
    if len(options.given(subject=subject, listed=listed, folder=folder)) != 1 or (
        single if subject is None else many
    ):
        raise InputError(
            "Give either SUBJECT and FILES (with any --add, --texture, --depth or --face), "
            "or --list or --folder (with any --skip-existing or --scheduler)."
        )
    if subject is not None:
        entry = people.enroll(subject, *files or (), **single, **common)
        done = f"{'Improved' if add else 'Enrolled'} {entry.subject}"
        say("; ".join([done + f" {_BARE}" * (not entry.textured), *entry.terms]))
        return
    from relit.workflows.enrolling import enroll_folder, enroll_list
    from relit.workflows.parallel import Workers

    if folder and camera:
        raise InputError(
            "--camera belongs to depth images, which --list can name and --folder cannot."
        )
    common |= {"skip_existing": skip_existing, "workers": Workers(jobs, scheduler)}
    result = (
        enroll_list(people, listed, **common)
        if listed
        else enroll_folder(people, folder or "", **common)
    )
    for entry in result.entries:
        if entry.expires:
            say(f"{entry.subject}: {entry.terms[0]}")
    bare = sum(not entry.textured for entry in result.entries)
    enrolled = counted(len(result.entries), "subject")
    aside = f" ({bare:,} {_BARE})" if bare else ""
    skipped = f"; {len(result.skipped):,} skipped" * skip_existing
    say(f"Enrolled {enrolled}{aside}{skipped}; {len(result.problems):,} refused")
    raise typer.Exit(Status.ERROR if result.problems else 0)


def edit(
    gallery: options.GalleryPath,
    subject: options.Subject,
    name: Annotated[str | None, typer.Option(metavar="NEW", help="Their new name.")] = None,
    consent: Consent = None,
    expires: Expires = None,
    key_file: options.KeyFile = None,
) -> None:
    """Rename a person, or change their consent or expiry. Their scores stay."""
    people = relit.Gallery(gallery, key_file=key_file)
    entry = people.edit(subject, name=name, consent=consent, expires=expires)
    done = f"Edited {entry.subject}" if name is None else f"Renamed {subject} to {entry.subject}"
    say("; ".join([done, *entry.terms]))


def list_people(
    gallery: options.GalleryPath, json: options.Json = False, key_file: options.KeyFile = None
) -> None:
    """Show who is enrolled, one a line."""
    for entry in relit.Gallery(gallery, key_file=key_file).list():
        if json:
            say_json(entry.to_dict())
            continue
        cells = [
            entry.subject,
            "textured" if entry.textured else "shape only",
            f"enrolled {entry.enrolled:%Y-%m-%d}",
            *entry.terms,
        ]
        say("\t".join(cells))


def remove(
    gallery: options.GalleryPath, subject: options.Subject, key_file: options.KeyFile = None
) -> None:
    """Erase a person's face and name from the gallery."""
    relit.Gallery(gallery, key_file=key_file).remove(subject)
    say(f"Removed {subject}")
