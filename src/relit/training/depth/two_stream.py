"""How the two-stream network learns (section 4.3.3)."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from relit.matching.ranks import rank_one
from relit.networks.depth import PHOTO_STREAM, RANGE_STREAM
from relit.training.depth.batches import Batch, Feed
from relit.training.depth.layers import Stream
from relit.training.depth.loop import Learner, Stage, Turns
from relit.training.depth.recovery import MOST_VALIDATED
from relit.training.depth.settings import Settings
from relit.training.depth.spoiling import spoil_reliefs

_MOST_COMPONENTS, _CELLS = 96, 32
_MOST_FITTED = 4000
_SHARPNESS = 20.0
"""Turns a cosine into a logit."""
_SHAPE_WEIGHT = 10.0


class _PhotoStream(Stream):
    """Also gives the coarse relief that its 2D feature stands for."""

    def __init__(self, width: int, size: int, features: int) -> None:
        super().__init__(width, size, features, of_photos=True)
        count = min(features // 2, _MOST_COMPONENTS)
        self.head = nn.Linear(features, count)
        self.components = nn.Buffer(torch.zeros(_CELLS**2, count))

    def forward(self, photos: Tensor) -> tuple[Tensor, Tensor, Tensor]:  # type: ignore[override]
        alone, shared = super().forward(photos)
        relief = self.head(alone) / self.components.square().sum(0) @ self.components.T
        return alone, shared, relief.view(-1, 1, _CELLS, _CELLS)

    def coded(self, reliefs: Tensor) -> Tensor:
        return _cells(reliefs) @ self.components


class TwoStreamLearner(Learner):
    """The thesis starts from networks that know half a million photos. Lacking those, the softmax
    is over a batch's own people, so that there is no end to them, and both streams also learn the
    relief's principal components. Without those, the shared space shrinks to a few dimensions.
    """

    def __init__(self, settings: Settings, people: int) -> None:
        super().__init__()
        self.settings, self.size = settings, settings.size
        self.photo = _PhotoStream(settings.width, self.size, settings.features)
        narrower = max(settings.width * 3 // 5, 2)
        self.range = Stream(narrower, self.size, settings.features, of_photos=False)

    def stages(self) -> list[Stage]:
        return [Stage("2D/2.5D", 1, [self], self._turns, begin=self._find_components)]

    def validate(self, feed: Feed) -> dict[str, float]:
        """Rank-1 of photos among up to 100 reliefs, and how well they tell the shape."""
        figures = []
        for batch in feed.in_order(MOST_VALIDATED):
            (_, photo, coarse), (_, relief) = self.photo(batch.photos), self.range(batch.reliefs)
            scores = functional.normalize(photo) @ functional.normalize(relief).T
            wanted = self.photo.coded(batch.reliefs)
            error = (self.photo.coded(coarse) - wanted).norm() / wanted.norm()
            same = batch.people[:, None] == batch.people
            right = rank_one(scores.numpy(force=True), same.numpy(force=True))
            figures.append([len(same), float(error), right])
        counts, *columns = np.transpose(figures)
        names = "2D shape error", "2D/2.5D rank-1"
        return dict(zip(names, np.average(columns, 1, counts).tolist(), strict=True))

    def files(self) -> dict[str, tuple[nn.Module, int]]:
        return {PHOTO_STREAM: (self.photo, 4), RANGE_STREAM: (self.range, 1)}

    def _turns(self, batch: Batch) -> Turns:
        _, photo, coarse = self.photo(batch.photos)
        _, relief = self.range(spoil_reliefs(batch.reliefs, batch.mask))
        cosines = functional.normalize(photo) @ functional.normalize(relief).T
        same = (batch.people[:, None] == batch.people).float()
        wanted, logits = same / same.sum(1, keepdim=True), _SHARPNESS * cosines
        code = self.photo.coded(batch.reliefs)
        count = code.shape[1]
        told = torch.stack([photo[:, :count], relief[:, :count], self.photo.coded(coarse)])
        yield {
            "softmax": functional.cross_entropy(torch.cat([logits, logits.T]), wanted.repeat(2, 1)),
            "correlation": self.settings.correlation_weight * 2 * (1 - cosines.diagonal().mean()),
            "shape": _SHAPE_WEIGHT * (told - code).square().mean(),
        }

    @torch.no_grad()
    def _find_components(self, feed: Feed) -> None:
        """Nearly whitened: small components tell people apart too, but a photo shows them less."""
        if self.photo.components.any():
            return  # they came with an earlier run's weights
        cells = torch.cat([_cells(batch.reliefs) for batch in feed.in_order(_MOST_FITTED)])
        cells = cells.cpu().double()
        variances, axes = torch.linalg.eigh(cells.T @ cells / len(cells))
        count = self.photo.head.out_features
        variances = variances[-count:].clamp(min=1e-4 * float(variances[-1]))
        scales = variances**-0.4
        whitened = axes[:, -count:] * scales / (variances * scales**2).mean().sqrt()
        self.photo.components.copy_(whitened)


def _cells(reliefs: Tensor) -> Tensor:
    return functional.adaptive_avg_pool2d(reliefs, _CELLS).flatten(1)
