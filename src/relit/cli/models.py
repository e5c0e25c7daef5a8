"""The `models` command."""

from typing import Annotated

import typer

from relit.cli.output import Status, say
from relit.errors import ModelError


def models(
    fetch: Annotated[bool, typer.Option("--fetch", help="Download the absent files.")] = False,
    compile_now: Annotated[
        bool, typer.Option("--compile", help="Compile the kernels and networks ahead of their use.")
    ] = False,
) -> None:
    """List, check and fetch the model files.

    Exits with 2 if a file is damaged, or if one that relit cannot do without cannot be fetched.
    """
    from relit.networks.manifest import MANIFEST, ModelFolder

    folder = ModelFolder.from_environment()
    say(f"Models in {folder.path} (set RELIT_MODELS to change it)")
    failed = False
    for model in MANIFEST:
        try:
            state = "ok" if (fetch or folder.holds(model)) and folder.checked(model) else "absent"
        except ModelError as error:
            say(str(error), err=True)
            state = "damaged" if folder.holds(model) else "absent"
            failed |= model.required or folder.holds(model)
        optional = "" if model.required else ", optional"
        say(f"{state:8}{model.name}: {model.purpose}, {model.licence}{optional}")
    if compile_now and not failed:
        from relit.workflows.rehearsal import rehearse

        rehearse()
        say("The kernels and networks are compiled for this processor.")
    raise typer.Exit(Status.ERROR if failed else 0)
