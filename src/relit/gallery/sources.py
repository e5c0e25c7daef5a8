"""What a person is enrolled from, and which way of enrolling that calls for."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from relit.arrays import Array
from relit.errors import InputError, Option
from relit.gallery import enrolment
from relit.io.depth import Camera, read_depth
from relit.io.files import PathLike, Upload
from relit.io.photo import PhotoLike
from relit.io.scan import Scan, is_scan, read_scan, read_scan_bytes
from relit.matching.attempts.footage import Footage, held, is_clip, named
from relit.matching.attempts.views import photos_from
from relit.matching.engine.engine import Engine
from relit.matching.engine.person import Person

_log = logging.getLogger("relit")


type Source = Footage | Scan
type CameraLike = Camera | str | Sequence[float]


def as_camera(camera: CameraLike | None) -> Camera | None:
    if camera is None or isinstance(camera, Camera):
        return camera
    return Camera.parse(camera if isinstance(camera, str) else ",".join(map(str, camera)))


@dataclass(frozen=True)
class Sources:
    """A scan or depth image, photos and clips, or both. A depth image's own photo comes first."""

    files: Sequence[Source]
    texture: PhotoLike | None = None
    depth: PathLike | bytes | Upload | Array | None = None
    camera: Camera | None = None
    shape_only: bool = False
    face: int | None = None

    @property
    def has_shape(self) -> bool:
        return self.depth is not None or any(map(_is_scan, self.files))

    def photos(self) -> tuple[list[PhotoLike], int | None]:
        """The photos, with each clip's best views in its place, and the face to pick in them."""
        files = [held(cast(Footage, file)) for file in self.files if not _is_scan(file)]
        clips = [is_clip(file) for file in files]
        # A clip's views show one face, so beside them the other photos must too.
        is_picked = any(clips) and self.face is not None
        photos: list[PhotoLike] = []
        for number, (file, clip) in enumerate(zip(files, clips, strict=True), 1):
            if clip or is_picked:
                photos += photos_from(file, self.face)
            else:
                photo = cast(PhotoLike, file)
                photos.append(named(photo, f"photo {number}") if files[1:] else photo)
        return photos, None if is_picked else self.face

    def person(self, engine: Engine) -> Person:
        scans = [file for file in self.files if _is_scan(file)]
        if len(scans) + (self.depth is not None) > 1:
            raise InputError("Enrol from one scan or one depth image; photos may come with it.")
        if self.texture is not None and not scans:
            raise InputError(
                Option("texture"), " belongs to a scan. Give photos as files of their own."
            )
        if self.face is not None and self.has_shape:
            raise InputError(Option("face"), " picks a face only when enrolling from photos alone.")
        if self.camera and self.depth is None:
            _log.warning("The camera is used only with a depth image, so it is left out")
        photos, face = self.photos()
        if scans:
            person = enrolment.person_from_scan(self._scan(scans[0], bool(photos)), engine, photos)
        elif self.depth is not None:
            person = self._from_depth(self.depth, engine, photos)
        elif photos:
            person = enrolment.person_from_photos(photos, engine, face=face)
        else:
            raise InputError("Give a scan, a depth image or photos to enrol from.")
        return person.bare() if self.shape_only else person

    def _scan(self, file: Source, has_photos: bool) -> Scan:
        """Photos replace the scan's own texture, but that still tells whose scan it is."""
        try:
            return self._read(file, bare=self.shape_only)
        except InputError:
            if self.shape_only or not has_photos or self.texture is not None:
                raise
            return self._read(file, bare=True)

    def _read(self, file: Source, *, bare: bool) -> Scan:
        if isinstance(file, Upload):
            texture = self.texture.content if isinstance(self.texture, Upload) else self.texture
            if not isinstance(texture, bytes | None):
                raise InputError("The texture of an uploaded scan must be bytes.")
            return read_scan_bytes(file.content, file.name, texture=texture, shape_only=bare)
        if isinstance(file, str | os.PathLike):
            return read_scan(file, texture=self.texture, shape_only=bare)
        if not isinstance(file, Scan) or self.texture is not None:
            raise InputError("A Scan carries its own texture; give it to `read_scan`.")
        return file

    def _from_depth(
        self, file: PathLike | bytes | Upload | Array, engine: Engine, photos: list[PhotoLike]
    ) -> Person:
        name = str(file) if isinstance(file, str | os.PathLike) else "the depth image"
        if isinstance(file, Upload):
            name, file = file.name or name, file.content
        return enrolment.person_from_depth(
            read_depth(file), self.camera, engine, *photos, name=name
        )


def _is_scan(file: Source) -> bool:
    name = file.name if isinstance(file, Upload) else file
    return is_scan(name) if isinstance(name, str | os.PathLike) else isinstance(file, Scan)
