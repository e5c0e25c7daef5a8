"""What is kept of an enrolled person, and its form in bytes: their record."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from io import BytesIO

import cv2
import numpy as np

from relit.arrays import Array, floats, unit
from relit.io.colour import to_integers, to_unit_range
from relit.matching.engine.engine import Engine
from relit.matching.engine.probe import Probe
from relit.networks import embedding
from relit.networks.exposure import brighten
from relit.shape.face import Face
from relit.shape.landmarks import View
from relit.shape.picture import render
from relit.shape.pose import Pose

_STEPS_PER_MM = 32
_JPEG = (
    *(cv2.IMWRITE_JPEG_QUALITY, 95),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
)
_RENDERED_VIEWS = ((0, 0), (35, 0), (-35, 0), (75, 0), (-75, 0), (0, 30), (0, -30))
_RENDERED_FROM = np.array([Pose.looking(1, yaw=y, pitch=p).to_camera for y, p in _RENDERED_VIEWS])


@dataclass(frozen=True, eq=False)
class Embeddings:
    """One model's unit vectors: (P, D) of the enrolment's `photos`, and (V, D) of `renders` of
    the face from fixed directions."""

    photos: Array
    renders: Array

    @cached_property
    def overall(self) -> Array:
        """The mean of the photos, or of the renders for someone enrolled from a scan."""
        return unit((self.photos if len(self.photos) else self.renders).sum(0))

    def seen_from(self, to_camera: Array) -> Array:
        """The mean of the renders, favouring those nearest to a direction in face space."""
        return unit(np.exp(3 * _RENDERED_FROM @ to_camera) @ self.renders)


@dataclass(frozen=True, eq=False)
class Person:
    """A face in its stored form, and its embeddings by each model's identity."""

    packed: Mapping[str, Array]
    embeddings: Mapping[str, Embeddings] = field(default_factory=dict)

    @classmethod
    def of(cls, face: Face, engine: Engine, photos: Sequence[Probe] = ()) -> "Person":
        """Describe a face, exactly as it will be after it has been stored and read back."""
        return cls(_packed(face)).completed(engine, photos)

    def completed(self, engine: Engine, photos: Sequence[Probe] = ()) -> "Person":
        """With the engine's embeddings that it lacks; this same person if it lacks none."""
        lacking = [each for each in engine.embedders if each.identity not in self.embeddings]
        if not (lacking and self.textured):
            return self
        renders = [brighten(aligned_render(self.face, *each)) for each in _RENDERED_VIEWS]
        embeddings = dict(self.embeddings)
        for embed in lacking:
            vectors = [*(each.embedding(embed) for each in photos), *map(embed, renders)]
            stored = floats(np.asarray(vectors, np.float16))
            embeddings[embed.identity] = Embeddings(*np.split(stored, [len(photos)]))
        return replace(self, embeddings=embeddings)

    def bare(self) -> "Person":
        """The same person with no texture and no embedding."""
        return Person({name: self.packed[name] for name in ("shape", "visibility")})

    @property
    def textured(self) -> bool:
        return "texture" in self.packed

    @cached_property
    def digest(self) -> bytes:
        """Equal for two copies of one enrolment, whatever their names."""
        content = self.packed["texture" if self.textured else "shape"]
        return hashlib.sha256(content.tobytes()).digest()

    @cached_property
    def face(self) -> Face:
        steps = self.packed["shape"].transpose(1, 2, 0).cumsum(0, np.int16).cumsum(1, np.int16)
        texture = None
        if self.textured:
            decoded = cv2.imdecode(self.packed["texture"], cv2.IMREAD_COLOR_RGB)
            texture = to_unit_range(np.asarray(decoded))
        shape = np.ascontiguousarray(steps / np.float32(_STEPS_PER_MM))
        return Face(shape, texture, to_unit_range(self.packed["visibility"]))

    def to_bytes(self) -> bytes:
        """A NumPy archive with no pickle in it."""
        arrays = dict(self.packed)
        for model, vectors in self.embeddings.items():
            arrays[f"photos {model}"] = vectors.photos.astype(np.float16)
            arrays[f"renders {model}"] = vectors.renders.astype(np.float16)
        np.savez_compressed(file := BytesIO(), allow_pickle=False, **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Person":
        with np.load(BytesIO(content), allow_pickle=False) as archive:
            arrays = dict(archive)
        if "model" in arrays:  # A record may hold one model's vectors, under bare names.
            model = arrays.pop("model").tobytes().hex()
            arrays |= {f"{part} {model}": arrays.pop(part) for part in ("photos", "renders")}
        models = [name.partition(" ")[2] for name in arrays if name.startswith("photos ")]
        embeddings = {
            model: Embeddings(*(floats(arrays.pop(f"{x} {model}")) for x in ("photos", "renders")))
            for model in models
        }
        return cls(arrays, embeddings)


def _packed(face: Face) -> dict[str, Array]:
    steps = np.round(face.shape * _STEPS_PER_MM).astype(np.int16)
    # Differences of a smooth surface are small, so they compress well.
    for axis in (0, 1):
        steps = np.diff(steps, axis=axis, prepend=np.int16(0))
    arrays = {
        "shape": np.ascontiguousarray(steps.transpose(2, 0, 1)),
        "visibility": to_integers(np.round(face.visibility * 15) / 15),
    }
    if face.texture is not None:
        arrays["texture"] = cv2.imencode(".jpg", to_integers(face.texture[..., ::-1]), _JPEG)[1]
    return arrays


def aligned_render(face: Face, yaw: float = 0, pitch: float = 0) -> Array:
    """The face from a direction, in the (112, 112, 3) crop that 2D recognisers take."""
    pose = Pose.looking(embedding.SIZE, yaw=yaw, pitch=pitch)
    window = embedding.aligned_window(pose.project(face.landmarks("multipie")), pose.to_camera[0])
    view = View(pose.transformed(window.to_crop(embedding.SIZE)))
    return render(face, view, (embedding.SIZE, embedding.SIZE))
