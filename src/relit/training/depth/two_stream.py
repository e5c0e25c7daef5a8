"""How the two-stream network learns (section 4.3.3): each modality alone, then both together."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from relit.matching.baselines.cca import fit_cca
from relit.matching.ranks import rank_one
from relit.networks.depth import PHOTO_STREAM, RANGE_STREAM
from relit.training.depth.batches import Batch, Feed, spoil_reliefs
from relit.training.depth.layers import Stream
from relit.training.depth.loop import Learner, Stage, Turns
from relit.training.depth.recovery import MOST_VALIDATED
from relit.training.depth.settings import Settings
from relit.training.fitting import export_onnx

_COMPONENTS, _CELLS = 48, 32
_MOST_FITTED = 4000
_ALONE_SOFTMAX_WEIGHT = 0.02


class _WithRelief(nn.Module):
    """A photo stream that also gives the coarse relief which its 2D feature stands for."""

    def __init__(self, stream: Stream, head: nn.Linear, components: Tensor) -> None:
        super().__init__()
        self.stream = stream
        self.weight = nn.Buffer(head.weight[:_COMPONENTS].detach().clone())
        self.bias = nn.Buffer(head.bias[:_COMPONENTS].detach().clone())
        self.cells = nn.Buffer(components.T / components.square().sum(0)[:, None])

    def forward(self, photos: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        alone, shared = self.stream(photos)
        relief = functional.linear(alone, self.weight, self.bias) @ self.cells
        return alone, shared, relief.view(-1, 1, _CELLS, _CELLS)


class TwoStreamLearner(Learner):
    """The thesis starts from networks that know half a million photos. Lacking those, each
    modality's network also learns the relief's principal components, which teach far faster
    than names do.
    """

    def __init__(self, settings: Settings, people: int) -> None:
        super().__init__()
        self.settings, self.size, features = settings, settings.size, settings.features
        self.photo = Stream(settings.width, self.size, features, of_photos=True)
        self.range = Stream(max(settings.width // 2, 2), self.size, features, of_photos=False)
        self.photo_head = nn.Linear(features, _COMPONENTS + people)
        self.range_head = nn.Linear(features, _COMPONENTS + people)
        self.classifier = nn.Linear(features // 2, people)
        self.components = nn.Buffer(torch.zeros(_CELLS**2, _COMPONENTS))

    def stages(self) -> list[Stage]:
        def photo(batch: Batch) -> Turns:
            yield self._alone(self.photo_head(self.photo.alone(batch.photos)), batch)

        def relief(batch: Batch) -> Turns:
            yield self._alone(self.range_head(self.range.alone(spoil_reliefs(batch))), batch)

        tuned = [self.photo.tuned, self.photo.mapping, self.range.tuned, self.range.mapping]
        both = nn.ModuleList([*tuned, self.classifier])
        photos = nn.ModuleList([self.photo.alone, self.photo_head])
        reliefs = nn.ModuleList([self.range.alone, self.range_head])
        return [
            Stage("2.5D", 0.1, [reliefs], relief, begin=self._find_components),
            Stage("2D", 0.8, [photos], photo),
            Stage("2D/2.5D", 0.1, [both], self._together, pace=0.15, begin=self._join),
        ]

    def validate(self, feed: Feed) -> dict[str, float]:
        """Rank-1 of photos among up to 100 reliefs, and how well each side tells the shape."""
        figures = []
        for batch in feed.in_order(MOST_VALIDATED):
            photo, relief = self.photo(batch.photos), self.range(batch.reliefs)
            scores = functional.normalize(photo[1]) @ functional.normalize(relief[1]).T
            wanted = self._coded(batch)
            heads = self.photo_head(photo[0]), self.range_head(relief[0])
            gaps = [(each[:, :_COMPONENTS] - wanted).norm() / wanted.norm() for each in heads]
            same = batch.people[:, None] == batch.people
            right = rank_one(scores.numpy(force=True), same.numpy(force=True))
            figures.append([len(same), *map(float, gaps), right])
        counts, *columns = np.transpose(figures)
        names = "2D shape error", "2.5D shape error", "2D/2.5D rank-1"
        return dict(zip(names, np.average(columns, 1, counts).tolist(), strict=True))

    def export(self, folder: Path) -> None:
        photo = _WithRelief(self.photo, self.photo_head, self.components)
        export_onnx(photo, (4, self.size, self.size), folder / PHOTO_STREAM)
        export_onnx(self.range, (1, self.size, self.size), folder / RANGE_STREAM)

    def _coded(self, batch: Batch) -> Tensor:
        return _cells(batch.reliefs) @ self.components

    def _alone(self, outputs: Tensor, batch: Batch) -> dict[str, Tensor]:
        softmax = functional.cross_entropy(outputs[:, _COMPONENTS:], batch.people)
        shape = functional.mse_loss(outputs[:, :_COMPONENTS], self._coded(batch))
        return {"softmax": _ALONE_SOFTMAX_WEIGHT * softmax, "shape": shape}

    def _together(self, batch: Batch) -> Turns:
        self.eval()  # the mappings would magnify the noise of a batch's own statistics
        photo, relief = self.photo.shared(batch.photos), self.range.shared(spoil_reliefs(batch))
        softmax = functional.cross_entropy(self.classifier((photo + relief) / 2), batch.people)
        correlation = (photo - relief).square().sum(1).mean()
        yield {"softmax": softmax, "correlation": self.settings.correlation_weight * correlation}

    @torch.no_grad()
    def _find_components(self, feed: Feed) -> None:
        """Half whitened: small components tell people apart too, but a photo shows them less."""
        if self.components.any():
            return  # they came with an earlier run's weights
        cells = _cells(feed.reliefs[:_MOST_FITTED]).double()
        variances, axes = torch.linalg.eigh(cells.T @ cells / len(cells))
        variances = variances[-_COMPONENTS:].clamp(min=1e-4 * float(variances[-1]))
        scales = variances**-0.3
        self.components[:] = axes[:, -_COMPONENTS:] * scales / (variances * scales**2).mean().sqrt()

    @torch.no_grad()
    def _join(self, feed: Feed) -> None:
        """Copy the single-modality networks, and start the two mappings at their features' CCA."""
        self.eval()

        def described(describe: Callable[[Batch], Tensor], most: int) -> Tensor:
            return torch.cat([describe(batch) for batch in feed.in_order(most)])

        photos = described(lambda batch: self.photo.alone(batch.photos), _MOST_FITTED)
        everyone = max(_MOST_FITTED, len(feed.reliefs), feed.person_count)
        reliefs = described(lambda batch: self.range.alone(spoil_reliefs(batch)), everyone)
        pairs = photos.cpu().numpy(), reliefs[: len(photos)].cpu().numpy()
        sides = fit_cca(*pairs, components=self.classifier.in_features, ridge=0.05)
        for stream, side in zip((self.photo, self.range), sides, strict=True):
            stream.tuned.load_state_dict(stream.alone.state_dict())
            weights = torch.from_numpy(side.weights.T).to(photos.device)
            stream.mapping.weight.zero_()[: len(weights)] = weights
            mean = torch.from_numpy(side.mean).to(photos.device)
            stream.mapping.bias[:] = -stream.mapping.weight @ mean
        # Start as the classifier of the nearest person, or the first steps would undo the CCA.
        people = described(lambda batch: batch.people, everyone)
        centres = self.classifier.weight.zero_()
        centres.index_add_(0, people, self.range.mapping(reliefs))
        centres /= torch.bincount(people, minlength=len(centres)).clamp(min=1)[:, None]
        self.classifier.bias[:] = -centres.square().sum(1) / 2


def _cells(reliefs: Tensor) -> Tensor:
    return functional.adaptive_avg_pool2d(reliefs, _CELLS).flatten(1)
