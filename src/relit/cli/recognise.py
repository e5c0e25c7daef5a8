"""The commands that compare a photo with enrolled people."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import relit
from relit.cli import options
from relit.cli.output import Status, say, say_json
from relit.errors import InputError
from relit.io.files import shown

if TYPE_CHECKING:
    from relit.matching.decisions.results import Identification

_GRAVITY = [Status.MATCH, Status.UNKNOWN, Status.NOT_ACQUIRED, Status.ERROR]


def verify(
    gallery: options.GalleryPath,
    subject: options.Subject,
    photo: options.PhotoPath,
    json: options.Json = False,
    explain: Annotated[
        Path | None, typer.Option(help="Draw the photo, posed face, relit face and difference.")
    ] = None,
    fmr: options.Fmr = None,
    matcher: options.Matcher = None,
    face: options.Face = None,
    landmarks: options.Landmarks = None,
    key_file: options.KeyFile = None,
) -> None:
    """Decide whether a photo shows a person.

    Exits with 0 for a match, 1 for no match, 2 for any error and 3 if no face was acquired.
    """
    chosen = options.given(fmr=fmr, matcher=matcher, face=face, landmarks=landmarks)
    people = relit.Gallery(gallery, key_file=key_file)
    result = people.verify(subject, photo, explain=explain, **chosen)
    if json:
        say_json(result.to_dict())
    else:
        say(str(result))
    raise typer.Exit(Status[result.decision.upper()])


def identify(
    gallery: options.GalleryPath,
    photos: Annotated[list[str], typer.Argument(help="Photos of one face each.")],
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
    key_file: options.KeyFile = None,
) -> None:
    """Find who each photo shows, or answer "unknown".

    Exits with 2 if a photo cannot be read, else 3 if one has no face, else 1 if one is unknown.
    """
    people, statuses = relit.Gallery(gallery, key_file=key_file), []
    chosen = options.given(top=top, fpir=fpir, shortlist=shortlist, matcher=matcher, face=face)
    fields: dict[str, object]
    for photo in photos:
        try:
            result = people.identify(photo, **chosen)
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


def _describe(photo: str, result: "Identification") -> None:
    answer = f"match, {result.subject}" if result else result.decision.replace("_", " ")
    asides = [result.reason, "the rate of false alarms is extrapolated" * result.extrapolated]
    say(f"{photo}: {answer}" + "".join(f" ({aside})" for aside in asides if aside))
    for candidate in result.candidates:
        say(f"  {candidate.score:7.3f}  {candidate.subject}")


COMMANDS = (verify, identify)
