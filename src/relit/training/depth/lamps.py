"""Random lamps, with cast shadows, on batches of range images."""

import torch
from torch import Tensor
from torch.nn import functional

from relit.shape.range import SIDE_MM
from relit.training.degrade import chance, noise_field, uniform
from relit.training.depth.fields import blurred, dot, pixel_grid, sampled

_SHADOW_SIZE, _SHADOW_REACH = 80, 1.2


def normals_of(heights: Tensor) -> Tensor:
    """(B, 3, n, n) in face space, from (B, 1, n, n) millimetres."""
    padded = functional.pad(heights, (1, 1, 1, 1), mode="replicate")
    across = padded[..., 1:-1, :-2] - padded[..., 1:-1, 2:]
    up = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    normals = torch.cat([across, up, torch.full_like(up, 2 * SIDE_MM / heights.shape[-1])], 1)
    return normals * dot(normals, normals).rsqrt()


def shadow_depth(heights: Tensor, direction: Tensor) -> Tensor:
    """Millimetres by which each pixel lies inside the shadow of a (B, 3, 1, 1) distant lamp.

    In a copy that is turned so that light runs along its rows, the horizon is a running maximum.
    """
    x, y, z = direction.flatten(1).unbind(1)
    sideways = torch.hypot(x, y).clamp(min=1e-3)
    turn = (torch.stack([-x, y, y, x], 1) / sideways[:, None]).view(-1, 1, 2, 2)
    grid = pixel_grid(_SHADOW_SIZE, heights.device) * _SHADOW_REACH
    turned = sampled(heights, _turned(grid, turn))
    above = turned * sideways.view(-1, 1, 1, 1) + grid[..., 0] * z.view(-1, 1, 1, 1) * (SIDE_MM / 2)
    back = pixel_grid(heights.shape[-1], heights.device) / _SHADOW_REACH
    return sampled(above.cummax(3).values - above, _turned(back, turn))


def _turned(grid: Tensor, turn: Tensor) -> Tensor:
    return grid[..., :1] * turn[:, :, :1] + grid[..., 1:] * turn[:, :, 1:]


def under_lamps(skin: Tensor, heights: Tensor, camera: Tensor) -> Tensor:
    """sRGB `skin` under a lamp from any side, perhaps a second, and the light of a room."""
    normals = normals_of(heights)
    facing, direct, gloss = dot(normals, camera), torch.zeros_like(heights), heights * 0
    for strength in (1, chance(skin, 0.3) * uniform(skin, 0, 1)):
        x, y, z = torch.randn(3, len(skin), 1, 1, 1, device=skin.device)
        direction = functional.normalize(torch.cat([1.1 * x, 0.7 * y + 0.25, 0.55 * z + 0.45], 1))
        penumbra = shadow_depth(heights, direction) / uniform(skin, 0.7, 3.5)
        reached, cosine = torch.exp(-penumbra.square()) * strength, dot(normals, direction)
        halfway = functional.normalize(direction + camera)
        lobe = torch.exp((dot(normals, halfway) - 1) * 10 ** uniform(skin, 1, 1.9))
        # Skin mirrors more at a grazing angle.
        shine = uniform(skin, -0.05, 0.2).clamp(min=0) * (2 - dot(direction, camera)).square() / 2
        direct = direct + cosine.clamp(min=0) * reached
        gloss = gloss + lobe * reached * shine * (cosine * 5).clamp(0, 1)
    # Light spreads under the skin, bounces about the face, and reaches hollows less.
    direct = direct.lerp(blurred(direct, 2), uniform(skin, 0, 0.5))
    bounced = blurred(direct, 14) * uniform(skin, 0, 0.06)
    openness = (1 + (heights - blurred(heights, 5)) * uniform(skin, 0, 0.12)).clamp(0.3, 1.2)
    from_room = 1 + dot(normals, uniform(skin, -0.4, 0.4, 3)) + 0.5 * facing.clamp(min=0)
    shading = direct + (bounced + 10 ** uniform(skin, -2.5, -0.2) * from_room) * openness
    albedo = (skin / skin.mean((1, 2, 3), keepdim=True)).clamp(min=1e-3) ** uniform(skin, 1, 2.2)
    light = albedo * shading + gloss * (2 + 0.5 * noise_field(skin, 32))
    level = light.square().mean((1, 2, 3), keepdim=True).sqrt().clamp(min=0.15)
    exposed = light.clamp(min=1e-5) / level * uniform(skin, 0.15, 0.6)
    return (exposed ** uniform(skin, 0.42, 1)).clamp(max=1)
