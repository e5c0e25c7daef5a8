"""What a caller shows in one try."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias, cast

from relit.arrays import Array
from relit.errors import InputError
from relit.io.depth import Camera
from relit.io.files import PathLike
from relit.io.photo import PhotoLike
from relit.matching.engine.engine import Engine
from relit.matching.engine.probe import Probe, acquire

Footage: TypeAlias = PhotoLike | Iterable[PhotoLike]


@dataclass(frozen=True)
class Attempt:
    """`face` picks among several, from 0 at the left. `live` asks for a turning head."""

    footage: Sequence[Footage]
    face: int | None = None
    landmarks: Array | PathLike | None = None
    camera: Camera | None = None
    live: bool = False

    def probe(self, engine: Engine) -> Probe:
        photo, *more = cast(Sequence[PhotoLike], self.footage)
        if more or self.live:
            raise InputError("An attempt is one photo.")
        return acquire(photo, engine, face=self.face, landmarks=self.landmarks, camera=self.camera)
