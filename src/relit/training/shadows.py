"""The network that finds cast shadows on a face.

python -m relit.training.shadows HEADS FACES OUT.onnx [--start EARLIER.onnx]
"""

import random
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from relit.networks.shadows import MOST_LOG_GAIN
from relit.training.fitting import Residual, convolution, half_precision, joined
from relit.training.pool import Pool
from relit.training.portraits import SIZE
from relit.training.recipe import learn, recipe_options
from relit.training.relief import ReliefStudio
from relit.training.sunlight import blurred, pairs

_SIZE, _WIDTH = 96, 15
_HEADS = 4
_GAIN_HEADROOM = 1.7
"""In log light. A gain that the product would cap must still feel its error."""


class Mirror(nn.Module):
    """Show each place the other side of the face, and the face as a whole."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = convolution(2 * channels, channels, size=1)
        self.overall = nn.Conv2d(channels, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        mixed = self.mix(torch.cat([features, features.flip(3)], 1))
        return features + mixed + self.overall(mixed.mean((2, 3), keepdim=True))


class Attention(nn.Module):
    """Let shaded skin look up the lit skin, wherever that is."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.ask = convolution(channels, 3 * channels, size=1)[:2]
        self.answer = convolution(channels, channels, size=1)[:2]

    def forward(self, features: Tensor) -> Tensor:
        count, channels, height, width = features.shape
        places = self.ask(features).permute(0, 2, 3, 1)
        asked = places.reshape(count, height * width, 3, _HEADS, -1).permute(2, 0, 3, 1, 4)
        found = functional.scaled_dot_product_attention(*asked.unbind())
        found = found.transpose(1, 2).reshape(count, height, width, channels)
        return features + self.answer(found.permute(0, 3, 1, 2))


class ShadowNetwork(nn.Module):
    """A U-Net from (B, 3, S, S) sRGB to the log of the gain that undoes its cast shadows.

    S is a multiple of 16, and `width` of 3. It works at half that size, and says for each pixel how
    far the gain should cancel the image's own detail, which makes it fit a shadow's edge exactly.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        a, b, c, d = 4 * width // 3, 2 * width, 4 * width, 20 * width // 3
        self.down = nn.ModuleList(
            [
                nn.Sequential(convolution(8, a, stride=2), convolution(a, a)),
                nn.Sequential(convolution(a, b, stride=2), Residual(b)),
                nn.Sequential(convolution(b, c, stride=2), Residual(c), Mirror(c)),
                convolution(c, d, stride=2),
            ]
        )
        self.middle = nn.Sequential(Residual(d), Attention(d), Mirror(d), Residual(d))
        self.up = nn.ModuleList(
            [
                nn.Sequential(
                    convolution(c + d, c, size=1), Residual(c), Attention(c), Residual(c)
                ),
                nn.Sequential(convolution(b + c, b, size=1), Mirror(b), Residual(b), Residual(b)),
                nn.Sequential(convolution(a + b, a, size=1), Residual(a)),
            ]
        )
        self.gain = nn.Conv2d(a, 16, 1)
        nn.init.normal_(self.gain.weight, std=0.01)

    def forward(self, images: Tensor) -> Tensor:
        light = torch.log(images + 0.03)
        grey = light.mean(1, keepdim=True)
        detail = light - functional.avg_pool2d(light, 5, 1, 2, count_include_pad=False)
        third = images.shape[-1] // 3
        middle = grey[..., third:-third, third:-third].mean((2, 3), keepdim=True)
        planes = grey - middle, 3 * (light - grey), 3 * detail, 2 * images[:, :1] - 1
        features, skips = torch.cat(planes, 1).contiguous(memory_format=torch.channels_last), []
        with half_precision(images):
            for stage in self.down:
                features = stage(features)
                skips.append(features)
            features = self.middle(skips.pop())
            for stage in self.up:
                features = stage(joined(skips.pop(), features))
        raw = functional.pixel_shuffle(self.gain(features.float()), 2)
        level, cancelled = raw.split(3, 1)
        # Taking a shadow away only ever adds light.
        return functional.softplus(6 * (level - cancelled * detail) - 2) / 4


def lifted(images: Tensor, log_gain: Tensor) -> Tensor:
    """sRGB images, with their linear light multiplied."""
    linear = torch.where(images < 0.04045, images / 12.92, ((images + 0.055) / 1.055) ** 2.4)
    linear = linear * log_gain.clamp(max=MOST_LOG_GAIN + _GAIN_HEADROOM).exp()
    curved = 1.055 * linear.clamp(min=0.003) ** (1 / 2.4) - 0.055
    return torch.where(linear < 0.0031308, linear * 12.92, curved)


def losses(network: nn.Module, pool: Pool, count: int, size: int) -> dict[str, Tensor]:
    """Each picture's errors in sRGB, relative to its brightness."""
    with torch.no_grad():
        batch = pairs(pool, count, size)
        weights = batch.weights / batch.weights.mean((1, 2, 3), keepdim=True)
        weights = weights / ((batch.clear * weights).mean((1, 2, 3), keepdim=True) + 0.2)
    result = lifted(batch.shadowed, network(batch.seen))
    error = result - batch.clear
    squared = (error.square() * weights).mean((1, 2, 3)) * weights.mean((1, 2, 3))
    # The eye forgives a smooth error, but sees a shadow's leftover outline and any stain.
    outline = error - blurred(error, 5)
    stain = error - error.mean(1, keepdim=True)
    # The error in log light pulls as hard on a deep shadow as on a faint one.
    ratio = torch.log((result + 0.055) / (batch.clear + 0.055))
    return {
        "rms": 6 * (squared + 1e-5).sqrt().mean(),
        "log": 2 * (ratio.abs() * weights).mean(),
        "outline": 8 * (outline.abs() * weights).mean(),
        "stain": 5 * (stain.abs() * weights).mean(),
    }


def main() -> None:
    options, studio, device = recipe_options(__doc__, batch=20, pool=5000, photo_share=0.8)
    random.seed(options.seed)
    pool = Pool(
        ReliefStudio(studio.heads, studio.real),
        device,
        size=SIZE,
        capacity=options.pool,
        photo_share=options.photo_share,
        seed=options.seed,
    )
    network = ShadowNetwork(_WIDTH)
    learn(network, _SIZE, partial(losses, network, pool, options.batch, _SIZE), options, device)
    pool.close()


if __name__ == "__main__":
    main()
