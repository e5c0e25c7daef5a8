"""Who may call a route, and how much they may send.

FastAPI reads a whole body before it runs a dependency, so these checks wrap the route instead.
"""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from fastapi.security.utils import get_authorization_scheme_param
from starlette.formparsers import MultiPartParser
from starlette.types import Message

from relit.server.problems import Refusal
from relit.server.settings import Settings
from relit.server.tokens import Role, Tokens

# Starlette would move any upload over 1 MB to a temporary file. Zero keeps it in memory.
MultiPartParser.spool_max_size = 0


class Admission:
    """One service's tokens and limits. Use it from the event loop only."""

    def __init__(self, tokens: Tokens, settings: Settings, jobs: int) -> None:
        self._tokens, self._settings = tokens, settings
        # Each token has its own places, so that a door's stalled uploads lock out no administrator.
        self._places = dict.fromkeys(Role, jobs + settings.queue)

    def role(self, request: Request) -> Role:
        scheme, token = get_authorization_scheme_param(request.headers.get("authorization"))
        if scheme.lower() == "bearer" and (role := self._tokens.role_of(token)):
            return role
        detail = "Send one of this service's tokens, as `Authorization: Bearer TOKEN`."
        raise Refusal(401, "bad_token", detail, {"WWW-Authenticate": "Bearer"})

    def limited(self, request: Request) -> Request:
        """The same request, which refuses a body that is too large or too slow."""
        megabytes, seconds = self._settings.max_upload_mb, self._settings.upload_seconds
        deadline, received = asyncio.get_running_loop().time() + seconds, 0

        def check(size: int) -> None:
            if size > megabytes * 10**6:
                detail = f"The upload is larger than this service's limit of {megabytes:,} MB."
                raise Refusal(413, "too_large", detail)

        async def receive() -> Message:
            nonlocal received
            try:
                async with asyncio.timeout_at(deadline):
                    message = await request.receive()
            except TimeoutError:
                detail = f"The upload took longer than {seconds:g} s."
                raise Refusal(408, "too_slow", detail, {"Connection": "close"}) from None
            received += len(message.get("body", b""))
            check(received)
            return message

        check(int(request.headers.get("content-length", 0)))
        return Request(request.scope, receive)

    @contextmanager
    def place(self, role: Role) -> Iterator[None]:
        """Held from before the upload until the answer, so that it bounds memory too."""
        if not self._places[role]:
            detail = "The service's queue is full. Try again in a moment."
            raise Refusal(429, "busy", detail, {"Retry-After": "1"})
        self._places[role] -= 1
        try:
            yield
        finally:
            self._places[role] += 1


class AdminRoute(APIRoute):
    """Leaves the caller's role in `request.state.role`."""

    roles = frozenset({Role.ADMIN})

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def admit(request: Request) -> Response:
            admission: Admission = request.app.state.admission
            request.state.role = admission.role(request)
            if request.state.role not in self.roles:
                raise Refusal(403, "admin_only", "This needs the administrator's token.")
            limited = admission.limited(request)
            with admission.place(request.state.role):
                return await handle(limited)

        return admit


class EitherTokenRoute(AdminRoute):
    roles = frozenset(Role)
