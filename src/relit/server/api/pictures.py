"""Routes that answer with a picture or a mesh."""

from typing import Annotated

from fastapi import File, Query, Response

from relit.server import forms, jobs
from relit.server.api.routing import GLB, PNG, failing, file_of, router
from relit.server.call import Admitted
from relit.workflows.depth import SCALE_NOTICE

admin = router("administer")
ROUTERS = (admin,)
_OF_SOMEONE, _OF_A_PHOTO = failing("unknown_subject"), failing("not_acquired")


@admin.get("/mesh", response_class=Response, responses=file_of(GLB), openapi_extra=_OF_SOMEONE)
async def mesh(call: Admitted, subject: Annotated[forms.Subject, Query()]) -> Response:
    """A person's textured 3D face, in metres."""
    return Response(await call.in_worker(jobs.mesh, subject), media_type=GLB)


@admin.get("/render", response_class=Response, responses=file_of(PNG), openapi_extra=_OF_SOMEONE)
async def render(call: Admitted, query: Annotated[forms.RenderQuery, Query()]) -> Response:
    """A person's face, turned and lit."""
    return Response(await call.in_worker(jobs.portrait, **query.model_dump()), media_type=PNG)


@admin.post("/deshadow", response_class=Response, responses=file_of(PNG), openapi_extra=_OF_A_PHOTO)
async def deshadow(call: Admitted, form: Annotated[forms.DeshadowForm, File()]) -> Response:
    """The photo, upright and at its own size, without the cast shadows on its faces.

    The header `Relit-Changed` is `false` if no shadow was found.
    """
    photo = call.uploads.of(form.photo)
    content, is_changed = await call.in_worker(jobs.without_shadows, photo, form.method)
    return Response(content, headers={"Relit-Changed": str(is_changed).lower()}, media_type=PNG)


@admin.post(
    "/depth", response_class=Response, responses=file_of(PNG, GLB), openapi_extra=_OF_A_PHOTO
)
async def depth(call: Admitted, form: Annotated[forms.DepthForm, File()]) -> Response:
    """Recover a face's depth from one photo, at the average face's size.

    The header `Relit-Camera` holds the depth image's FX,FY,CX,CY.
    """
    options = form.model_dump(exclude={"photo"})
    content, camera = await call.in_worker(jobs.depth, call.uploads.of(form.photo), **options)
    headers = {"Relit-Camera": ",".join(f"{x:.2f}" for x in camera), "Relit-Notice": SCALE_NOTICE}
    return Response(content, headers=headers, media_type=GLB if form.output == "mesh" else PNG)
