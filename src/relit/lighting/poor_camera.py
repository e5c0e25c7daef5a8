"""What poor light, optics, sensors and codecs do to a picture of a face. All of it is synthetic.

Each step is drawn at random from a wide range, so that a network meets the effects in every
mixture and learns no one camera.
"""

import cv2
import numpy as np
from numpy.random import Generator

from relit.arrays import Array, floats
from relit.io.colour import to_integers, to_unit_range

_GAMMA = 2.2
_COARSEST_PIXEL_MM = 9.0  # a face 16 pixels wide
_PIXEL_SPREAD = 0.45  # the blur of sampling and enlarging again, in the sensor's pixels
_BLUENESS = floats([-1, 0, 1])


def smooth_noise(random: Generator, cells: int | tuple[int, int], size: int) -> Array:
    """(size, size) float32 of about unit spread that changes `cells` times along a side."""
    coarse = random.standard_normal(cells if isinstance(cells, tuple) else (cells, cells), "f")
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)


def photograph(
    scene: Array, random: Generator, *, pixel_mm: float, harshness: float
) -> tuple[Array, float]:
    """Photograph an (n, n, 3) float32 sRGB scene, and enlarge the result to that size again.

    `harshness` runs from 0, a good camera in good light, to 1. Also returns the spread of the blur
    along its longest axis, in millimetres.
    """
    size = len(scene)

    def happens(share: float) -> bool:
        return random.random() < share * harshness

    light: Array = cv2.pow(scene, _GAMMA)
    if happens(0.4):
        light *= _cast_shadow(random, size)
    if happens(0.3):
        light *= np.exp(_slope(random, size) * random.uniform(0, 1.3))[..., None]
    blur_mm = 0.0
    if happens(0.4):
        kernel, spread = _point_spread(random, _between(random, 1, 8) / pixel_mm)
        light, blur_mm = cv2.filter2D(light, -1, kernel), spread * pixel_mm
    sensor_mm = _between(random, 1.0, 2.6)
    if happens(1):
        sensor_mm = _between(random, 2.4, _COARSEST_PIXEL_MM if blur_mm < 3 else 6)
    if (pixels := round(size * pixel_mm / sensor_mm)) < size:
        sampling = (
            cv2.INTER_LINEAR if sensor_mm < 2.5 * pixel_mm and happens(0.3) else cv2.INTER_AREA
        )
        light = cv2.resize(light, (pixels, pixels), interpolation=sampling)

    light /= float(_middle(light).mean()) + 1e-3
    if happens(0.22):
        light = _veiled(light, random)
    stops = random.uniform(-3.6, -1.4)
    if happens(0.5):
        stops = random.uniform(-8.5, -3.5) if random.random() < 0.68 else random.uniform(-1.5, 0.8)
    cast = random.normal(0, 0.25 if happens(0.4) else 0.06, 3)
    light *= floats(2**stops * np.exp(cast))
    if grey := random.random() < 0.22:
        light = cv2.transform(light, np.tile(random.dirichlet([2, 2, 1]), (3, 1)))
    image: Array = cv2.pow(np.clip(light, 0, 1.5), float(np.exp(random.normal(0, 0.15)) / _GAMMA))

    noisiness = _between(random, 0.03, 0.22) if happens(0.5) else _between(random, 0.003, 0.03)
    image += _noise(image, random, grey) * noisiness * min(1, 4 / sensor_mm)
    image = _processed(np.clip(image, 0, 1), random, harshness)
    if len(image) < size:
        image = cv2.resize(image, (size, size), interpolation=cv2.INTER_CUBIC).clip(0, 1)
    return image, float(np.hypot(blur_mm, _PIXEL_SPREAD * sensor_mm))


def _between(random: Generator, low: float, high: float) -> float:
    """Even in the logarithm."""
    return float(low * (high / low) ** random.random())


def _middle(image: Array) -> Array:
    margin = len(image) // 4
    return image[margin:-margin, margin:-margin]


def _slope(random: Generator, size: int) -> Array:
    line, angle = np.linspace(-1, 1, size, dtype=np.float32), random.uniform(0, 2 * np.pi)
    return line * float(np.cos(angle)) + line[:, None] * float(np.sin(angle))


def _cast_shadow(random: Generator, size: int) -> Array:
    """The share of light that a wall, leaves or blinds leave, bluer where it comes from the sky."""
    edge = _slope(random, size) * random.uniform(0, 3) + random.uniform(-0.6, 0.6)
    if random.random() < 0.1:
        edge = np.sin(edge * random.uniform(2, 7))
    edge += smooth_noise(random, int(random.integers(3, 10)), size) * random.uniform(0, 1) ** 1.5
    inside = np.clip(edge * _between(random, 2, 25) + 0.5, 0, 1)[..., None]
    left = _between(random, 0.05, 0.55) * np.exp(_BLUENESS * random.uniform(-0.1, 0.4))
    return 1 + inside * (left - 1)


def _point_spread(random: Generator, spread: float) -> tuple[Array, float]:
    """A lens out of focus, haze, a shaken camera or a double image, of about `spread` pixels."""
    kind, count = random.random(), 96
    if kind < 0.2:
        turns = np.arange(count)
        path = np.sqrt(turns / count) * np.exp(2.4j * turns) * 1.3 * spread
    elif kind < 0.4:
        path = random.normal(0, 0.65 * spread, (count, 2)) @ [1, 1j]
    else:
        heading = random.uniform(0, np.pi) + np.cumsum(
            random.normal(0, random.uniform(0, 0.2), count)
        )
        path = np.cumsum(np.exp(1j * heading)) * 3.5 * spread / count
        if kind > 0.93:
            path = np.repeat(path[[count // 4, -count // 4]], count // 2)
    path -= path.mean()
    reach = int(np.abs(path).max()) + 2
    places = np.arange(-reach, reach + 1)
    across, down = (np.maximum(1 - np.abs(places - x[:, None]), 0) for x in (path.real, path.imag))
    longest = np.sqrt((np.mean(np.abs(path) ** 2) + abs(np.mean(path**2))) / 2)
    return floats(down.T @ across / count), float(longest)


def _veiled(light: Array, random: Generator) -> Array:
    """Glare, fog, a dirty cover or a reflection in glass: light that is not the scene's."""
    size = len(light)
    veil = _slope(random, size) * random.uniform(0, 0.3)
    veil += smooth_noise(random, int(random.integers(2, 7)), size) * random.uniform(0, 0.5) ** 2
    strength = _between(random, 0.2, 8)
    tint = floats(strength * np.exp(random.normal(0, 0.08, 3)))
    return (light + np.exp(veil)[..., None] * tint) / (1 + 0.7 * strength)


def _noise(image: Array, random: Generator, grey: bool) -> Array:
    """In units of the face's contrast, since noise that drowns everything teaches nothing."""
    size = len(image)
    noise = random.standard_normal(image.shape, "f")
    shared = 1.0 if grey else random.uniform(0, 0.8)
    noise += shared * (noise[..., :1] - noise)
    if random.random() < 0.25:
        noise = cv2.GaussianBlur(noise, (3, 3), random.uniform(0.4, 0.9)) * 1.6
    if random.random() < 0.1:
        noise += random.standard_normal((size, 1, 1) if random.random() < 0.7 else (size, 1), "f")
    if random.random() < 0.04:
        noise += 12 * (random.random((size, size, 1)) < 0.02)
    middle = _middle(image)
    level = float(middle.mean()) + 1e-3
    contrast = min(level, 3.5 * float(middle[..., 1].std()))
    return noise * contrast * cv2.pow(image / level + 0.1, random.uniform(0, 0.5))


def _processed(image: Array, random: Generator, harshness: float) -> Array:
    """What a camera's firmware and a codec do next."""
    size, choice = len(image), random.random() / (harshness + 1e-9)
    if choice < 0.1:
        image = cv2.bilateralFilter(image, 5, float(image.std()) * random.uniform(0.2, 1.2), 1.5)
    elif choice < 0.22:
        soft = cv2.GaussianBlur(image, (0, 0), random.uniform(0.7, 2.5))
        image = image + (image - soft) * random.uniform(0.5, 2.5)
    elif choice < 0.26:
        image[::2] = np.roll(image[::2], random.integers(1, size // 14 + 2), 1)
    elif choice < 0.29:
        step = float(image.std()) * random.uniform(0.2, 0.8) + 1e-3
        image = np.round(image / step) * step
    elif choice < 0.33:
        image = cv2.medianBlur(image, 3)
    coded = to_integers(image)
    if random.random() < 0.65:
        starved = random.random() < 0.3 * harshness and coded.std() > 8
        quality = int(random.uniform(8, 45) if starved else random.uniform(60, 96))
        # The blocks do not line up with the window.
        left, top = random.integers(8, size=2).tolist()
        coded = cv2.copyMakeBorder(coded, top, 0, left, 0, cv2.BORDER_REPLICATE)[..., ::-1]
        webp = starved and random.random() < 0.4
        setting = cv2.IMWRITE_WEBP_QUALITY if webp else cv2.IMWRITE_JPEG_QUALITY
        content = cv2.imencode(".webp" if webp else ".jpg", coded, (setting, quality))[1]
        coded = np.asarray(cv2.imdecode(content, cv2.IMREAD_COLOR_RGB))[top:, left:]
    return to_unit_range(coded)
