"""Who may call a route, and how much they may send.

FastAPI reads a whole body before it runs a dependency, so these checks wrap the route instead.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from fastapi.security.utils import get_authorization_scheme_param
from starlette.types import Message

from relit.gallery.database import Database
from relit.gallery.tokens import RIGHTS, Right, Token, Tokens
from relit.server.pool import Pool
from relit.server.problems import Refusal
from relit.server.settings import Settings
from relit.server.tokens import TokenFiles


class Admission:
    """One service's tokens and limits. Use it from the event loop only."""

    def __init__(self, pool: Pool, files: TokenFiles, settings: Settings) -> None:
        self._files, self._settings = files, settings
        # A connection of its own waits only for a commit, as every worker then does. A thread
        # would cost a fifth of the front process's time.
        self._named = Tokens(Database(pool.gallery.path, pool.gallery.key))
        self._places = pool.size + settings.queue
        # Each token has its own places, so that one door's stalled uploads shut no other door.
        self.in_hand: Counter[str] = Counter()

    def token(self, request: Request) -> Token:
        scheme, secret = get_authorization_scheme_param(request.headers.get("authorization"))
        if scheme.lower() == "bearer" and (
            token := self._files.find(secret) or self._named.find(secret)
        ):
            return token
        detail = "Send one of this service's tokens, as `Authorization: Bearer TOKEN`."
        refusal = Refusal("bad_token", detail, headers={"WWW-Authenticate": "Bearer"})
        raise refusal.telling(message="The token is wrong, or no longer valid.")

    def limited(self, request: Request) -> Request:
        """The same request, which refuses a body that is too large or too slow."""
        megabytes, seconds = self._settings.max_upload_mb, self._settings.upload_seconds
        deadline, received = asyncio.get_running_loop().time() + seconds, 0

        def check(size: int) -> None:
            if size > megabytes * 10**6:
                detail = f"The upload is larger than this service's limit of {megabytes:,} MB."
                raise Refusal("too_large", detail)

        async def receive() -> Message:
            nonlocal received
            try:
                async with asyncio.timeout_at(deadline):
                    message = await request.receive()
            except TimeoutError:
                detail = f"The upload took longer than {seconds:g} s."
                raise Refusal("too_slow", detail, headers={"Connection": "close"}) from None
            received += len(message.get("body", b""))
            check(received)
            return message

        check(int(request.headers.get("content-length", 0)))
        return Request(request.scope, receive)

    @contextmanager
    def place(self, token: Token) -> Iterator[None]:
        """Held from before the upload until the answer, so that it bounds memory too."""
        if self.in_hand[token.name] >= self._places:
            raise Refusal("busy", headers={"Retry-After": "1"})
        self.in_hand[token.name] += 1
        try:
            yield
        finally:
            self.in_hand -= Counter([token.name])


class GuardedRoute(APIRoute):
    """Admits a token with any of the `rights`, and leaves it in `request.state.token`.

    A route that `queues` takes a place. The others read no body, and answer however busy it is.
    """

    rights: tuple[Right, ...]
    queues: bool

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._lacking = "admin_only" if self.rights == ("administer",) else "not_allowed"
        words = ["bad_token", "bad_input", "unavailable", *["busy"] * self.queues]
        words += [self._lacking] * (self.rights != RIGHTS)
        words += ["bad_request", "too_slow", "too_large"] * bool(self.body_field)
        words += (self.openapi_extra or {}).get("x-errors", [])
        self.openapi_extra = {"x-errors": words, "security": [{"token": []}]}

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def admit(request: Request) -> Response:
            admission: Admission = request.app.state.admission
            token = request.state.token = admission.token(request)
            if not any(map(token.allows, self.rights)):
                raise Refusal(self._lacking, f"This token may not {' or '.join(self.rights)}.")
            if not self.queues:
                return await handle(request)
            limited, timer = admission.limited(request), request.app.state.metrics.seconds
            with admission.place(token), timer.labels(self.name).time():
                return await handle(limited)

        return admit
