"""The restorer: from a dark, shadowed, veiled, blurred or noisy face to a clear, evenly lit one.

python -m relit.training.restorer HEADS FACES OUT.onnx [--start EARLIER.onnx]
"""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from relit.networks.embedding import SIZE
from relit.networks.exposure import brighten
from relit.training.fitting import (
    Residual,
    convolution,
    half_precision,
    joined,
    local_contrast,
)
from relit.training.recipe import learn, recipe_options
from relit.training.twins import Twins, batch_of

_BLOCK = 4


class Restorer(nn.Module):
    """A U-Net on (B, 3, 112, 112) aligned sRGB faces.

    It gives each pixel a gain and an offset, so a clear face passes through with all its detail.
    """

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                nn.Sequential(nn.PixelUnshuffle(_BLOCK), convolution(64, 48), Residual(48)),
                nn.Sequential(convolution(48, 96, stride=2), Residual(96)),
                nn.Sequential(convolution(96, 128, stride=2), Residual(128)),
            ]
        )
        self.overall = nn.Sequential(nn.Conv2d(128, 128, 1), nn.ReLU(), nn.Conv2d(128, 128, 1))
        # The face is aligned, so a place says much of what is there.
        self.places = nn.Parameter(torch.zeros(1, 48, SIZE // _BLOCK, SIZE // _BLOCK))
        self.up = nn.ModuleList(
            [
                nn.Sequential(convolution(96 + 128, 96, size=1), convolution(96, 96)),
                nn.Sequential(convolution(48 + 96, 64, size=1), convolution(64, 64)),
            ]
        )
        self.paint = nn.Conv2d(64, 5 * _BLOCK**2, 1)
        nn.init.zeros_(self.paint.weight)

    def forward(self, faces: Tensor) -> Tensor:
        middle = faces[..., 40:100, 32:80]
        tone = middle.mean((2, 3), keepdim=True)
        relative = (faces - tone) / ((middle - tone).abs().mean((1, 2, 3), keepdim=True) + 0.002)
        squashed, detail = relative / (1 + relative.abs() / 6), local_contrast(faces, 10)
        with half_precision(faces):
            seen = torch.cat([squashed, detail], 1).contiguous(memory_format=torch.channels_last)
            fine = self.down[0](seen)
            fine = fine + self.places.to(fine.dtype)
            middling = self.down[1](fine)
            coarse = self.down[2](middling)
            coarse = coarse + self.overall(coarse.mean((2, 3), keepdim=True))
            painted = self.paint(self.up[1](joined(fine, self.up[0](joined(middling, coarse)))))
        offset, gain, sharpening = (
            functional.pixel_shuffle(painted, _BLOCK).float().split([3, 1, 1], 1)
        )
        return 0.5 + 0.3 * offset + 0.05 * ((1 + gain) * squashed + sharpening * detail)


def losses(network: Restorer, twins: Twins, count: int) -> dict[str, Tensor]:
    """Errors of the pixels and of their slopes, mostly forgiving an unknowable overall gain."""
    pairs = [twin.damaged(twins.random) for twin in twins.draw(count)]
    for _, twin in pairs:
        twin[..., :3] = brighten(twin[..., :3])
    photos, clean = (batch_of(each, network.places.device) for each in zip(*pairs, strict=True))
    clear, weights = clean[:, :3].contiguous(), 0.12 + clean[:, 3:].contiguous()
    restored = network(photos.contiguous())
    totals = [(each * weights).sum((2, 3), keepdim=True) + 1 for each in (clear, restored.detach())]
    errors = restored - clear * (totals[1] / totals[0]).clamp(0.5, 2) ** 0.8
    parts = {"pixels": 6 * (errors.abs() * weights).mean()}
    grey = errors.mean(1, keepdim=True)
    for name in ("fine slopes", "slopes"):
        slopes = grey.diff(dim=2).abs()[..., 1:] + grey.diff(dim=3).abs()[..., 1:, :]
        parts[name] = 10 * (slopes * weights[..., 1:, 1:]).mean()
        grey, weights = (functional.avg_pool2d(each, 3) for each in (grey, weights))
    return parts


def main() -> None:
    options, studio, device = recipe_options(__doc__, batch=30, pool=16_000, photo_share=0.55)
    network, twins = Restorer(), Twins(studio, options.pool, options.photo_share, options.seed)
    learn(network, SIZE, partial(losses, network, twins, options.batch), options, device)


if __name__ == "__main__":
    main()
