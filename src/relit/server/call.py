"""One admitted request, as a route sees it."""

import asyncio
from collections import Counter
from collections.abc import Callable
from typing import Annotated, Concatenate, get_origin

from fastapi import Depends, Request
from starlette.datastructures import FormData

from relit.errors import Option
from relit.gallery.gallery import Gallery
from relit.gallery.tokens import Token
from relit.server.attempts import Attempts
from relit.server.jobs import for_token
from relit.server.metrics import Metrics
from relit.server.pool import Pool
from relit.server.problems import Refusal
from relit.server.settings import Settings
from relit.server.uploads import Uploads


class Call:
    """Whatever it runs is logged under its token's name."""

    def __init__(self, request: Request) -> None:
        state = request.app.state
        self.token: Token = request.state.token
        self.uploads: Uploads = request.state.uploads
        self.settings: Settings = state.settings
        self.attempts: Attempts = state.attempts
        self.metrics: Metrics = state.metrics
        self._pool: Pool = state.pool
        self.gallery = self._pool.gallery

    async def in_worker[**Arguments, Result](
        self,
        job: Callable[Concatenate[Gallery, Arguments], Result],
        /,
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        return await self._pool.run(for_token, self.token.name, job, *arguments, **keywords)

    async def at_once[**Arguments, Result](
        self,
        job: Callable[Arguments, Result],
        /,
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        """For a small job that should wait for no worker, such as revoking a token."""
        with self.gallery.log.by(self.token.name):
            return await asyncio.to_thread(job, *arguments, **keywords)


async def _call(request: Request) -> Call:
    """Refuse what FastAPI would pass over in silence, such as the first of two `subject`s."""
    body, query = request.scope["route"].body_field, request.query_params
    fields = body.field_info.annotation.model_fields if body else {}
    if body and request.headers.get("content-type", "").startswith("application/json"):
        raise Refusal("bad_request", "Send the fields as multipart/form-data, not as JSON.")
    if misplaced := fields.keys() & query.keys():
        raise Refusal("bad_input", Option(min(misplaced)), " belongs in the form, not the query.")
    form = await request.form() if body else FormData()
    for name, count in Counter(x for x, _ in (*form.multi_items(), *query.multi_items())).items():
        if count > 1 and not (name in fields and get_origin(fields[name].annotation) is list):
            raise Refusal("bad_input", Option(name), f" was sent {count} times. Send it once.")
    if body:  # A slow upload must not outlast its token.
        request.app.state.admission.token(request)
    request.state.uploads = Uploads(form)
    return Call(request)


Admitted = Annotated[Call, Depends(_call)]
