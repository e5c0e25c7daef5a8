"""The matchers by name. Each scores a pair; higher is more alike."""

import pkgutil
from collections.abc import Sequence

from relit.errors import IncomparableError, InputError, ModelError
from relit.matching.attempts.scanned import Scanned
from relit.matching.baselines.paper import PAPER_MATCHERS
from relit.matching.engine.pair import Matcher, Pair
from relit.networks.embedding import Embedder

DEFAULT_MATCHER, SCAN_MATCHER = "fusion", "ur3d"
_FEW = "/few"


def _embedding(pair: Pair) -> float:
    """Plain 2D recognition, by the user's own model if there is one, and else by SFace."""
    if not pair.probe.engine.embedders:
        raise ModelError("this needs an embedding; run `relit models --fetch`")
    if not pair.person.textured:
        raise IncomparableError("the embedding cannot match a face enrolled by shape alone")
    embed = pair.probe.engine.embedders[-1]
    return float(pair.probe.embedding(embed) @ pair.person.embeddings[embed.identity].overall)


def _shapes(pair: Pair) -> float:
    from relit.matching.shapes import shape_similarity

    if not isinstance(pair.probe, Scanned):
        raise InputError(f"{SCAN_MATCHER} takes a scan, and {pair.probe.photo.name} is a photo")
    return shape_similarity(pair.probe.face, pair.person.face)


MATCHERS: dict[str, Matcher] = {
    DEFAULT_MATCHER: lambda pair: pair.score,
    "embedding": _embedding,
    SCAN_MATCHER: _shapes,
    **PAPER_MATCHERS,
}


def name_of(matcher: str | Matcher) -> str:
    """A matcher's name as its thresholds are kept. Your own is `module:function`."""
    if isinstance(matcher, str):
        return matcher if is_own(matcher) else matcher.lower()
    named = matcher if hasattr(matcher, "__qualname__") else type(matcher)
    return f"{named.__module__}:{named.__qualname__}"


def is_own(name: str) -> bool:
    """Whether a name is `module:function`. That runs code, so take none from a stranger."""
    return ":" in name


def matcher_named(name: str | Matcher) -> Matcher:
    if not isinstance(name, str):
        return name
    if is_own(name):
        return _imported(name)
    if matcher := MATCHERS.get(name.lower()):
        return matcher
    # The research matchers take a quarter of a second to import.
    from relit.matching.baselines.descriptor_matchers import NAMING, descriptor_matcher
    from relit.matching.depth_matchers import DEPTH_MATCHERS

    if matcher := DEPTH_MATCHERS.get(name.lower()) or descriptor_matcher(name.lower()):
        return matcher
    names = ", ".join([*MATCHERS, *DEPTH_MATCHERS])
    raise InputError(f"there is no matcher {name!r}; choose from {names} or {NAMING}")


def _imported(name: str) -> Matcher:
    try:
        matcher = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"the matcher {name!r} cannot be imported: {error}. Is its folder in PYTHONPATH?"
        ) from error
    if not callable(matcher):
        raise InputError(f"the matcher {name!r} is no function from a pair to a number")
    return matcher


def score_scale(
    matcher: str | Matcher, embedders: Sequence[Embedder], *, textured: bool, own: bool
) -> str:
    """Name the scale of a matcher's scores for a person. Each scale has its own thresholds.

    `own` tells whether the gallery is its own cohort.
    """
    matcher, names = name_of(matcher), [each.name for each in embedders] or ["no-embedding"]
    if matcher == DEFAULT_MATCHER:
        return f"{matcher}/{'+'.join(names) if textured else 'shape'}{'' if own else _FEW}"
    if not textured:
        return f"{matcher}/shape"
    return f"{matcher}/{names[-1]}" if matcher == "embedding" else matcher


def other_cohorts_scale(scale: str) -> str:
    """The default matcher's like scale for a larger gallery if this is a small one's, or back."""
    return scale.removesuffix(_FEW) if scale.endswith(_FEW) else scale + _FEW
