"""The networks of the thesis's chapter 4. `width` is the channel count of a first layer.

Photos are (B, 4, n, n), as `frontal_photo` makes them, and reliefs (B, 1, n, n) millimetres.
"""

from itertools import pairwise, starmap

import torch
from torch import Tensor, nn
from torch.nn import functional

from relit.shape.range import SIDE_MM
from relit.training.depth.fields import mean_heights
from relit.training.fitting import Residual, convolution, half_precision

RELIEF_UNIT_MM = 3.0
"""About the spread of a relief, so that layers see and make numbers near one."""
CROSS_ENCODER_SIZE = 98
_SLOPE = 0.2
_LAYERS = 5


def gradients(images: Tensor) -> Tensor:
    """Equation 4.4: (B, 2, H, W) responses to [-1, 0, 1] across and down."""
    padded = functional.pad(images, (1, 1, 1, 1))
    across = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    return torch.cat([across, padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]], 1)


class Exposure(nn.Module):
    """Where the thesis subtracts a mean: log grey, its edges' directions, redness and facing.

    None changes with the exposure, and a narrow network learns from them several times faster.
    """

    def forward(self, photos: Tensor) -> Tensor:
        red, green, blue, facing = photos.contiguous().split(1, 1)
        seen, grey = (facing * 8).clamp(max=1), red + green + blue
        level = (grey * seen).mean((2, 3), keepdim=True) / (seen.mean((2, 3), True) + 1e-3) + 1e-3
        grey = grey + 0.1 * level
        logs = torch.log(grey / level)
        slopes = gradients(logs) * (photos.shape[-1] / 64)
        edges = slopes / (slopes.square().sum(1, keepdim=True) + 0.003).sqrt()
        layers = torch.cat([logs, 2 * edges, 5 * (red - green) / grey, facing], 1) * seen
        return layers.contiguous(memory_format=torch.channels_last)


class Slopes(nn.Module):
    """A relief, its slopes, and those of the whole face: scanners get slopes right most often."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(mean_heights(size, torch.device("cpu")).clone(), persistent=False)

    def forward(self, reliefs: Tensor) -> Tensor:
        per_mm = reliefs.shape[-1] / SIDE_MM / 2
        own, whole = 4 * per_mm * gradients(reliefs), per_mm * gradients(reliefs + self.mean)
        layers = torch.cat([reliefs / RELIEF_UNIT_MM, 2 * own.tanh(), 2 * whole.tanh()], 1)
        return layers.contiguous(memory_format=torch.channels_last)


def _leaky(layer: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    return nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels), nn.LeakyReLU(_SLOPE, True))


def _halving(inputs: int, outputs: int) -> nn.Sequential:
    return _leaky(nn.Conv2d(inputs, outputs, 4, 2, 1, bias=False))


def _quiet(layer: nn.ConvTranspose2d) -> nn.ConvTranspose2d:
    """A last layer that starts near the mean face."""
    nn.init.normal_(layer.weight, std=0.003)
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer


class CrossEncoder(nn.Module):
    """Figure 4.2. Returns a 98 by 98 photo's relief, and the feature that it was decoded from."""

    def __init__(self, width: int, features: int) -> None:
        super().__init__()
        channels = [_LAYERS, width, 2 * width, 2 * width, 4 * width, 4 * width, 4 * width]
        shapes = [(6, 3, 0), (2, 2, 0), (3, 1, 1), (2, 2, 0), (3, 1, 1), (2, 2, 0)]
        layers = list(zip(channels, channels[1:], shapes, strict=False))
        flat = channels[-1] * 4 * 4

        def rectified(layer: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
            return nn.Sequential(layer, nn.PReLU(), nn.BatchNorm2d(layer.out_channels))

        self.exposure = Exposure()
        self.encoder = nn.Sequential(
            *(rectified(nn.Conv2d(a, b, *shape, bias=False)) for a, b, shape in layers),
            nn.Flatten(),
            nn.Linear(flat, features),
            nn.BatchNorm1d(features),
        )
        self.decoder = nn.Sequential(
            nn.Linear(features, flat),
            nn.Unflatten(1, (channels[-1], 4, 4)),
            *(
                rectified(nn.ConvTranspose2d(b, a, *shape, bias=False))
                for a, b, shape in layers[:0:-1]
            ),
            _quiet(nn.ConvTranspose2d(width, 1, *shapes[0])),
        )

    def forward(self, photos: Tensor) -> tuple[Tensor, Tensor]:
        # A 6 by 6 window in steps of 3 fits 99 pixels, not 98.
        padded = functional.pad(self.exposure(photos), (0, 1, 0, 1))
        with half_precision(photos):
            feature = self.encoder(padded)
            relief = self.decoder(feature)
        return relief[..., :-1, :-1].float() * RELIEF_UNIT_MM, feature.float()


class Generator(nn.Module):
    """Figure 4.7a: a U-Net of 4 by 4 layers, whose noise is dropout. `size` is a power of two."""

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        levels = size.bit_length() - 2
        channels = [_LAYERS, *(width * min(2**level, 4) for level in range(levels))]
        self.exposure = Exposure()
        self.down = nn.ModuleList(starmap(_halving, pairwise(channels)))
        self.up = nn.ModuleList()
        for level in range(levels, 1, -1):
            inputs = channels[level] * (1 if level == levels else 2)
            layer = _leaky(nn.ConvTranspose2d(inputs, channels[level - 1], 4, 2, 1, bias=False))
            self.up.append(layer.append(nn.Dropout(0.1)) if level > levels - 2 else layer)
        self.last = _quiet(nn.ConvTranspose2d(2 * width, 1, 4, 2, 1))

    def forward(self, photos: Tensor) -> Tensor:
        features, skipped = self.exposure(photos), []
        with half_precision(photos):
            for layer in self.down:
                skipped.append(features := layer(features))
            for layer, skip in zip(self.up, skipped[-2::-1], strict=True):
                features = torch.cat([layer(features), skip], 1)
            return self.last(features).float() * RELIEF_UNIT_MM


class PatchCritic(nn.Module):
    """Figure 4.7b: for each patch, the logit that a relief is the photo's true one."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.exposure = Exposure()
        self.body = nn.Sequential(
            nn.Conv2d(_LAYERS + 1, width, 4, 2, 1),
            nn.LeakyReLU(_SLOPE, True),
            _halving(width, 2 * width),
            _halving(2 * width, 4 * width),
            nn.Conv2d(4 * width, 1, 4, 1, 1),
        )

    def forward(self, photos: Tensor, reliefs: Tensor) -> Tensor:
        both = torch.cat([self.exposure(photos), reliefs / RELIEF_UNIT_MM], 1)
        with half_precision(photos):
            return self.body(both.contiguous(memory_format=torch.channels_last)).float()


class Stream(nn.Module):
    """One side of figure 4.8: its modality's own feature, and its feature in the shared space."""

    def __init__(self, width: int, size: int, features: int, *, of_photos: bool) -> None:
        super().__init__()
        self.prepare = Exposure() if of_photos else Slopes(size)
        blocks: list[nn.Module] = []
        inputs = _LAYERS
        for level in range(size.bit_length() - 3):
            outputs = width * min(2**level, 4)
            blocks += [convolution(inputs, outputs, stride=2, size=3 if level else 5)]
            blocks += [Residual(outputs)]
            inputs = outputs
        self.body = nn.Sequential(*blocks, nn.Flatten(), nn.Linear(16 * inputs, features))
        self.normalise = nn.BatchNorm1d(features, affine=False)
        self.mapping = nn.Linear(features, features // 2, bias=False)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        prepared = self.prepare(images)
        with half_precision(images):
            features = self.body(prepared)
        alone = self.normalise(features.float())
        return alone, self.mapping(alone)
