"""Running the photo-to-depth networks: those that relit ships, or those in a user's folder."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from relit.arrays import Array
from relit.errors import ModelError
from relit.io.files import PathLike
from relit.networks.manifest import sha256_of
from relit.networks.runtime import ASSETS, Network

CROSS_ENCODER, GENERATOR = "cross-encoder.onnx", "depth-generator.onnx"
PHOTO_STREAM, RANGE_STREAM = "photo-stream.onnx", "range-stream.onnx"
EYE_CROP_MARK = "cropped-by-eyes"
"""An empty file of this name says that a folder's networks learned from the thesis's crop."""
FOLDER_VARIABLE = "RELIT_DEPTH_MODELS"

type Crop = Literal["landmarks", "eyes"]
"""What fixes a face's place and size in the frame. The thesis fixes the distance between eyes."""


@dataclass(frozen=True)
class DepthModels:
    """A folder that `relit train` wrote. Images go in, and come out, at any one size."""

    folder: Path

    @classmethod
    def chosen(cls, folder: PathLike | None = None) -> DepthModels:
        """The given folder, else the one that `RELIT_DEPTH_MODELS` names, else relit's own."""
        return cls(Path(folder or os.environ.get(FOLDER_VARIABLE) or ASSETS))

    @property
    def crop(self) -> Crop:
        return "eyes" if (self.folder / EYE_CROP_MARK).exists() else "landmarks"

    @property
    def identity(self) -> str:
        """Changes with any of the folder's models, so that no old threshold serves a new one."""
        return _identity(self.folder)

    def file(self, name: str, trained_as: str) -> Path:
        if not (path := self.folder / name).is_file():
            raise ModelError(
                f"{path} does not exist. Make it with `relit train {trained_as} LIST -o FOLDER`, "
                f"and name that folder in {FOLDER_VARIABLE}."
            )
        return path

    def cross_encode(self, photo: Array) -> tuple[Array, Array]:
        """The (n, n) relief in millimetres of an (n, n, 4) frontal photo, and its feature."""
        relief, feature = _run(self.file(CROSS_ENCODER, "cross-encoder"), photo, outputs=2)
        return _resized(relief[0], len(photo)), feature

    def generate(self, photo: Array) -> Array:
        """The U-Net's (n, n) relief in millimetres of an (n, n, 4) frontal photo."""
        return _resized(_run(self.file(GENERATOR, "cgan"), photo, outputs=1)[0][0], len(photo))

    def describe_photo(self, photo: Array) -> list[Array]:
        """A frontal photo's 2D feature, its feature in the shared space, and a coarse relief."""
        *features, relief = _run(self.file(PHOTO_STREAM, "two-stream"), photo, outputs=3)
        return [*features, _resized(relief[0], len(photo))]

    def describe_relief(self, relief: Array) -> list[Array]:
        """An (n, n) relief's 2.5D feature, and its feature in the space shared with photos."""
        return _run(self.file(RANGE_STREAM, "two-stream"), relief, outputs=2)


def both_ways(describe: Callable[[Array], Array], image: Array) -> Array:
    """A face and its mirror image are one person, and their errors partly cancel."""
    return (describe(image) + describe(image[:, ::-1].copy())) / 2


_network = cache(Network)


def _run(path: Path, image: Array, *, outputs: int) -> list[Array]:
    network = _network(path)
    sample = np.atleast_3d(_resized(image, network.input_shape[-1])).transpose(2, 0, 1)
    if sample.shape != network.input_shape[1:] or len(results := network(sample)) != outputs:
        raise ModelError(f"{path} is not the network that `relit train` writes under that name.")
    return results


def _resized(image: Array, size: int) -> Array:
    method = cv2.INTER_AREA if size < len(image) else cv2.INTER_CUBIC
    return cv2.resize(image, (size, size), interpolation=method)


@cache
def _identity(folder: Path) -> str:
    files = [folder / name for name in (CROSS_ENCODER, GENERATOR, PHOTO_STREAM, RANGE_STREAM)]
    hashes = [sha256_of(path) for path in (*files, *sorted(folder.glob("*cca*"))) if path.is_file()]
    return hashlib.sha256("".join(hashes).encode()).hexdigest()
