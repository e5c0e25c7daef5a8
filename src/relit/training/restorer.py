"""The restorer: from a dark, shadowed, small or noisy portrait to a clear and evenly lit one."""

import random

import torch
from torch import Tensor, nn
from torch.nn import functional

from relit.networks.restorer import RISE_MM, SIDE_MM, SIZE
from relit.training import degrade, portraits
from relit.training.fitting import Residual, convolution, half_precision, joined, log_exposure
from relit.training.pool import Pool

_WIDTHS = ((48, 58), (54, 62), (58, 64), (64, 64))


class Restorer(nn.Module):
    """A U-Net on (B, 3, 64, 64) sRGB. It adds to the logarithm, where a shadow is an offset."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                nn.Sequential(nn.PixelUnshuffle(2), convolution(12, 32)),
                nn.Sequential(convolution(32, 48, stride=2), Residual(48)),
                nn.Sequential(convolution(48, 80, stride=2), Residual(80)),
                nn.Sequential(convolution(80, 96, stride=2), Residual(96)),
            ]
        )
        self.overall = nn.Sequential(nn.Conv2d(96 + 3, 96, 1), nn.ReLU(), nn.Conv2d(96, 96, 1))
        self.up = nn.ModuleList(
            [
                nn.Sequential(convolution(80 + 96, 80, size=1), convolution(80, 80)),
                nn.Sequential(convolution(48 + 80, 48, size=1), convolution(48, 48)),
                nn.Sequential(convolution(32 + 48, 32, size=1), convolution(32, 32)),
            ]
        )
        self.paint = nn.Conv2d(32 + 12, 12, 3, padding=1)
        nn.init.zeros_(self.paint.weight)

    def forward(self, images: Tensor) -> Tensor:
        logs = log_exposure(images)
        with half_precision(images):
            features, skips = logs, []
            for stage in self.down:
                features = stage(features)
                skips.append(features)
            summary = [each.mean((2, 3), keepdim=True) for each in (skips.pop(), images)]
            features = features + self.overall(torch.cat(summary, 1))
            for stage in self.up:
                features = stage(joined(skips.pop(), features))
            painted = self.paint(torch.cat([features, functional.pixel_unshuffle(logs, 2)], 1))
        logs = logs + functional.pixel_shuffle(painted.float(), 2)
        return 0.5 * torch.exp(logs.clamp(max=2)) - 0.075


def examples(pool: Pool, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Degraded portraits, their clear twins, and a weight for each pixel."""
    batch = pool.draw(count)
    jitter = torch.randn(count, 2, 3, device=batch.lit.device) * 0.03
    jitter[:, 1, 2] -= 2 * RISE_MM / SIDE_MM
    windows = jitter + torch.eye(2, 3, device=jitter.device)
    batch = batch.seen_through(windows * (SIDE_MM / portraits.SIDE_MM), SIZE)

    behind = degrade.backgrounds(batch.lit, pool.scenery) * (1 - batch.alpha)
    widths = [random.randint(low, high) for low, high in _WIDTHS]
    images = degrade.photograph(batch.lit + behind, widths, share_spoiled=0.9)
    clear = batch.even + behind
    is_grey = (images.amax(1) - images.amin(1)).amax((1, 2)).view(-1, 1, 1, 1) < 0.01
    clear = torch.where(is_grey, clear.mean(1, keepdim=True), clear)
    frame = degrade.frame_mask(images, 0.15)
    x, y = degrade.coordinates(images)
    middle = batch.landmarks[:, 17:68].mean(1)[:, :, None, None]
    near_face = torch.exp(-((x - middle[:, :1]) ** 2 + (y - middle[:, 1:]) ** 2) / 0.35)
    weights = (0.1 + 2 * near_face) * batch.coloured.view(-1, 1, 1, 1)
    return (images * frame).contiguous(memory_format=torch.channels_last), clear * frame, weights


def losses(network: nn.Module, pool: Pool, count: int) -> dict[str, Tensor]:
    """Errors of the pixels and of their slopes, mostly forgiving an unknowable overall gain."""
    with torch.no_grad():
        images, clear, weights = examples(pool, count)
    restored = network(images)
    totals = [(each * weights).sum((2, 3), keepdim=True) + 1 for each in (clear, restored.detach())]
    errors = restored * (totals[0] / totals[1]).clamp(0.5, 2) - clear
    slopes = errors.diff(dim=2).abs()[..., 1:] + errors.diff(dim=3).abs()[..., 1:, :]
    return {
        "pixels": 8 * ((errors.abs() + 0.2 * (restored - clear).abs()) * weights).mean(),
        "slopes": 16 * (slopes * weights[..., 1:, 1:]).mean(),
    }
