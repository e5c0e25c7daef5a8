"""The API, its reference and the page, put together as one ASGI application."""

import mimetypes
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from relit.server.admission import Admission
from relit.server.api import deciding, people, pictures, upkeep
from relit.server.attempts import Attempts
from relit.server.metrics import Metrics
from relit.server.openapi import add_errors_and_examples
from relit.server.pool import Pool
from relit.server.problems import answer_failures
from relit.server.reference import reference_page
from relit.server.same_site import SameSite
from relit.server.settings import Settings
from relit.server.tokens import TokenFiles

_STATIC = Path(__file__).with_name("static")
_DESCRIPTION = (
    "Send a token as `Authorization: Bearer TOKEN`. The right to administer includes all others. "
    "Every failure is a `Problem`. Without the `live` check, a printed photo can pass."
)

# Windows may call scripts plain text, which a browser will not run.
mimetypes.add_type("text/javascript", ".js")


def create_app(pool: Pool, tokens: TokenFiles, settings: Settings) -> ASGIApp:
    app = FastAPI(
        title="relit",
        version=version("relit"),
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.pool, app.state.settings = pool, settings
    app.state.admission = admission = Admission(pool, tokens, settings)
    app.state.attempts = Attempts(settings.attempts, settings.attempt_seconds)
    app.state.metrics = Metrics(pool, lambda: admission.in_hand.total())
    answer_failures(app)
    for routes in (deciding, people, pictures, upkeep):
        for router in routes.ROUTERS:
            app.include_router(router)
    add_errors_and_examples(schema := app.openapi())
    app.openapi = lambda: schema  # type: ignore[method-assign]
    reference = reference_page(schema)
    app.add_route("/docs", lambda _: HTMLResponse(reference), include_in_schema=False)
    app.add_route("/", lambda _: FileResponse(_STATIC / "index.html"), include_in_schema=False)
    app.mount("/static", StaticFiles(directory=_STATIC))
    return SameSite(app, settings.allowed_hosts)
