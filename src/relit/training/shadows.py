"""The network that finds cast shadows on a face.

python -m relit.training.shadows HEADS FACES OUT.onnx [--start EARLIER.onnx]
"""

import random
from functools import partial

import torch
from torch import Tensor, nn

from relit.training.fitting import (
    Residual,
    convolution,
    half_precision,
    joined,
    log_exposure,
)
from relit.training.pool import Pool
from relit.training.recipe import learn, recipe_options
from relit.training.sunlight import SunStudio, mostly_level, pairs

_SIZE, _WIDTH = 80, 16


class Mirror(nn.Module):
    """Show each place the other side of the face, and the face as a whole."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = convolution(2 * channels, channels, size=1)
        self.overall = nn.Conv2d(channels, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        mixed = self.mix(torch.cat([features, features.flip(3)], 1))
        return features + mixed + self.overall(mixed.mean((2, 3), keepdim=True))


class ShadowNetwork(nn.Module):
    """A U-Net from (B, 3, S, S) sRGB to the log of the gain that undoes its cast shadows.

    S is a multiple of 16. The gain is made at half that size, so it cannot draw fine detail.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        a, b, c, d = width, 2 * width, 4 * width, 6 * width
        self.down = nn.ModuleList(
            [
                nn.Sequential(nn.PixelUnshuffle(2), convolution(12, a)),
                nn.Sequential(convolution(a, b, stride=2), Residual(b)),
                nn.Sequential(convolution(b, c, stride=2), Mirror(c), Residual(c)),
                convolution(c, d, stride=2),
            ]
        )
        self.exposure = nn.Conv2d(3, d, 1)
        self.middle = nn.Sequential(Residual(d), Mirror(d), Residual(d))
        self.up = nn.ModuleList(
            [
                nn.Sequential(convolution(c + d, c, size=1), Residual(c)),
                nn.Sequential(convolution(b + c, b, size=1), Mirror(b), convolution(b, b)),
                nn.Sequential(convolution(a + b, a, size=1), convolution(a, a)),
            ]
        )
        self.gain = nn.Conv2d(a, 12, 1)
        nn.init.normal_(self.gain.weight, std=0.02)

    def forward(self, images: Tensor) -> Tensor:
        features, skips = log_exposure(images), []
        with half_precision(images):
            for stage in self.down:
                features = stage(features)
                skips.append(features)
            features = self.middle(skips.pop() + self.exposure(images.mean((2, 3), keepdim=True)))
            for stage in self.up:
                features = stage(joined(skips.pop(), features))
        raw = nn.functional.pixel_shuffle(self.gain(features.float()), 2)
        # Taking a shadow away only ever adds light.
        return nn.functional.softplus(4 * raw - 2) / 2


def losses(network: nn.Module, pool: Pool, count: int, size: int) -> dict[str, Tensor]:
    """Each picture's error in sRGB, relative to its brightness, and the error of its gain."""
    with torch.no_grad():
        batch = pairs(pool, count, size)
        weights = batch.weights / batch.weights.mean((1, 2, 3), keepdim=True)
        level = (batch.clear * weights).mean((1, 2, 3)) + 0.2
    gain = network(batch.seen)
    # The sRGB curve is this power law, but for its darkest few levels.
    error = (batch.shadowed + 0.055) * torch.exp(gain.clamp(max=6) / 2.4) - 0.055 - batch.clear
    squared = (error.square() * weights).mean((1, 2, 3))
    absolute = (error.abs() * weights).mean((1, 2, 3))
    # Errors that change from pixel to pixel are what the eye sees as a shadow's leftover edge.
    edges = sum(error.diff(dim=axis).abs().mean((1, 2, 3)) for axis in (2, 3))
    # The error of the gain itself pulls as hard on a deep shadow as on a faint one.
    wanted = 2.4 * torch.log((batch.clear + 0.055) / (batch.shadowed + 0.055))
    return {
        "gain": 1.5 * ((gain - wanted).abs() * weights).mean(),
        "rms": 5 * ((squared + 1e-5).sqrt() / level).mean(),
        "absolute": 3 * (absolute / level).mean(),
        "edges": 5 * (edges / level).mean(),
    }


def main() -> None:
    options, studio, device = recipe_options(__doc__, batch=24, pool=6000, photo_share=0.6)
    random.seed(options.seed)
    pool = Pool(
        SunStudio(studio.heads, mostly_level(studio.real)),
        device,
        size=_SIZE * 3 // 2,
        capacity=options.pool,
        photo_share=options.photo_share,
        seed=options.seed,
    )
    network = ShadowNetwork(_WIDTH)
    learn(network, _SIZE, partial(losses, network, pool, options.batch, _SIZE), options, device)
    pool.close()


if __name__ == "__main__":
    main()
