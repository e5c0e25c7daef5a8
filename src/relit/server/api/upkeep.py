"""Routes that keep a service running: its health, tokens, log, backups and metrics."""

import asyncio
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, File, Query, Request, Response
from fastapi.responses import FileResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from relit.errors import GalleryError, Option
from relit.gallery.gallery import Gallery
from relit.gallery.log import Event
from relit.gallery.tokens import RIGHTS, Token
from relit.server import forms, jobs
from relit.server.answers import Caller, Health, NewToken
from relit.server.api.routing import failing, file_of, router
from relit.server.call import Admitted
from relit.server.problems import Refusal

_SQLITE, _CSV = "application/vnd.sqlite3", "text/csv"

public, anyone = APIRouter(prefix="/v1", tags=["No token"]), router(*RIGHTS, queues=False)
admin, monitoring = router("administer"), router("monitor", prefix="", queues=False)
ROUTERS = anyone, admin, monitoring, public


@public.get("/health", openapi_extra=failing("unavailable"))
async def health(request: Request) -> Health:
    """Whether the service is up and can read its gallery."""
    await asyncio.to_thread(request.app.state.pool.gallery.models)
    return Health("ok", version("relit"))


@anyone.get("/me")
async def me(call: Admitted) -> Caller:
    """The calling token's own name, all that it may do, and whether it demands the live check."""
    return Caller(call.token.name, tuple(filter(call.token.allows, RIGHTS)), call.token.live)


@admin.get("/tokens")
async def list_tokens(call: Admitted) -> list[Token]:
    """The named tokens, without their secrets. The two token files are not among them."""
    return await call.at_once(call.gallery.tokens.list)


@admin.post("/tokens", status_code=201, openapi_extra=failing("name_taken", "unknown_token"))
async def add_token(call: Admitted, form: Annotated[forms.TokenForm, File()]) -> NewToken:
    """Make a named token."""
    tokens = call.gallery.tokens
    secret = await call.at_once(tokens.add, form.name, form.rights, live=form.live)
    if not (made := await call.at_once(tokens.find, secret)):
        raise Refusal("unknown_token", "The token was revoked as soon as it was made.")
    return NewToken(made.name, made.rights, made.live, made.created, secret)


@admin.delete("/tokens", status_code=204, openapi_extra=failing("unknown_token"))
async def revoke_token(call: Admitted, name: Annotated[forms.TokenName, Query()]) -> None:
    """Revoke a named token at once."""
    await call.at_once(call.gallery.tokens.revoke, name)


@admin.get("/log", response_model=list[Event], responses={200: {"content": {_CSV: {}}}})
async def log(call: Admitted, query: Annotated[forms.LogQuery, Query()]) -> Response:
    """The decisions and changes that pass every filter given, oldest first."""
    content = await call.in_worker(jobs.events, **query.model_dump())
    return Response(content, media_type=_CSV if query.format == "csv" else "application/json")


def _passing_folder(call: Admitted) -> Iterator[Path]:
    """Gone once the answer is sent. A gallery may be too large for memory."""
    prefix = backup_prefix(call.gallery.path)
    try:
        folder = tempfile.TemporaryDirectory(prefix=prefix.name, dir=prefix.parent)
    except OSError as error:
        raise GalleryError(f"Cannot write in {prefix.parent}: {error.strerror}.") from error
    with folder:
        yield Path(folder.name)


def backup_prefix(gallery: Path) -> Path:
    return gallery.absolute().with_name(f".{gallery.name}.download-")


@admin.post("/backup", response_class=Response, responses=file_of(_SQLITE))
async def backup(
    call: Admitted,
    request: Request,
    form: Annotated[forms.BackupForm, File()],
    folder: Annotated[Path, Depends(_passing_folder)],
) -> Response:
    """A consistent copy of the gallery, with its tokens and its log."""
    if "new_key" in await request.form() and not form.new_key:
        # As from a shell variable that was never set. The copy must not come out plain.
        raise Refusal("bad_input", Option("new_key"), " is empty. Give a key, or leave it out.")
    await call.in_worker(Gallery.backup, folder / "copy.db", new_key=form.new_key)
    return FileResponse(folder / "copy.db", media_type=_SQLITE)


@monitoring.get("/metrics", response_class=Response, responses=file_of("text/plain"))
async def metrics(call: Admitted) -> Response:
    """Decisions, their reasons, errors, latency and the queue, for Prometheus."""
    return Response(generate_latest(call.metrics.registry), media_type=CONTENT_TYPE_LATEST)
