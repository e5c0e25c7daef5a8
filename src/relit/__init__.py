"""3D-aided face recognition for dark, side-lit, shadowed, small and turned faces."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from relit.errors import RelitError as RelitError
    from relit.gallery.gallery import Gallery as Gallery
    from relit.matching.engine.engine import Engine as Engine
    from relit.workflows.depth import estimate_depth as estimate_depth
    from relit.workflows.inspecting import inspect as inspect
    from relit.workflows.lighting import deshadow as deshadow
    from relit.workflows.one_to_one import compare as compare

# Each public name and its module, imported on first use so that the command line starts quickly.
_HOMES = {
    "Engine": "relit.matching.engine.engine",
    "Gallery": "relit.gallery.gallery",
    "RelitError": "relit.errors",
    "compare": "relit.workflows.one_to_one",
    "deshadow": "relit.workflows.lighting",
    "estimate_depth": "relit.workflows.depth",
    "inspect": "relit.workflows.inspecting",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'relit' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
