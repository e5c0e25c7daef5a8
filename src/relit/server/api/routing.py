"""Routers by the right that they ask for, and what their routes' schemas share."""

from typing import Any

from fastapi import APIRouter

from relit.gallery.tokens import RIGHTS, Right
from relit.server.admission import GuardedRoute

PNG, GLB = "image/png", "model/gltf-binary"
A_FILE = "The file."


def router(*rights: Right, prefix: str = "/v1", queues: bool = True) -> APIRouter:
    """For tokens that have any of the `rights`."""
    return APIRouter(
        prefix=prefix,
        route_class=type("Route", (GuardedRoute,), {"rights": rights, "queues": queues}),
        tags=["Any token" if rights == RIGHTS else f"Right: {' or '.join(rights)}"],
    )


def failing(*words: str) -> dict[str, Any]:
    """A route's own error words. `relit.server.openapi` makes responses of them."""
    return {"x-errors": list(words)}


def file_of(*media_types: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"description": A_FILE, "content": {each: {} for each in media_types}}}
