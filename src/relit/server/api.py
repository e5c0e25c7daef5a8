"""Version 1 of the API. Each docstring here is part of its reference."""

from dataclasses import replace
from importlib.metadata import version
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, File, Query, Request, Response, Security
from fastapi.security import HTTPBearer

from relit.gallery.entries import Entry, subject_name
from relit.gallery.gallery import Gallery
from relit.matching.decisions.results import Identification, Verification
from relit.server import jobs, schemas
from relit.server.admission import AdminRoute, EitherTokenRoute
from relit.server.attempts import Attempts
from relit.server.pool import Pool
from relit.server.private_verify import Decision, decide
from relit.server.problems import Problem, Refusal, with_field_names
from relit.server.settings import Settings
from relit.server.tokens import Role
from relit.workflows.depth import SCALE_NOTICE

_Reasoned = TypeVar("_Reasoned", Decision, Verification, Identification)
_PNG, _GLB = "image/png", "model/gltf-binary"
_MEANINGS = {
    400: "The body is not a readable form.",
    401: "The token is missing or wrong.",
    403: "The token may not do this, or another site's page is calling.",
    404: "Nobody of that name is enrolled.",
    408: "The upload took too long.",
    409: "The name is taken.",
    413: "The upload is too large.",
    422: "A field or a file cannot be used.",
    429: "The queue is full, or the name has had too many failed attempts.",
    503: "The gallery, a model or a worker is out of order.",
}
_UPLOAD = (400, 408, 413)


def _problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


def _file(*media_types: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"description": "The file.", "content": {each: {} for each in media_types}}}


def _guarded(route: type[AdminRoute], tag: str) -> APIRouter:
    described = Security(HTTPBearer(auto_error=False, scheme_name="token"))
    problems = _problems(401, 403, 422, 429, 503)
    return APIRouter(route_class=route, tags=[tag], dependencies=[described], responses=problems)


public = APIRouter(tags=["No token"])
either = _guarded(EitherTokenRoute, "Either token")
admin = _guarded(AdminRoute, "Administrator's token")


@public.get("/health", responses={503: {"description": _MEANINGS[503], "model": Problem}})
def health(request: Request) -> schemas.Health:
    """Whether the service is up and can read its gallery."""
    _pool(request).gallery.models()
    return schemas.Health(status="ok", version=version("relit"))


@either.post("/verify", responses=_problems(*_UPLOAD, 404))
async def verify(
    request: Request, form: Annotated[schemas.VerifyForm, File()]
) -> Verification | Decision:
    """Decide whether a photo shows a person. Let them in only if `decision` is `match`.

    The verifying token gets only `decision` and `reason`, and may not set `fmr` or `matcher`. To
    it, an unknown name is like any other that does not match.
    """
    pool, options, photo = _pool(request), _comparing(request, form), await form.photo.read()
    if request.state.role is Role.ADMIN:
        return _reworded(await pool.run(Gallery.verify, form.subject, photo, **options))
    if form.fmr is not None or form.matcher is not None:
        # Moving the threshold would measure the score.
        raise Refusal(403, "admin_only", "Only the administrator's token sets `fmr` or `matcher`.")
    attempts: Attempts = request.app.state.attempts
    subject = subject_name(form.subject)
    async with attempts.turn(subject):
        result = await pool.run(decide, subject, photo, **options)
        if result.decision == "no_match":
            attempts.fail(subject)
    return _reworded(result)


@admin.post("/explain", responses=_problems(*_UPLOAD, 404))
async def explain(
    request: Request, form: Annotated[schemas.VerifyForm, File()]
) -> schemas.Explained:
    """Verify, with pictures of the enrolled face. Never show them to the person being checked."""
    photo, options = await form.photo.read(), _comparing(request, form)
    fields = await _pool(request).run(jobs.explained, form.subject, photo, **options)
    return schemas.Explained(**fields)


@admin.post("/identify", responses=_problems(*_UPLOAD))
async def identify(
    request: Request, form: Annotated[schemas.IdentifyForm, File()]
) -> Identification:
    """Find who a photo shows. The answer may be `unknown`."""
    options = form.model_dump(exclude={"photo"})
    options["matcher"] = form.matcher or request.app.state.settings.matcher
    return _reworded(await _pool(request).run(Gallery.identify, await form.photo.read(), **options))


@admin.get("/subjects")
async def list_subjects(request: Request) -> list[Entry]:
    """Everyone enrolled, by name."""
    return await _pool(request).run(Gallery.list)


@admin.post("/subjects", status_code=201, responses=_problems(*_UPLOAD, 409))
async def enroll(request: Request, form: Annotated[schemas.EnrolForm, File()]) -> Entry:
    """Enrol a person from a scan, from a depth image, or from photos.

    No file or URL that a scan names is opened, so send its image as `texture`.
    """
    return await _pool(request).run(
        Gallery.enroll_bytes,
        files=[(each.filename or "", await each.read()) for each in form.files],
        texture=await form.texture.read() if form.texture else None,
        depth=await form.depth.read() if form.depth else None,
        **form.model_dump(exclude={"files", "texture", "depth"}),
    )


# A name is never part of a path, where clients and proxies would rewrite "a/b" or "..".
@admin.delete("/subjects", status_code=204, responses=_problems(404))
async def remove(request: Request, subject: Annotated[schemas.Subject, Query()]) -> None:
    """Erase a person's face and name."""
    await _pool(request).run(Gallery.remove, subject)


@admin.get("/mesh", response_class=Response, responses=_file(_GLB) | _problems(404))
async def mesh(request: Request, subject: Annotated[schemas.Subject, Query()]) -> Response:
    """A person's textured 3D face, in metres."""
    return Response(await _pool(request).run(jobs.mesh, subject), media_type=_GLB)


@admin.post("/deshadow", response_class=Response, responses=_file(_PNG) | _problems(*_UPLOAD))
async def deshadow(request: Request, form: Annotated[schemas.DeshadowForm, File()]) -> Response:
    """The photo, upright and at its own size, without the cast shadows on its faces."""
    content = await _pool(request).run(jobs.without_shadows, await form.photo.read(), form.method)
    return Response(content, media_type=_PNG)


@admin.post("/depth", response_class=Response, responses=_file(_PNG, _GLB) | _problems(*_UPLOAD))
async def depth(request: Request, form: Annotated[schemas.DepthForm, File()]) -> Response:
    """Recover a face's depth from one photo, at the average face's size.

    The header `Relit-Camera` holds the depth image's FX,FY,CX,CY.
    """
    options = form.model_dump(exclude={"photo"})
    content, camera = await _pool(request).run(jobs.depth, await form.photo.read(), **options)
    headers = {"Relit-Camera": ",".join(f"{x:.2f}" for x in camera), "Relit-Notice": SCALE_NOTICE}
    return Response(content, headers=headers, media_type=_GLB if form.output == "mesh" else _PNG)


def _pool(request: Request) -> Pool:
    return request.app.state.pool


def _comparing(request: Request, form: schemas.VerifyForm) -> dict[str, Any]:
    settings: Settings = request.app.state.settings
    fmr, matcher = form.fmr or settings.fmr, form.matcher or settings.matcher
    return {"fmr": fmr, "matcher": matcher, "face": form.face}


def _reworded(result: _Reasoned) -> _Reasoned:
    return replace(result, reason=result.reason and with_field_names(result.reason))
