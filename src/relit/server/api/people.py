"""Routes that list and change who is enrolled.

A name is never part of a path, where clients and proxies would rewrite "a/b" or "..".
"""

from typing import Annotated

from fastapi import File, Query

from relit.gallery.entries import Entry
from relit.gallery.gallery import Gallery
from relit.server import forms
from relit.server.api.routing import failing, router
from relit.server.call import Admitted

admin = router("administer")
ROUTERS = (admin,)


@admin.get("/subjects")
async def list_subjects(call: Admitted) -> list[Entry]:
    """Everyone enrolled, by name."""
    return await call.in_worker(Gallery.list)


@admin.post(
    "/subjects", status_code=201, openapi_extra=failing("already_enrolled", "unknown_subject")
)
async def enroll(call: Admitted, form: Annotated[forms.EnrolForm, File()]) -> Entry:
    """Enrol a person from photos, a video, a scan or a depth image; or `add` these to them.

    No file or URL that a scan names is opened, so send its image as `texture`.
    """
    return await call.in_worker(
        Gallery.enroll,
        form.subject,
        *map(call.uploads.of, form.files),
        texture=call.uploads.of(form.texture).content if form.texture else None,
        depth=call.uploads.of(form.depth).content if form.depth else None,
        **form.model_dump(exclude={"subject", "files", "texture", "depth"}),
    )


@admin.patch("/subjects", openapi_extra=failing("unknown_subject", "already_enrolled"))
async def edit(
    call: Admitted,
    subject: Annotated[forms.Subject, Query()],
    form: Annotated[forms.EditForm, File()],
) -> Entry:
    """Rename a person, or change their consent or expiry. No score moves."""
    return await call.in_worker(Gallery.edit, subject, **form.model_dump())


@admin.delete("/subjects", status_code=204, openapi_extra=failing("unknown_subject"))
async def remove(call: Admitted, subject: Annotated[forms.Subject, Query()]) -> None:
    """Erase a person's face and name."""
    await call.in_worker(Gallery.remove, subject)
