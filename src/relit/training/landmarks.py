"""The dense landmark network: for dark, small, noisy and fully turned faces."""

import random

import torch
from torch import Tensor, nn
from torch.nn import functional

from relit.networks.landmarks import SIZE
from relit.shape.pose import FACE_WINDOW_MM
from relit.shape.template import layout
from relit.training import degrade
from relit.training.fitting import Residual, convolution, half_precision, joined, log_exposure
from relit.training.pool import Pool
from relit.training.portraits import SIDE_MM

_CELLS = 8
_WIDTHS = ((28, 44), (42, 52), (48, 60))


class LandmarkNetwork(nn.Module):
    """Each of 8 by 8 cells votes for each landmark's place and error.

    Returns (B, N, 3): x and y from -1 to 1, and the log of the error's scale; and the (B, 1)
    logit that the window shows a face.
    """

    def __init__(self) -> None:
        super().__init__()
        self.count = len(layout("dense").uv)
        self.fine = nn.Sequential(
            nn.PixelUnshuffle(2),
            convolution(12, 32),
            convolution(32, 48, stride=2),
            Residual(48),
            convolution(48, 96, stride=2),
            Residual(96),
        )
        self.coarse = nn.Sequential(convolution(96, 160, stride=2), Residual(160))
        self.merge = nn.Sequential(convolution(96 + 160, 96, size=1), convolution(96, 128))
        self.votes = nn.Conv2d(128, 4 * self.count, 1)
        self.is_face = nn.Linear(160, 1)
        nn.init.normal_(self.votes.weight, std=0.003)
        line = (torch.arange(_CELLS) + 0.5) / _CELLS * 2 - 1
        self.cells = nn.Buffer(
            torch.stack(torch.meshgrid(line, line, indexing="xy")).view(2, -1, 1)
        )

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        logs = log_exposure(images)
        with half_precision(images):
            fine = self.fine(logs)
            coarse = self.coarse(fine)
            votes = self.votes(self.merge(joined(fine, coarse)))
        weight, x, y, error = votes.permute(0, 2, 3, 1).flatten(1, 2).float().chunk(4, 2)
        weight = weight.softmax(1)
        parts = self.cells[0] + x / 4, self.cells[1] + y / 4, error - 2
        points = torch.stack([(weight * part).sum(1) for part in parts], -1)
        return points, self.is_face(coarse.float().mean((2, 3)))


def examples(pool: Pool, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Degraded windows, their landmarks, and whether each shows a face."""
    batch = pool.draw(count)

    def spread(limit: Tensor | float, channels: int = 1) -> Tensor:
        return (torch.rand(count, channels, device=batch.lit.device) * 2 - 1) * limit

    # A first guess may be far off; later passes are close. Some windows miss the face.
    rough, aimed, present = spread(1) > 0.3, spread(1) > -0.92, spread(1) > -0.85
    side = FACE_WINDOW_MM / SIDE_MM * torch.exp(spread(0.1 + 0.5 * rough) + 0.2 * rough)
    angle = spread(0.15 + 0.55 * rough)
    shift = spread(0.08 + 0.34 * rough, 2) * side
    away = functional.normalize(spread(1, 2)) * (0.5 + side) * (1.25 + spread(0.15))
    sides = side * torch.exp(spread(0.03, 2))
    turn = torch.cat([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    windows = torch.cat([turn * sides[:, None], torch.where(aimed, shift, away)[..., None]], 2)
    batch = batch.seen_through(windows, SIZE)

    drawn = present.view(-1, 1, 1, 1)
    behind = degrade.backgrounds(batch.lit, pool.scenery)
    images = batch.lit * drawn + behind * (1 - batch.alpha * drawn)
    frame = _frame(batch.lit, windows)
    padding = degrade.uniform(images, 0, 1) * degrade.chance(images, 0.3)
    widths = [SIZE, *(random.randint(low, high) for low, high in _WIDTHS)]
    images = degrade.photograph(images, widths, share_spoiled=0.5)
    images = images * frame + padding * (1 - frame)
    is_face = (aimed & present)[:, 0]
    return images.contiguous(memory_format=torch.channels_last), batch.landmarks, is_face


def _frame(like: Tensor, windows: Tensor) -> Tensor:
    """A photo's edge, laid out about the face and seen through each window."""
    about_face = degrade.frame_mask(like, 0.3)
    to_face = windows * (SIDE_MM / FACE_WINDOW_MM)
    grid = functional.affine_grid(to_face, list(like.shape), align_corners=False)
    return functional.grid_sample(about_face, grid, padding_mode="border", align_corners=False)


def losses(network: nn.Module, pool: Pool, count: int) -> dict[str, Tensor]:
    """The negative log likelihood of a heavy-tailed error, and the face test's cross-entropy."""
    with torch.no_grad():
        images, truth, is_face = examples(pool, count)
    points, logit = network(images)
    distance = ((points[..., :2] - truth).square().sum(-1) + 1e-6).sqrt()
    log_error = points[..., 2].clamp(-6, 1)
    likelihood = (distance * torch.exp(-log_error) + 2 * log_error).mean(1)
    return {
        "landmarks": (likelihood * is_face).sum() / is_face.sum().clamp(min=1),
        "face": 2 * functional.binary_cross_entropy_with_logits(logit[:, 0], is_face.float()),
    }
