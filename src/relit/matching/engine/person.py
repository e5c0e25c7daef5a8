"""What is kept of an enrolled person, and its form in bytes: their record."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from io import BytesIO
from typing import cast

import cv2
import numpy as np

from relit.arrays import Array, floats
from relit.io.colour import to_integers, to_unit_range
from relit.io.scan import Size
from relit.matching.engine.engine import Engine
from relit.matching.engine.probe import Probe
from relit.matching.engine.quality import defect_of
from relit.matching.engine.references import (
    PROFILE_YAW,
    RENDERED_VIEWS,
    Embeddings,
    aligned_render,
    blurred,
    smears,
)
from relit.networks.embedding import Embedder
from relit.shape.face import Face

_STEPS_PER_MM = 32
_PARTS = ("photos", "renders", "blurred", "smeared")
_JPEG = (
    *(cv2.IMWRITE_JPEG_QUALITY, 95),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
)


@dataclass(frozen=True, eq=False)
class Person:
    """A face in its stored form, and its embeddings by each model's identity.

    `defect` says why the face is no safe record, and is empty if it is safe. It is None until the
    face has been judged. `size` says whether a scan measured the face. `sides` are the (P, 3)
    directions from which photos gave the texture, where known. Someone who was improved has their
    `first` enrolment too, which all that is added must match.
    """

    packed: Mapping[str, Array]
    embeddings: Mapping[str, Embeddings] = field(default_factory=dict)
    defect: str | None = None
    size: Size = "unknown"
    sides: Array = field(default_factory=lambda: np.empty((0, 3), np.float32))
    first: Person | None = None

    @classmethod
    def of(
        cls, face: Face, engine: Engine, photos: Sequence[Probe] = (), *, size: Size = "assumed"
    ) -> Person:
        """Describe a face, exactly as it will be after it has been stored and read back.

        The `photos` that gave its texture must have been judged already.
        """
        person = cls(
            _packed(face),
            defect="" if photos else None,
            size=size,
            sides=floats([each.to_camera for each in photos]).reshape(-1, 3),
        )
        return person.completed(engine.embedders, photos)

    def completed(self, embedders: Sequence[Embedder], photos: Sequence[Probe] = ()) -> Person:
        """Judged, and with these models' embeddings; this same person if nothing is lacking."""
        if self.textured and self.defect is None:
            return replace(self, defect=defect_of(self.face) or "").completed(embedders, photos)
        known = self.embeddings
        whole = {model for model, vectors in known.items() if len(vectors.smeared)}
        lacking = [each for each in embedders if each.identity not in whole]
        if not (lacking and self.textured):
            return self
        # Two people's profiles are too alike to an embedding, so they give only shape and skin.
        photos = [each for each in photos if not each.is_turned]
        renders = [aligned_render(self.face, *each) for each in RENDERED_VIEWS]
        soft = [*map(blurred, [each.aligned for each in photos] or renders[:1])]
        front = max(photos, key=lambda each: each.to_camera[2], default=None)
        smeared = smears(front.face_alone if front else renders[0])
        embeddings = dict(known)
        for embed in lacking:
            if (earlier := known.get(embed.identity)) is None:
                sharp = _stored([*(x.embedding(embed) for x in photos), *map(embed, renders)])
                softened = _stored([*map(embed.adapted, soft)])
                earlier = Embeddings(sharp[: len(photos)], sharp[len(photos) :], softened)
            vectors = _stored([*map(embed.adapted, smeared)])
            embeddings[embed.identity] = replace(earlier, smeared=vectors)
        return replace(self, embeddings=embeddings)

    def bare(self) -> Person:
        """The same person with no texture and no embedding."""
        return Person({name: self.packed[name] for name in ("shape", "visibility")}, size=self.size)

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
        arrays = {**self.packed, "size": np.array(self.size), "sides": self.sides}
        if self.first:
            arrays["first"] = np.frombuffer(self.first.to_bytes(), np.uint8)
        if self.defect is not None:
            arrays["defect"] = np.array(self.defect)
        for model, vectors in self.embeddings.items():
            arrays |= {f"{x} {model}": getattr(vectors, x).astype(np.float16) for x in _PARTS}
        np.savez_compressed(file := BytesIO(), allow_pickle=False, **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Person:
        with np.load(BytesIO(content), allow_pickle=False) as archive:
            arrays = dict(archive)
        if "model" in arrays:  # A record may hold one model's vectors, under bare names.
            model = arrays.pop("model").tobytes().hex()
            arrays |= {f"{part} {model}": arrays.pop(part) for part in _PARTS[:2]}
            arrays[f"photos {model}"] = _no_profiles(*(arrays[f"{x} {model}"] for x in _PARTS[:2]))
        models = [name.partition(" ")[2] for name in arrays if name.startswith("photos ")]
        embeddings = {
            model: Embeddings(*(floats(arrays.pop(f"{x} {model}", ())) for x in _PARTS))
            for model in models
        }
        defect = str(arrays.pop("defect")) if "defect" in arrays else None
        size = cast(Size, str(arrays.pop("size", "unknown")))
        first = cls.from_bytes(arrays.pop("first").tobytes()) if "first" in arrays else None
        sides = arrays.pop("sides", np.empty((0, 3), np.float32))
        return cls(arrays, embeddings, defect, size, sides, first)


def _stored(vectors: Sequence[Array]) -> Array:
    return floats(np.asarray(vectors, np.float16))


def _no_profiles(photos: Array, renders: Array) -> Array:
    """Of vectors whose poses are not known, those that are likest a render of no profile."""
    yaws = np.abs(RENDERED_VIEWS)[(floats(photos) @ floats(renders).T).argmax(1), 0]
    return photos[yaws < PROFILE_YAW]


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
