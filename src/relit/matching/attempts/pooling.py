"""Several frames of one face as one probe, which is scored once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relit.arrays import Array, floats, unit
from relit.matching.attempts.merging import merged
from relit.matching.engine import signatures
from relit.matching.engine.probe import Probe, Way
from relit.networks.embedding import Embedder

_MERGED_SHARE = 0.5
"""The merged picture's weight among the embeddings, against all the frames together."""
_DEGREES_A_MM = 30
"""A frame that is turned this far leads no better than one with a millimetre more of error."""
# The likeness below which a frame shows someone else. It falls with the frame's error in
# millimetres and with the degrees between poses, so that few frames of one person lie below it.
_ALIKE_BY_ERROR = (1.2, 1.6, 2.2, 3.2), (0.44, 0.41, 0.35, 0.29)
_ALIKE_BY_TURN = (15, 70), (1, 0.5)
_TEXTURE_OFFSET = 0.22
"""Without an embedding, textures are compared, and any two faces' are more alike by this much."""


@dataclass(frozen=True, eq=False)
class Pooled(Probe):
    """Frames merged into one picture, with the weighted mean of the `views`' embeddings."""

    views: Sequence[Probe]
    weights: Array
    is_pooled = True

    def embedding(self, embed: Embedder, way: Way = "plain") -> Array:
        def mean() -> Array:
            return floats(unit(self.weights @ [x.embedding(embed, way) for x in self.views]))

        return self.once((embed, way), mean)

    @property
    def held_bytes(self) -> int:
        return sum(each.held_bytes for each in self.views)


def pool(views: Sequence[Probe]) -> Probe:
    if len(views) == 1:
        return views[0]
    views = sorted(views, key=lambda x: x.found.error_mm + x.found.view.pose.turn / _DEGREES_A_MM)
    weights = _weights(views)
    whole = merged(views, weights)
    shares = np.append(weights, _MERGED_SHARE)
    return Pooled(whole.photo, whole.found, whole.engine, [*views, whole], shares)


def by_person(views: Sequence[Probe]) -> list[list[Probe]]:
    """Sort views, which come clearest first, by whom they show. The largest group comes first."""
    groups: list[list[Probe]] = []
    for view in views:
        margins = [_margin(view, group) for group in groups]
        if margins and max(margins) > 0:
            groups[int(np.argmax(margins))].append(view)
        else:
            groups.append([view])
    return sorted(groups, key=len, reverse=True)


def _margin(view: Probe, group: Sequence[Probe]) -> float:
    """Positive if a view may show the person of a group of clearer ones."""
    likeness = _look(view) @ unit(_weights(group) @ [_look(each) for each in group])
    turn = min(view.found.degrees_from(each.found) for each in group)
    least = np.interp(view.found.error_mm, *_ALIKE_BY_ERROR)
    least += 0 if view.engine.embedders else _TEXTURE_OFFSET
    return float(likeness - least * np.interp(turn, *_ALIKE_BY_TURN))


def _look(view: Probe) -> Array:
    if embedders := view.engine.embedders:
        return unit(np.concatenate([view.embedding(each, "adapted") for each in embedders]))
    return view.once(_look, lambda: signatures.of_probe(view, "texture"))


def _weights(views: Sequence[Probe]) -> Array:
    weights = np.array([each.found.error_mm for each in views]) ** -2.0
    return weights / weights.sum()
