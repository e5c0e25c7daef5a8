"""Conversion from an embedded or named colour space, such as Display P3 or Adobe RGB, to sRGB."""

from functools import lru_cache
from io import BytesIO

import cv2
import numpy as np
from PIL import Image, ImageCms

from relit.arrays import Array
from relit.io.colour import to_integers, to_linear, to_srgb

_SRGB = (0.64, 0.33), (0.30, 0.60), (0.15, 0.06)
_WIDE_PRIMARIES = {
    9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
    12: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),
}
"""The chromaticities of BT.2020 and Display P3, by their codes in ITU-T H.273."""
_D65 = 0.3127, 0.3290


def profile_to_srgb(samples: Array, profile: bytes) -> Array:
    """Convert uint8 or uint16 (H, W) grey or (H, W, 3) RGB samples, keeping shape and type."""
    transform = _transform(profile, "L" if samples.ndim == 2 else "RGB")
    if transform is None:
        return samples
    coarse = samples if samples.dtype == np.uint8 else (samples // 257).astype(np.uint8)
    image = transform.apply(Image.fromarray(coarse))
    converted = np.array(image.getchannel("G") if samples.ndim == 2 else image)
    if samples.dtype == np.uint8:
        return converted
    # Pillow converts 8 bits only, so the finer levels ride on top of the converted ones.
    return np.minimum(converted * np.uint32(257) + samples % 257, 65535).astype(np.uint16)


def primaries_to_srgb(samples: Array, code: int | None) -> Array:
    """Convert uint8 (H, W, 3) samples of wide primaries, taken to have the sRGB curve."""
    if code not in _WIDE_PRIMARIES:
        return samples
    matrix = np.linalg.solve(_to_xyz(_SRGB), _to_xyz(_WIDE_PRIMARIES[code]))
    linear = cv2.LUT(samples, to_integers(to_linear(np.arange(256, dtype=np.uint8)), np.uint16))
    converted: Array = cv2.transform(linear, matrix)
    return to_integers(to_srgb(np.linspace(0, 1, 65536)))[converted]


def _to_xyz(primaries: tuple[tuple[float, float], ...]) -> Array:
    xyz = np.array([[x / y, 1, (1 - x - y) / y] for x, y in (*primaries, _D65)]).T
    return xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3])


def inks_to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Convert a CMYK image to RGB, through its profile if it has one."""
    transform = _transform(profile, "CMYK") if profile else None
    return transform.apply(image) if transform else image.convert("RGB")


@lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if the profile is sRGB already, or is unusable: browsers then assume sRGB too."""
    try:
        transform = ImageCms.buildTransform(
            BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB"
        )
    except ImageCms.PyCMSError:
        return None
    levels = np.arange(0, 256, 17, dtype=np.uint8)
    swatches = Image.fromarray(np.stack(np.meshgrid(levels, levels, levels), -1).reshape(64, 64, 3))
    swatches = swatches.convert(mode)
    change = np.array(transform.apply(swatches), int) - np.array(swatches.convert("RGB"))
    return transform if np.abs(change).max() > 1 else None
