"""What cameras do to photos, and scanners to reliefs."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from relit.shape.grid import resample
from relit.shape.range import SIDE_MM, frame_xy
from relit.shape.template import layout
from relit.training.camera import photograph
from relit.training.degrade import chance, coordinates, noise_field, uniform
from relit.training.depth.fields import blurred, cropped, mean_heights, moved

_POOR_BATCHES = 0.25
"""The share of batches in which a poor camera takes every third photo. It costs as much for a few
photos as for many."""


def spoil_photos(photos: Tensor) -> Tensor:
    """Change the tone, sharpness and grain of each photo, and make some grey."""
    size, colour, facing = photos.shape[-1], photos[:, :3].contiguous(), photos[:, 3:]
    colour = (colour.clamp(min=0) + 1e-4) ** torch.exp(uniform(colour, -0.3, 0.3))
    colour = colour.lerp(blurred(colour, 2), uniform(colour, -0.6, 0.5))
    colour = colour + torch.randn_like(facing) * 10 ** uniform(colour, -3.3, -2)
    colour = colour.lerp(colour.mean(1, keepdim=True), chance(colour, 0.4)).clamp(0, 1)
    if torch.rand(()) < _POOR_BATCHES:
        poor = colour[::3]
        pixel_mm = torch.full_like(poor[:, :1, :1, :1], SIDE_MM / size)
        colour[::3] = photograph(poor, pixel_mm, uniform(poor, 0, 0.7))[0]
    return torch.cat([colour, facing], 1)


def spoil_reliefs(reliefs: Tensor, mask: Tensor) -> Tensor:
    """Scanners blur, flatten and bend a face, and the template's fit misplaces it a little."""
    size, (x, y) = reliefs.shape[-1], coordinates(reliefs)
    mean, poorness = mean_heights(size, reliefs.device), uniform(reliefs, 0, 1.3).clamp(max=1)

    def spread(most: float, channels: int = 1) -> Tensor:
        return uniform(reliefs, -most, most, channels) * poorness

    heights = mean + reliefs
    soft, broad = blurred(heights, 2.8), blurred(heights, 9)
    unseen = _nostrils(size, reliefs.device) * chance(reliefs, 0.8) * uniform(reliefs, 0.6, 1.4)
    heights = heights.lerp(soft, (uniform(reliefs, -0.3, 0.7) + unseen).clamp(max=1.1))
    flatter = (uniform(reliefs, -0.15, 0.45) + 0.12 * noise_field(reliefs, 5)) * poorness
    heights = heights.lerp(broad, flatter)
    heights = heights + (heights - mean.mean()) * spread(0.12)

    places = spread(1.2, 2) + spread(1.5, 2) * y + spread(0.7) * noise_field(reliefs, 6, 2)
    bowl = spread(3) * x + spread(3) * y + spread(8) * x * x + spread(7) * y * y
    bends = spread(2.5) * noise_field(reliefs, 4) + spread(1.2) * noise_field(reliefs, 8)
    ripples = noise_field(reliefs, 18) * spread(0.4) + noise_field(reliefs, 40) * spread(0.2)
    spoiled = moved(heights, places) - mean + bowl + bends + ripples
    spoiled = spoiled - spoiled.mul(mask).mean((2, 3), keepdim=True) / mask.mean() + spread(2)
    # Past the edge of a small scan, the fit goes on smoothly.
    return blurred(spoiled, 10).lerp(spoiled, blurred(cropped(reliefs, 0.3), 4)) * mask


@cache
def _nostrils(size: int, device: torch.device) -> Tensor:
    gaps = (frame_xy() - layout("dense").mean[31:36, :2].mean(0)) / (20, 8)
    near = np.exp(-((gaps**2).sum(2) ** 2)).astype(np.float32)
    return torch.from_numpy(resample(near, size)).to(device)
