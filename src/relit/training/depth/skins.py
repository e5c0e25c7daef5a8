"""Made-up skins in the frame of the range images, as (B, 3, n, n) sRGB."""

import torch
from torch import Tensor

from relit.shape.range import SIDE_MM, eye_centres
from relit.shape.template import layout
from relit.training.degrade import chance, coordinates, noise_field, uniform
from relit.training.depth.fields import blurred


def patches(like: Tensor) -> Tensor:
    """Shares from 0 to 1 that split a face into a few symmetric regions."""
    field = noise_field(like, 5)
    return (0.5 + 0.4 * (field + field.flip(3))).clamp(0, 1)


def blended(skins: Tensor, others: Tensor, shares: Tensor) -> Tensor:
    tone, other_tone = (each.mean((2, 3), keepdim=True) for each in (skins, others))
    return skins.lerp(others * tone / other_tone, shares)


def tinted(skins: Tensor) -> Tensor:
    """Most of the real people are pale, so nearly half of those made from them are darkened."""
    darkness = 1 - chance(skins, 0.45) * uniform(skins, 0, 0.65)
    powers = torch.linspace(0.85, 1.2, 3, device=skins.device).view(1, 3, 1, 1)
    return skins * darkness**powers * uniform(skins, 0.95, 1.05, 3)


def dressed(skins: Tensor) -> Tensor:
    """Some made plainer, and some given a beard, a fringe or glasses."""
    plain = blurred(skins, 18).lerp(skins.mean((2, 3), keepdim=True), 0.7)
    skins = skins.lerp(plain, uniform(skins, -1.2, 0.7).clamp(min=0))
    skins = skins * (1 + 0.02 * noise_field(skins, 24) + 0.015 * noise_field(skins, 64))
    x, y = coordinates(skins)
    x, y = x * (SIDE_MM / 2), y * (-SIDE_MM / 2)
    marks = layout("dense").mean
    (eye_x, eye_y, _), mouth_y = eye_centres(marks)[1].tolist(), float(marks[48:68, 1].mean())

    ragged = 3 * noise_field(skins, 10)
    below = mouth_y + uniform(skins, 5, 17) + (x.abs() / 18).square() + ragged - y
    off_lips = (torch.hypot(x / 27, (y - mouth_y) / 9) * 4 - 3).clamp(0, 1)
    beard = (below / 6).clamp(0, 1) * off_lips * chance(skins, 0.15) * uniform(skins, 0.3, 1)
    hairline = torch.hypot(x / uniform(skins, 58, 85), y.clamp(min=0) / uniform(skins, 55, 100))
    hair = ((hairline + ragged / 60 - 1) * 25).clamp(0, 1) * chance(skins, 0.3)
    strands = uniform(skins, 0.1, 0.7) * (1 + 0.15 * noise_field(skins, 64))
    skins = skins.lerp(plain * strands, torch.maximum(beard, hair))

    across = (x.abs() - abs(eye_x) - uniform(skins, 0, 4)).abs() / uniform(skins, 22, 28)
    down = (y - eye_y + uniform(skins, 0, 7)).abs() / uniform(skins, 13, 21)
    squareness = uniform(skins, 2, 4)
    ring = (across**squareness + down**squareness) ** (1 / squareness) - 1
    rims = torch.exp(-(ring / uniform(skins, 0.03, 0.12)).square()) * chance(skins, 0.12)
    return skins.lerp(uniform(skins, 0, 0.7).square().expand_as(skins), rims)
