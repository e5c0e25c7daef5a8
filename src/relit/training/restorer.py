"""The restorer: from a dark, shadowed, small or noisy portrait to a clear and evenly lit one."""

import random

import torch
from torch import Tensor, nn
from torch.nn import functional

from relit.networks import embedding
from relit.networks.own import PORTRAIT_REACH, PORTRAIT_RISE, SIZE
from relit.shape.pose import FACE_WINDOW_MM
from relit.training import degrade
from relit.training.fitting import Residual, convolution, half_precision, joined, log_exposure
from relit.training.frozen import FrozenSFace
from relit.training.pool import Pool
from relit.training.portraits import SIDE_MM

_WIDTHS = ((42, 54), (50, 60), (54, 64), (58, 70), (64, 80), (72, 96), (96, 127), (128, 128))


class Restorer(nn.Module):
    """A U-Net on (B, 3, 128, 128) sRGB that works at half the size and below."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                nn.Sequential(nn.PixelUnshuffle(2), convolution(12, 32)),
                nn.Sequential(convolution(32, 48, stride=2), Residual(48)),
                nn.Sequential(convolution(48, 96, stride=2), Residual(96)),
                nn.Sequential(convolution(96, 128, stride=2), Residual(128), Residual(128)),
            ]
        )
        self.overall = nn.Sequential(nn.Conv2d(128 + 3, 128, 1), nn.ReLU(), nn.Conv2d(128, 128, 1))
        self.up = nn.ModuleList(
            [
                nn.Sequential(convolution(96 + 128, 96, size=1), Residual(96)),
                nn.Sequential(convolution(48 + 96, 48, size=1), Residual(48)),
                nn.Sequential(convolution(32 + 48, 32, size=1), convolution(32, 32)),
            ]
        )
        self.paint = nn.Sequential(nn.Conv2d(32 + 12, 12, 3, padding=1), nn.PixelShuffle(2))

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
        return 0.5 + 0.2 * painted.float()


def examples(pool: Pool, count: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Degraded portraits, their clear twins, a weight for each pixel, and the landmarks."""
    batch = pool.draw(count)
    jitter = torch.randn(count, 2, 3, device=batch.lit.device) * 0.025
    jitter[:, 1, 2] -= 2 * PORTRAIT_RISE / PORTRAIT_REACH
    windows = jitter + torch.eye(2, 3, device=jitter.device)
    batch = batch.seen_through(windows * (FACE_WINDOW_MM * PORTRAIT_REACH / SIDE_MM), SIZE)

    behind = degrade.backgrounds(batch.lit, pool.scenery) * (1 - batch.alpha)
    widths = [random.randint(low, high) for low, high in _WIDTHS]
    images = degrade.photograph(batch.lit + behind, widths, share_spoiled=0.65)
    clear = batch.even + behind
    is_grey = (images.amax(1) - images.amin(1)).amax((1, 2)).view(-1, 1, 1, 1) < 0.01
    clear = torch.where(is_grey, clear.mean(1, keepdim=True), clear)
    frame = degrade.frame_mask(images, 0.15)
    x, y = degrade.coordinates(images)
    middle = batch.landmarks[:, 17:68].mean(1)[:, :, None, None]
    near_face = torch.exp(-((x - middle[:, :1]) ** 2 + (y - middle[:, 1:]) ** 2) / 0.35)
    weights = (0.15 + 2 * near_face) * batch.coloured.view(-1, 1, 1, 1)
    images = (images * frame).contiguous(memory_format=torch.channels_last)
    return images, clear * frame, weights, batch.landmarks


def _aligned(images: Tensor, landmarks: Tensor) -> Tensor:
    """`relit.networks.embedding.aligned_window` and its crop, for a batch that needs gradients."""
    to_anchors = images.new_tensor(embedding.anchor_weights(landmarks.shape[1]))
    found = torch.view_as_complex(to_anchors @ landmarks)
    wanted = torch.view_as_complex((images.new_tensor(embedding.ANCHORS) + 0.5) / 56 - 1)
    spread = found - found.mean(1, keepdim=True)
    zoom = spread.abs().square().sum(1) / (spread.conj() * (wanted - wanted.mean())).sum(1)
    shift = found.mean(1) - zoom * wanted.mean()
    parts = zoom.real, -zoom.imag, shift.real, zoom.imag, zoom.real, shift.imag
    size = [len(images), 3, embedding.SIZE, embedding.SIZE]
    grid = functional.affine_grid(torch.stack(parts, 1).view(-1, 2, 3), size, align_corners=False)
    faces = functional.grid_sample(images, grid, align_corners=False)
    return faces.contiguous(memory_format=torch.channels_last)


def losses(network: nn.Module, pool: Pool, count: int, *, judge: FrozenSFace) -> dict[str, Tensor]:
    """Pixel errors, mostly forgiving an unknowable overall gain, and SFace's view of identity."""
    with torch.no_grad():
        images, clear, weights, landmarks = examples(pool, count)
        # The judge costs several times the restorer, so it sees every fourth portrait.
        wanted, wanted_features = judge(_aligned(clear[::4], landmarks[::4]))
    restored = network(images)
    totals = [(each * weights).sum((2, 3), keepdim=True) + 1 for each in (clear, restored.detach())]
    gain = (totals[0] / totals[1]).clamp(0.5, 2)
    errors = (restored * gain - clear).abs() + 0.25 * (restored - clear).abs()
    found, features = judge(_aligned((restored * gain)[::4], landmarks[::4]))
    pairs = zip(features, wanted_features, strict=True)
    return {
        "pixels": 8 * (errors * weights).mean(),
        "identity": 0.5 * (1 - (found * wanted).sum(1)).mean(),
        "features": 0.25
        * torch.stack([(a - b).abs().mean() / b.abs().mean() for a, b in pairs]).sum(),
    }
