"""How the two networks that recover depth learn."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from relit.networks.depth import CROSS_ENCODER, GENERATOR
from relit.training.depth.batches import Batch, Feed
from relit.training.depth.layers import (
    CROSS_ENCODER_SIZE,
    RELIEF_UNIT_MM,
    CrossEncoder,
    Generator,
    PatchCritic,
    gradients,
)
from relit.training.depth.loop import Learner, Stage, Turns
from relit.training.depth.settings import Settings

MOST_VALIDATED = 400
_CENTRE_RATE = 0.3
_HALF_FACE_DEPTH_MM = 50.0
"""The thesis's L1 weight is for range images scaled to run from -1 to 1."""


@torch.no_grad()
def move_centres(centres: Tensor, features: Tensor, people: Tensor, rate: float) -> None:
    """Equation 4.8, with the feature where the thesis prints the image."""
    counts = (people[:, None] == people).sum(1, keepdim=True)
    centres.index_add_(0, people, (features - centres[people]) / counts, alpha=rate)


def _errors(recover: Callable[[Tensor], Tensor], feed: Feed) -> dict[str, float]:
    """Mean absolute errors of depth and slope, as shares of the mean face's."""
    sums = torch.zeros(4)
    for batch in feed.in_order(MOST_VALIDATED):
        gaps = (recover(batch.photos) - batch.reliefs) * batch.mask
        each = (
            gaps,
            batch.reliefs * batch.mask,
            gradients(gaps),
            gradients(batch.reliefs * batch.mask),
        )
        sums += torch.stack([part.abs().sum() for part in each]).cpu()
    return {"depth error": float(sums[0] / sums[1]), "slope error": float(sums[2] / sums[3])}


class CrossEncoderLearner(Learner):
    """Equation 4.9."""

    def __init__(self, settings: Settings, people: int) -> None:
        super().__init__()
        self.settings, self.size = settings, CROSS_ENCODER_SIZE
        self.network = CrossEncoder(settings.width, settings.features)
        self.classifier = nn.Linear(settings.features, people)
        self.centres = nn.Buffer(torch.zeros(people, settings.features))

    def stages(self) -> list[Stage]:
        return [Stage("cross-encoder", 1, [self], self._turns)]

    def validate(self, feed: Feed) -> dict[str, float]:
        return _errors(lambda photos: self.network(photos)[0], feed)

    def files(self) -> dict[str, tuple[nn.Module, int]]:
        return {CROSS_ENCODER: (self.network, 4)}

    def _turns(self, batch: Batch) -> Turns:
        weights = self.settings
        relief, feature = self.network(batch.photos)
        gaps = (relief - batch.reliefs) * batch.mask / RELIEF_UNIT_MM
        softmax = functional.cross_entropy(self.classifier(feature), batch.people)
        centre = (feature - self.centres[batch.people]).square().sum(1).mean() / 2
        yield {
            "depth": batch.mean(gaps.square()),
            "gradient": weights.gradient_weight * 2 * batch.mean(gradients(gaps).square()),
            "softmax": weights.softmax_weight * softmax,
            "centre": weights.centre_weight * centre,
        }
        move_centres(self.centres, feature, batch.people, _CENTRE_RATE)


class CganLearner(Learner):
    """Equation 4.13. With both losses, L1 alone goes first, at about half the cost a step, and
    last, to take back the error that the contest adds."""

    def __init__(self, settings: Settings, people: int) -> None:
        super().__init__()
        self.settings, self.size = settings, settings.size
        self.network = Generator(settings.width, settings.size)
        self.critic = PatchCritic(max(settings.width // 2, 4))

    def stages(self) -> list[Stage]:
        alone = partial(Stage, "generator", players=[self.network], turns=self._alone)
        both = partial(Stage, "cgan", players=[self.critic, self.network], turns=self._contest)
        if self.settings.l1_weight and self.settings.gan_weight:
            return [alone(0.67), both(0.17, pace=0.1), alone(0.16, pace=0.25)]
        return [alone(1) if self.settings.l1_weight else both(1, pace=0.25)]

    def validate(self, feed: Feed) -> dict[str, float]:
        return _errors(self.network, feed)

    def files(self) -> dict[str, tuple[nn.Module, int]]:
        return {GENERATOR: (self.network, 4)}

    def _l1(self, relief: Tensor, batch: Batch) -> Tensor:
        error = batch.mean((relief - batch.reliefs).abs())
        return self.settings.l1_weight / _HALF_FACE_DEPTH_MM * error

    def _alone(self, batch: Batch) -> Turns:
        yield {"L1": self._l1(self.network(batch.photos), batch)}

    def _contest(self, batch: Batch) -> Turns:
        def doubt(relief: Tensor, sign: int) -> Tensor:
            return functional.softplus(
                -sign * self.critic(batch.photos, relief * batch.mask)
            ).mean()

        relief = self.network(batch.photos)
        yield {"critic": doubt(batch.reliefs, 1) + doubt(relief.detach(), -1)}
        yield {"L1": self._l1(relief, batch), "GAN": self.settings.gan_weight * doubt(relief, 1)}
