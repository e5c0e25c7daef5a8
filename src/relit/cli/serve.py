"""The `serve` command."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

import relit
from relit.cli import options
from relit.cli.output import say
from relit.errors import InputError

_EXTRA = ("fastapi", "prometheus_client", "python_multipart", "uvicorn")


def _count(text: str, default: int, *, least: int = 1) -> typer.models.OptionInfo:
    return typer.Option(min=least, help=f"{text}  [default: {default}]")


def serve(
    gallery: options.GalleryPath,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    tls_cert: Annotated[Path | None, typer.Option(help="A PEM certificate, for HTTPS.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="The certificate's private key.")] = None,
    behind_proxy: Annotated[
        bool, typer.Option("--behind-proxy", help="Allow plain HTTP off loopback.")
    ] = False,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A host name to answer to; repeatable.")
    ] = None,
    fmr: options.Fmr = None,
    fpir: Annotated[
        float | None, typer.Option(help="The share of strangers to be named.  [default: 0.01]")
    ] = None,
    matcher: options.Matcher = None,
    max_upload_mb: Annotated[int | None, _count("The largest request.", 50)] = None,
    upload_seconds: Annotated[int | None, _count("The longest upload.", 120)] = None,
    queue: Annotated[int | None, _count("Requests that may wait.", 32, least=0)] = None,
    attempts: Annotated[int | None, _count("Failed attempts for each name.", 10)] = None,
    attempt_seconds: Annotated[int | None, _count("How long a failure counts.", 300)] = None,
    jobs: options.Jobs = None,
    key_file: options.KeyFile = None,
) -> None:
    """Run the HTTP API and the web page."""
    if not all(map(find_spec, _EXTRA)):
        raise InputError("Serving needs an extra: in relit's checkout, `pip install '.[server]'`.")
    from relit.server import service
    from relit.server.listener import Listener
    from relit.server.settings import Settings

    chosen = options.given(
        fmr=fmr,
        fpir=fpir,
        matcher=matcher,
        max_upload_mb=max_upload_mb,
        upload_seconds=upload_seconds,
        queue=queue,
        attempts=attempts,
        attempt_seconds=attempt_seconds,
        allowed_hosts=allow_host,
    )
    listener = Listener(host, port, tls_cert, tls_key, behind_proxy)
    people = relit.Gallery(gallery, key_file=key_file)
    service.serve(people, listener, Settings(**chosen), jobs=jobs, say=say)
