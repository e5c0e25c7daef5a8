"""The matchers by name. Each scores a pair; higher is more alike."""

from relit.errors import InputError, ModelError
from relit.matching.baselines.paper import PAPER_MATCHERS
from relit.matching.engine.engine import Engine
from relit.matching.engine.fusion import fuse
from relit.matching.engine.pair import Matcher, Pair

DEFAULT_MATCHER = "fusion"


def _embedding(pair: Pair) -> float:
    """Plain 2D recognition, by the user's own model if there is one, and else by SFace."""
    if not pair.probe.engine.embedders:
        raise ModelError("this needs an embedding; run `relit models --fetch`")
    embed = pair.probe.engine.embedders[-1]
    return float(pair.probe.embedding(embed) @ pair.person.embeddings[embed.identity].overall)


MATCHERS: dict[str, Matcher] = {DEFAULT_MATCHER: fuse, "embedding": _embedding, **PAPER_MATCHERS}


def matcher_named(name: str) -> Matcher:
    if matcher := MATCHERS.get(name.lower()):
        return matcher
    # The research matchers take a quarter of a second to import.
    from relit.matching.baselines.descriptor_matchers import NAMING, descriptor_matcher
    from relit.matching.depth_matchers import DEPTH_MATCHERS

    if matcher := DEPTH_MATCHERS.get(name.lower()) or descriptor_matcher(name.lower()):
        return matcher
    names = ", ".join([*MATCHERS, *DEPTH_MATCHERS])
    raise InputError(f"there is no matcher {name!r}; choose from {names} or {NAMING}")


def score_scale(matcher: str, engine: Engine, *, textured: bool) -> str:
    """Name the scale of a matcher's scores for a person. Each scale has its own thresholds."""
    matcher = matcher.lower()
    if not textured:
        return f"{matcher}/shape"
    return matcher if engine.embedders else f"{matcher}/no-embedding"
