"""The commands that look after a gallery: its copies, its tokens and its log."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import relit
from relit.cli import options
from relit.cli.output import counted, say, say_json
from relit.errors import InputError

TokenName = Annotated[str, typer.Argument(help="The token's name, such as front-door.")]
token = typer.Typer(help="Make, show and revoke the service's named tokens.", no_args_is_help=True)


def backup(
    gallery: options.GalleryPath,
    copy: Annotated[Path, typer.Argument(help="The new file to write.")],
    new_key_file: Annotated[
        Path | None, typer.Option(help="Encrypt the copy with the key in this file.")
    ] = None,
    key_file: options.KeyFile = None,
) -> None:
    """Copy a gallery while it is in use; also to encrypt it, or change its key."""
    with relit.Gallery(gallery, key_file=key_file) as people:
        people.backup(copy, new_key_file=new_key_file)
    say(
        f"Copied {gallery} to {copy}"
        + (f", under the key in {new_key_file}" if new_key_file else "")
    )


@token.command("add")
def add_token(
    gallery: options.GalleryPath,
    name: TokenName,
    rights: Annotated[
        list[str] | None,
        typer.Option(help="Among verify,identify,monitor,administer.  [default: verify]"),
    ] = None,
    live: Annotated[
        bool | None, typer.Option(help="Demand the live check.  [default: live, for a door]")
    ] = None,
    key_file: options.KeyFile = None,
) -> None:
    """Make a token, and print its secret, once."""
    tokens = relit.Gallery(gallery, key_file=key_file).tokens
    say(secret := tokens.add(name, rights or "verify", live=live))
    if made := tokens.find(secret):
        say(f"Made {made.name}: {made.terms}. Keep the secret: it is not shown again.", err=True)


@token.command("list")
def list_tokens(
    gallery: options.GalleryPath, json: options.Json = False, key_file: options.KeyFile = None
) -> None:
    """Show the tokens and their rights, one a line."""
    for each in relit.Gallery(gallery, key_file=key_file).tokens.list():
        if json:
            say_json(each.to_dict())
        else:
            say(f"{each.name}\t{each.terms}\tmade {each.created:%Y-%m-%d}")


@token.command("revoke")
def revoke_token(
    gallery: options.GalleryPath, name: TokenName, key_file: options.KeyFile = None
) -> None:
    """Revoke a token. A running service refuses it at once."""
    relit.Gallery(gallery, key_file=key_file).tokens.revoke(name)
    say(f"Revoked {name}")


def log(
    gallery: options.GalleryPath,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="From this time on.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="Before this time.")] = None,
    subject: Annotated[str | None, typer.Option(help="Only this person's.")] = None,
    token: Annotated[str | None, typer.Option(help="Only this token's, by name.")] = None,
    action: Annotated[str | None, typer.Option(help="Such as verify or enroll.")] = None,
    outcome: Annotated[str | None, typer.Option(help="Such as match or no_match.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the last so many.")] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    json: options.Json = False,
    keep_days: Annotated[
        int | None, typer.Option(help="Set how long events are kept; at first 90 days.")
    ] = None,
    key_file: options.KeyFile = None,
) -> None:
    """Show the decisions and changes, oldest first. Times are in UTC."""
    from relit.gallery.log import csv_lines

    filters = options.given(
        since=since,
        until=until,
        subject=subject,
        token=token,
        action=action,
        outcome=outcome,
        limit=limit,
    )
    if csv + json + (keep_days is not None) > 1 or (filters and keep_days is not None):
        raise InputError("Give one of --csv, --json and --keep-days, and the last with no filter.")
    people = relit.Gallery(gallery, key_file=key_file)
    if keep_days is not None:
        people.log.keep(keep_days)
        say(f"Events are kept for {counted(keep_days, 'day')}")
        return
    events = people.log.read(**filters)
    if csv:
        sys.stdout.buffer.writelines(csv_lines(events))
        return
    for event in events:
        if json:
            say_json(event.to_dict())
        else:
            say("\t".join(cell or "-" for cell in event.to_dict().values()))
