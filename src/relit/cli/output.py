"""What commands print, and how they exit."""

import logging
import re
from enum import IntEnum

import typer

_CONTROLS = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Status(IntEnum):
    MATCH = 0
    NO_MATCH = 1
    UNKNOWN = 1
    ERROR = 2
    NOT_ACQUIRED = 3


def say(line: str, *, err: bool = False) -> None:
    """Print one line, with anything that would steer a terminal written out as an escape."""
    typer.echo(_CONTROLS.sub(lambda found: ascii(found[0])[1:-1], line), err=err)


def say_json(value: object) -> None:
    import json

    typer.echo(json.dumps(value, allow_nan=False))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Notices(logging.Handler):
    """Shows the library's warnings on standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), err=True)
