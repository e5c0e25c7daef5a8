"""Several frames of one face as one probe, which is scored once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relit.arrays import Array, floats, unit
from relit.matching.engine.probe import Probe, Way
from relit.networks.embedding import Embedder


@dataclass(frozen=True, eq=False)
class Pooled(Probe):
    """The best frame, with the mean embeddings of all the `views`."""

    views: Sequence[Probe] = ()

    def embedding(self, embed: Embedder, way: Way = "plain") -> Array:
        def mean() -> Array:
            return floats(unit(np.mean([each.embedding(embed, way) for each in self.views], 0)))

        return self.once((embed, way), mean)


def pool(views: Sequence[Probe]) -> Probe:
    """`views` come best first."""
    best = views[0]
    return Pooled(best.photo, best.found, best.engine, views) if views[1:] else best
