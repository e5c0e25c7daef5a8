"""The command line: parse, call, print. A command imports what it needs only when it runs."""

import logging
import os
import sys
import traceback
from typing import Annotated

import typer

from relit.cli import (
    batches,
    demo,
    depth,
    enrolment,
    lighting,
    models,
    pictures,
    recognise,
    report,
    serve,
    train,
    upkeep,
)
from relit.cli.output import Notices, Status, say
from relit.errors import NotAcquiredError, RelitError

COMMANDS = (
    demo.demo,
    enrolment.enroll,
    recognise.verify,
    recognise.identify,
    recognise.compare,
    recognise.inspect,
    enrolment.list_people,
    enrolment.edit,
    enrolment.remove,
    upkeep.backup,
    upkeep.log,
    pictures.export,
    pictures.render,
    pictures.relight,
    batches.score,
    report.report,
    batches.calibrate,
    lighting.deshadow,
    lighting.normalize,
    depth.depth,
    train.train,
    models.models,
    serve.serve,
)
# Work is spread over processes, and faces are too small for a library's own threads to help.
_THREAD_SETTINGS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)

app = typer.Typer(
    help="3D-aided face recognition for dark, side-lit, shadowed, small and turned faces.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in COMMANDS:
    app.command(command.__name__.partition("_")[0])(command)
app.add_typer(upkeep.token, name="token")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"relit {version('relit')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Any failure exits with 2, since Python's own 1 would read as "no match"."""
    for setting in _THREAD_SETTINGS:
        os.environ.setdefault(setting, "1")
    logging.getLogger("relit").handlers = [Notices()]
    try:
        app(arguments, prog_name="relit")
    except NotAcquiredError as error:
        say(f"Not acquired: {error}", err=True)
        sys.exit(Status.NOT_ACQUIRED)
    except RelitError as error:
        say(f"Error: {error}", err=True)
        sys.exit(Status.ERROR)
    except Exception:
        traceback.print_exc()
        sys.exit(Status.ERROR)
