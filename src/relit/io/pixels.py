"""The checks that functions on arrays make of the images that they are given."""

import numpy as np

from relit.arrays import Array
from relit.errors import InputError


def check_rgb(pixels: object) -> None:
    """Refuse all but (H, W, 3) uint8, uint16 or float pixels."""
    image = _array(pixels, "The photo")
    is_pixels = image.dtype in (np.uint8, np.uint16) or image.dtype.kind == "f"
    if image.ndim != 3 or image.shape[2] != 3 or not is_pixels:
        raise InputError(
            f"The photo holds {image.dtype} {image.shape} values. Give (height, width, 3) RGB as "
            "uint8, uint16 or floats, which `read_photo(photo).pixels` makes of any photo."
        )


def check_planes(*, smallest: int, **planes: object) -> None:
    """Refuse all but finite (H, W) numbers of one shape, at least `smallest` on a side.

    Each is named in a message by its keyword.
    """
    shapes = {}
    for name, plane in planes.items():
        image = _array(plane, f"`{name}`")
        if image.ndim != 2 or image.dtype.kind not in "buif":
            raise InputError(
                f"`{name}` holds {image.dtype} {image.shape} values. "
                "Give a grey image: (height, width) numbers."
            )
        if min(image.shape) < smallest:
            raise InputError(f"`{name}` is {image.shape}; give at least {smallest} pixels a side.")
        if not np.isfinite(image).all():
            raise InputError(f"`{name}` holds NaN or infinity. Fill those pixels in.")
        shapes[name] = image.shape
    if len(set(shapes.values())) > 1:
        sizes = ", ".join(f"`{name}` is {shape}" for name, shape in shapes.items())
        raise InputError(f"The images must be of one size, but {sizes}.")


def _array(value: object, name: str) -> Array:
    if not isinstance(value, np.ndarray):
        raise InputError(
            f"{name} must be an array, not {type(value).__name__}. "
            "`read_photo(photo).pixels` reads a file or an image."
        )
    return value
