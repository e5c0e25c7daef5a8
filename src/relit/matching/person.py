"""What is kept of an enrolled person, and its form in bytes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from io import BytesIO

import cv2
import numpy as np

from relit.arrays import Array, floats, unit
from relit.io.colour import to_integers, to_unit_range
from relit.matching import signatures
from relit.matching.probe import Probe
from relit.networks import embedding
from relit.networks.crop import brighten
from relit.shape.face import Face
from relit.shape.landmarks import View, fit_identity
from relit.shape.photofit import lift_view
from relit.shape.picture import render
from relit.shape.pose import Pose
from relit.shape.template import face_mask

_STEPS_PER_MM = 32
_JPEG = (
    *(cv2.IMWRITE_JPEG_QUALITY, 95),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
)
_RENDERED_VIEWS = ((0, 0), (35, 0), (-35, 0), (75, 0), (-75, 0), (0, 30), (0, -30))
_RENDERED_FROM = np.array([Pose.looking(1, yaw=y, pitch=p).to_camera for y, p in _RENDERED_VIEWS])


@dataclass(frozen=True, eq=False)
class Embeddings:
    """Unit vectors by the model whose SHA-256 is `model`: (P, D) of the enrolment's `photos`, and
    (V, D) of `renders` of the face from fixed directions."""

    model: str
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
    face: Face
    embeddings: Embeddings | None = None

    @classmethod
    def of(cls, face: Face, photos: Sequence[Probe] = ()) -> "Person":
        """Describe a face, exactly as it will be after it has been stored and read back."""
        person = cls.from_bytes(cls(face).to_bytes())
        if person.embeddings is None:
            return person
        vectors = np.reshape(
            [p.embedding for p in photos], (-1, person.embeddings.renders.shape[1])
        )
        embeddings = replace(person.embeddings, photos=floats(np.asarray(vectors, np.float16)))
        return cls(person.face, embeddings)

    @property
    def signature(self) -> Array:
        """A short unit vector for shortlists; `probe_signature` gives a photo's."""
        face, size = self.face, signatures.TEXELS
        if face.texture is None:
            return signatures.of_shape(face.landmarks("dense"))
        if self.embeddings is None:
            return signatures.of_texture(face.colours(size), face.weights(size))
        photos, renders = self.embeddings.photos, self.embeddings.renders
        return unit(unit(photos.sum(0)) + unit(renders.sum(0)))

    def to_bytes(self) -> bytes:
        """A NumPy archive with no pickle in it."""
        face = self.face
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
        if self.embeddings:
            arrays["model"] = np.frombuffer(bytes.fromhex(self.embeddings.model), np.uint8)
            arrays["photos"] = self.embeddings.photos.astype(np.float16)
            arrays["renders"] = self.embeddings.renders.astype(np.float16)
        np.savez_compressed(file := BytesIO(), allow_pickle=False, **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Person":
        """Read a person. Embeddings that the model in use did not make are made from the face."""
        with np.load(BytesIO(content), allow_pickle=False) as archive:
            arrays = dict(archive)
        steps = arrays["shape"].transpose(1, 2, 0).cumsum(0, np.int16).cumsum(1, np.int16)
        texture = None
        if "texture" in arrays:
            texture = to_unit_range(
                np.asarray(cv2.imdecode(arrays["texture"], cv2.IMREAD_COLOR_RGB))
            )
        shape = np.ascontiguousarray(steps / np.float32(_STEPS_PER_MM))
        face = Face(shape, texture, to_unit_range(arrays["visibility"]))
        embed = embedding.embedder()
        if embed is None or texture is None:
            return cls(face)
        if "model" in arrays and arrays["model"].tobytes().hex() == embed.identity:
            photos, renders = floats(arrays["photos"]), floats(arrays["renders"])
        else:
            vectors = [embed(brighten(aligned_render(face, *each))) for each in _RENDERED_VIEWS]
            renders = floats(np.asarray(vectors, np.float16))
            photos = renders[:0]
        return cls(face, Embeddings(embed.identity, photos, renders))


def aligned_render(face: Face, yaw: float = 0, pitch: float = 0) -> Array:
    """The face from a direction, in the (112, 112, 3) crop that 2D recognisers take."""
    pose = Pose.looking(embedding.SIZE, yaw=yaw, pitch=pitch)
    window = embedding.aligned_window(pose.project(face.landmarks("multipie")), pose.to_camera[0])
    view = View(pose.transformed(window.to_crop(embedding.SIZE)))
    return render(face, view, (embedding.SIZE, embedding.SIZE))


def signature_kind(person: Person) -> str:
    """Signatures are comparable within a kind: "shape", "texture", or an embedding's hash."""
    if person.embeddings:
        return person.embeddings.model
    return "shape" if person.face.texture is None else "texture"


def probe_signature(probe: Probe, kind: str) -> Array:
    """What a `Person.signature` of that kind is compared with, by a dot product."""
    if kind == "shape":
        return signatures.of_identity(fit_identity([probe.found.landmarks], steps=2)[0])
    if kind == "texture":
        surface, size = Face.average().surface, signatures.TEXELS
        lifted = lift_view(probe.photo.pixels, surface, probe.found.view, size)
        return signatures.of_texture(lifted.texture, lifted.facing * face_mask(size))
    # The restorer helps a small face, unless the photo's edge cuts through it.
    if probe.finest is probe.small and probe.small.usable.mean() > 0.7:
        return unit(probe.embedding + probe.restored_embedding)
    return probe.embedding
