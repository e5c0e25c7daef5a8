"""What poor light, optics, sensors and codecs do to batches of (B, 3, n, n) sRGB faces.

Each step is drawn at random from a wide range, so that a network meets the effects in every
mixture and learns no one camera. Every picture takes every step, with a strength that may be zero,
so a batch needs no loop. All of it is synthetic.
"""

import math
from functools import cache
from io import BytesIO

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from relit.training.degrade import chance, coordinates, noise_field, uniform

_GAMMA = 2.2
_COARSEST_PIXEL_MM = 9.0  # a face 16 pixels wide
_PIXEL_SPREAD = 0.45  # the blur of sampling and enlarging again, in the sensor's pixels
_BLOCK = 8
_PATH_POINTS = 64
_TO_YCC = (0.299, 0.587, 0.114), (-0.1687, -0.3313, 0.5), (0.5, -0.4187, -0.0813)


def photograph(scenes: Tensor, pixel_mm: Tensor, harshness: Tensor) -> tuple[Tensor, Tensor]:
    """Photograph scenes, and enlarge the results to their size again.

    `pixel_mm` and `harshness` are (B, 1, 1, 1). That runs from 0, a good camera in good light, to
    1. Also returns the (B,) spread of the blur along its longest axis, in millimetres.
    """

    def happens(share: float) -> Tensor:
        return (uniform(scenes, 0, 1) < share * harshness).float()

    light = scenes.clamp(1e-5, 1) ** _GAMMA
    light = light * (1 + happens(0.4) * (_cast_shadow(scenes) - 1))
    light = light * torch.exp(_slope(scenes) * (happens(0.3) * uniform(scenes, 0, 1.3)))
    light, spread = _blurred(light, happens(0.42) * _between(scenes, 1, 8) / pixel_mm)
    blur_mm = spread * pixel_mm
    coarsest = torch.where(blur_mm < 3, _COARSEST_PIXEL_MM, 6.0)
    sensor_mm = _between(scenes, 1, 2.6).lerp(_between(scenes, 2.4, coarsest), happens(1))
    pitch = (sensor_mm / pixel_mm).clamp(min=1)

    light = light / (_middle(light).mean((1, 2, 3), keepdim=True) + 1e-3)
    light = _veiled(light, happens(0.25) * _between(scenes, 0.2, 10))
    extreme = uniform(scenes, -1.5, 0.8).lerp(uniform(scenes, -8.5, -3.5), chance(scenes, 0.68))
    stops = uniform(scenes, -3.6, -1.4).lerp(extreme, happens(0.5))
    light = light * (2**stops * torch.exp(_normal(scenes, 3) * (0.06 + 0.19 * happens(0.4))))
    grey, mix = chance(scenes, 0.22), uniform(scenes, 0.05, 1, 3)
    light = light.lerp((light * (mix / mix.sum(1, keepdim=True))).sum(1, keepdim=True), grey)
    image = light.clamp(1e-7, 1.5) ** (torch.exp(_normal(scenes) * 0.15) / _GAMMA)

    noisiness = _between(scenes, 0.003, 0.03).lerp(_between(scenes, 0.03, 0.25), happens(0.5))
    level, contrast = _level_and_contrast(image)
    to_sensor, back = _sampling(pitch, scenes.shape[-1], aliased=happens(0.25))
    image = _through(to_sensor, image)
    grain = (image / level + 0.1) ** uniform(scenes, 0, 0.5) * _noise(image, grey)
    image = image + grain * (contrast * noisiness * (4 / sensor_mm).clamp(max=1))
    image = _processed(image.clamp(0, 1), uniform(scenes, 0, 1) / (harshness + 1e-9), contrast)
    starved = happens(0.36) * (contrast > 0.08)
    image = image.lerp(_coded(_bytes(image), starved), chance(scenes, 0.65))
    image = _through(back, _bytes(image)).clamp(0, 1)
    return image, torch.hypot(blur_mm, _PIXEL_SPREAD * sensor_mm).flatten()


def softened(images: Tensor, sigma: Tensor) -> Tensor:
    """A Gaussian blur of (B, 1, 1, 1) pixels."""
    places = torch.arange(images.shape[-1], device=images.device)
    return _through((-0.5 * ((places - places[:, None]) / sigma) ** 2).softmax(-1), images)


def _through(matrices: Tensor, images: Tensor) -> Tensor:
    """Apply each picture's (B, 1, n, n) matrix to its rows and to its columns."""
    return matrices @ images @ matrices.mT


def _between(like: Tensor, low: float, high: float | Tensor) -> Tensor:
    """Even in the logarithm."""
    return low * (high / low) ** uniform(like, 0, 1)


def _normal(like: Tensor, channels: int = 1) -> Tensor:
    return torch.randn(len(like), channels, 1, 1, device=like.device)


def _bytes(images: Tensor) -> Tensor:
    return (images.clamp(0, 1) * 255).round() / 255


def _middle(images: Tensor) -> Tensor:
    margin = images.shape[-1] // 4
    return images[..., margin:-margin:2, margin:-margin:2]


def _level_and_contrast(images: Tensor) -> tuple[Tensor, Tensor]:
    """Noise is drawn in units of the face's contrast, since one that is drowned teaches nothing."""
    middle = _middle(images)
    level = middle.mean((1, 2, 3), keepdim=True) + 1e-3
    return level, torch.minimum(level, 3.5 * middle[:, 1:2].std((2, 3), keepdim=True))


def _slope(like: Tensor) -> Tensor:
    (x, y), angle = coordinates(like), uniform(like, 0, 2 * math.pi)
    return x * angle.cos() + y * angle.sin()


def _cast_shadow(like: Tensor) -> Tensor:
    """The share of light that a wall, leaves or blinds leave, bluer where it comes from the sky."""
    edge = _slope(like) * uniform(like, 0, 3) + uniform(like, -0.6, 0.6)
    edge = edge.lerp(torch.sin(edge * uniform(like, 2, 7)), chance(like, 0.1))
    ragged = noise_field(like, 4).lerp(noise_field(like, 9), uniform(like, -0.5, 1).clamp(min=0))
    edge = edge + ragged * uniform(like, 0, 1) ** 1.5
    inside = (edge * _between(like, 2, 25) + 0.5).clamp(0, 1)
    blueness = torch.linspace(-1, 1, 3, device=like.device).view(3, 1, 1)
    left = _between(like, 0.05, 0.55) * torch.exp(blueness * uniform(like, -0.1, 0.4))
    return 1 + inside * (left - 1)


def _blurred(light: Tensor, spread: Tensor) -> tuple[Tensor, Tensor]:
    """By a lens out of focus, haze, a shaken camera or a double image, of about `spread` pixels."""
    count, size = _PATH_POINTS, light.shape[-1]
    turns, kind = torch.arange(count, device=light.device), uniform(light, 0, 1)
    dice = torch.randn(3, len(light), 1, 1, count, device=light.device)
    disc = torch.polar(1.3 * (turns / count).sqrt(), 2.4 * turns)
    heading = uniform(light, 0, math.pi) + (dice[2] * uniform(light, -0.1, 0.25).relu()).cumsum(-1)
    shake = torch.exp(1j * heading).cumsum(-1) * 3.5 / count
    double = shake[..., count // 4 :: count // 2].repeat_interleave(count // 2, -1)
    path = torch.where(kind < 0.17, disc, 0.65 * torch.complex(dice[0], dice[1]))
    path = torch.where(kind < 0.32, path, torch.where(kind < 0.94, shake, double)) * spread
    path = path - path.mean(-1, keepdim=True)
    longest = path.abs().square().mean(-1, keepdim=True) + (path**2).mean(-1, keepdim=True).abs()

    margin = size // 8
    padded = functional.pad(light, (margin,) * 4, mode="replicate")
    down = torch.fft.fftfreq(padded.shape[-1], device=light.device)[:, None]
    across = torch.fft.rfftfreq(padded.shape[-1], device=light.device)[:, None]
    waves = [torch.exp(-2j * math.pi * x) for x in (down * path.imag, across * path.real)]
    blurred = torch.fft.irfft2(torch.fft.rfft2(padded) * (waves[0] @ waves[1].mT / count))
    return blurred[..., margin:-margin, margin:-margin].relu(), (longest / 2).sqrt()


def _veiled(light: Tensor, strength: Tensor) -> Tensor:
    """Glare, fog, a dirty cover or a reflection in glass: light that is not the scene's."""
    veil = _slope(light) * uniform(light, 0, 0.3)
    for cells, most in ((3, 0.45), (7, 0.35)):
        veil = veil + noise_field(light, cells) * uniform(light, 0, most) ** 2
    tint = strength * torch.exp(_normal(light, 3) * 0.08)
    return (light + torch.exp(veil) * tint) / (1 + 0.7 * strength)


def _sampling(pitch: Tensor, size: int, aliased: Tensor) -> tuple[Tensor, Tensor]:
    """Matrices onto a sensor whose pixels are `pitch` wide, and cubically back.

    The sensor's picture fills only part of the frame, at any place among a codec's blocks.
    """
    places = torch.arange(size, device=pitch.device)
    room = (size - size / pitch).clamp(max=2 * _BLOCK)
    start = room * uniform(pitch, 0, 1)
    centres = ((places[:, None] + 0.5 - start) * pitch - 0.5).clamp(0, size - 1)
    width = 1 + (pitch - 1) * (1 - 0.5 * aliased)
    to_sensor = ((width + 1) / 2 - (places - centres).abs()).clamp(0, 1)
    gaps = (places - ((places[:, None] + 0.5) / pitch + start - 0.5)).abs()
    near, far = (1.25 * gaps - 2.25) * gaps**2 + 1, -0.75 * (gaps - 1) * (gaps - 2) ** 2
    back = torch.where(gaps < 1, near, far * (gaps < 2))
    return to_sensor / to_sensor.sum(-1, keepdim=True), back / back.sum(-1, keepdim=True)


def _noise(images: Tensor, grey: Tensor) -> Tensor:
    noise = torch.randn_like(images)
    noise = noise.lerp(noise[:, :1], torch.maximum(grey, uniform(images, 0, 0.8)))
    clumped = chance(images, 0.25)
    noise = softened(noise, 0.1 + clumped * uniform(images, 0.3, 0.8)) * (1 + 0.6 * clumped)
    rows, columns = (torch.randn_like(x) for x in (images[:, :1, :, :1], images[:, :1, :1]))
    hot = 12 * chance(images, 0.04) * (torch.rand_like(images[:, :1]) < 0.02)
    return noise + (rows * chance(images, 0.07) + columns * chance(images, 0.03) + hot)


def _processed(images: Tensor, choice: Tensor, contrast: Tensor) -> Tensor:
    """What firmware does, by a `choice` from 0 up: denoise, sharpen, interlace or posterise."""

    def chosen(low: float, high: float) -> Tensor:
        return ((choice >= low) & (choice < high)).float()

    detail = images - softened(images, uniform(images, 0.7, 2))
    limit = contrast * uniform(images, 0.02, 0.15)
    images = images - detail.clamp(-limit, limit) * chosen(0, 0.13)
    images = images + detail * (uniform(images, 0.5, 2.5) * chosen(0.13, 0.25))
    odd = torch.arange(images.shape[-1], device=images.device)[:, None] % 2
    for low, shift in ((0.25, 1), (0.27, 3)):
        images = images.lerp(images.roll(shift, 3), odd * chosen(low, low + 0.02))
    step = contrast * uniform(images, 0.07, 0.3) + 1e-3
    return images.lerp((images / step).round() * step, chosen(0.29, 0.32))


def _coded(images: Tensor, starved: Tensor) -> Tensor:
    """As JPEG does, or as a video codec, which has flatter steps and smooths its blocks' edges."""
    to_ycc, to_rgb, basis, tables = _codec(images.device)
    quality = uniform(images, 60, 96).lerp(_between(images, 5, 45), starved)
    coarseness = torch.where(quality < 50, 50 / quality, 2 - quality / 50)
    video = starved * chance(images, 0.3)

    def quantised(planes: Tensor, table: Tensor) -> Tensor:
        steps = table.lerp(tables[0].mean() / 2, video) * coarseness
        steps = steps.round().clamp(1, 255)[:, None] / 255
        blocks = planes.unflatten(3, (-1, _BLOCK)).unflatten(2, (-1, _BLOCK)).transpose(3, 4)
        blocks = ((blocks.flatten(-2) @ basis.T / steps).round() * steps) @ basis
        return blocks.unflatten(-1, (_BLOCK, _BLOCK)).transpose(3, 4).reshape(planes.shape)

    size = images.shape[-1]
    padded = functional.pad(images - 128 / 255, (0, -size % (2 * _BLOCK)) * 2, mode="replicate")
    luma, chroma = torch.einsum("ij,bjhw->bihw", to_ycc, padded).split([1, 2], 1)
    chroma = quantised(functional.avg_pool2d(chroma, 2), tables[1])
    chroma = functional.interpolate(chroma, scale_factor=2.0, mode="bilinear")
    planes = torch.cat([quantised(luma, tables[0]), chroma], 1)[..., :size, :size]
    planes = softened(planes, 0.1 + video * uniform(images, 0.3, 0.8))
    return torch.einsum("ij,bjhw->bihw", to_rgb, planes) + 128 / 255


@cache
def _codec(device: torch.device) -> tuple[Tensor, ...]:
    """The colour transform and its inverse, the blocks' cosines, and JPEG's two standard tables."""
    Image.new("RGB", (1, 1)).save(file := BytesIO(), "JPEG", quality=50)
    steps = list(Image.open(file).quantization.values())  # type: ignore[attr-defined]
    index = torch.arange(_BLOCK)
    basis = torch.cos((2 * index + 1) * index[:, None] * math.pi / (2 * _BLOCK)) / 2
    basis[0] /= math.sqrt(2)
    to_ycc, tables = torch.tensor(_TO_YCC), torch.tensor(steps).float()
    return tuple(x.to(device) for x in (to_ycc, to_ycc.inverse(), basis.kron(basis), tables))
