"""The commands that look at photos and clips, and compare them with people."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

import relit
from relit.cli import options
from relit.cli.output import Status, counted, say, say_json
from relit.errors import InputError
from relit.io.files import shown

if TYPE_CHECKING:
    from relit.matching.decisions.results import Box, Identification, Observation, Verification
    from relit.workflows.inspecting import Inspection

_GRAVITY = [Status.MATCH, Status.UNKNOWN, Status.NOT_ACQUIRED, Status.ERROR]


def verify(
    gallery: options.GalleryPath,
    subject: options.Subject,
    files: Annotated[
        list[Path], typer.Argument(help="One attempt: photos, a folder of frames or a video.")
    ],
    live: options.Live = False,
    json: options.Json = False,
    explain: Annotated[
        Path | None, typer.Option(help="Draw the photo, posed face, relit face and difference.")
    ] = None,
    fmr: options.Fmr = None,
    matcher: options.Matcher = None,
    face: options.Face = None,
    landmarks: options.Landmarks = None,
    camera: options.Camera = None,
    key_file: options.KeyFile = None,
) -> None:
    """Decide whether one attempt shows a person.

    Exits with 0 for a match, 1 for no match, 2 for any error and 3 if no face was acquired.
    """
    chosen = options.given(fmr=fmr, matcher=matcher, face=face, landmarks=landmarks, camera=camera)
    people = relit.Gallery(gallery, key_file=key_file)
    _conclude(people.verify(subject, *files, live=live, explain=explain, **chosen), json)


def compare(
    known: Annotated[Path, typer.Argument(metavar="A", help="A clear photo, a clip or a scan.")],
    shown: Annotated[Path, typer.Argument(metavar="B", help="A photo or a clip to check.")],
    live: options.Live = False,
    json: options.Json = False,
    fmr: options.Fmr = None,
    matcher: options.Matcher = None,
    face: options.Face = None,
) -> None:
    """Decide whether two files show the same person, with no gallery. Exits as verify does."""
    chosen = options.given(fmr=fmr, matcher=matcher, face=face)
    _conclude(relit.compare(known, shown, live=live, **chosen), json)


def identify(
    gallery: options.GalleryPath,
    photos: Annotated[
        list[str], typer.Argument(help="Each photo, folder or video is one attempt.")
    ],
    live: options.Live = False,
    json: options.Json = False,
    top: Annotated[int | None, typer.Option(help="Candidates to show.  [default: 5]")] = None,
    fpir: Annotated[
        float | None, typer.Option(help="The share of strangers given a name.  [default: 0.01]")
    ] = None,
    shortlist: Annotated[
        int | None, typer.Option(help="How many people to compare.  [default: 16]")
    ] = None,
    matcher: options.Matcher = None,
    face: options.Face = None,
    camera: options.Camera = None,
    key_file: options.KeyFile = None,
) -> None:
    """Find who each attempt shows, or answer "unknown".

    Exits with 2 if a photo cannot be read, else 3 if one has no face, else 1 if one is unknown.
    """
    people, statuses = relit.Gallery(gallery, key_file=key_file), []
    chosen = options.given(
        top=top, fpir=fpir, shortlist=shortlist, matcher=matcher, face=face, camera=camera
    )
    fields: dict[str, object]
    for photo in photos:
        try:
            result = people.identify(photo, live=live, **chosen)
        except InputError as error:
            fields = {"decision": "error", "subject": None, "candidates": [], "reason": str(error)}
            say(f"Error: {error}", err=True)
        else:
            fields = result.to_dict()
            if not json:
                _describe(photo, result)
        if json:
            say_json({"path": shown(photo), **fields})
        statuses.append(Status[str(fields["decision"]).upper()])
    raise typer.Exit(max(statuses, key=_GRAVITY.index))


def inspect(
    files: Annotated[list[str], typer.Argument(help="Photos, folders of frames or videos.")],
    json: options.Json = False,
) -> None:
    """Show each file's faces, with their boxes, pose and quality, and whether it would enrol.

    Exits with 2 if a file cannot be read, else 3 if one has no face.
    """
    statuses = []
    for file in files:
        try:
            found = relit.inspect(file)
        except InputError as error:
            say(f"Error: {error}", err=True)
            fields, status = {"faces": [], "enrols": False, "reason": str(error)}, Status.ERROR
        else:
            fields, status = found.to_dict(), Status.MATCH if found.faces else Status.NOT_ACQUIRED
            if not json:
                _list_faces(file, found)
        if json:
            say_json({"path": shown(file), **fields})
        statuses.append(status)
    raise typer.Exit(max(statuses, key=_GRAVITY.index))


def _conclude(result: Verification, json: bool) -> NoReturn:
    if json:
        say_json(result.to_dict())
    else:
        say(str(result))
        _guide(result)
    raise typer.Exit(Status[result.decision.upper()])


def _describe(photo: str, result: Identification) -> None:
    answer = f"match, {result.subject}" if result else result.decision.replace("_", " ")
    asides = [result.reason, "the rate of false alarms is extrapolated" * result.extrapolated]
    say(f"{photo}: {answer}" + "".join(f" ({aside})" for aside in asides if aside))
    for candidate in result.candidates:
        say(f"  {candidate.score:7.3f}  {candidate.subject}")
    _guide(result)


def _guide(result: Observation) -> None:
    for index, box in enumerate(result.faces if len(result.faces) > 1 else ()):
        say(f"  face {index}: {_place(box)}" + ", checked" * (box == result.box))
    if result.advice:
        say(f"  advice: {result.advice}")


def _list_faces(file: str, found: Inspection) -> None:
    verdict = "would enrol" if found.enrols else f"would not enrol: {found.reason}"
    say(f"{file}: {counted(len(found.faces), 'face')}; {verdict}")
    for index, face in enumerate(found.faces):
        pose, quality = face.pose, face.quality
        say(
            f"  face {index}: {_place(face.box)}; yaw {pose.yaw:.0f}, pitch {pose.pitch:.0f}, roll "
            f"{pose.roll:.0f}; brightness {quality.brightness:.2f}, blur {quality.blur_mm:.1f} mm"
            + (f"; {face.advice}" if face.advice else "")
        )


def _place(box: Box) -> str:
    x, y, width, height = box
    return f"{width} x {height} at {x}, {y}"
