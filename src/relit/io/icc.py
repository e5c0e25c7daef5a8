"""Conversion from an embedded colour profile, such as Display P3 or Adobe RGB, to sRGB."""

from functools import lru_cache
from io import BytesIO

import numpy as np
from PIL import Image, ImageCms

from relit.arrays import Array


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
