"""A scan as the probe, for the paper's comparison of 3D with 3D."""

from dataclasses import dataclass

from relit.io.files import PathLike
from relit.io.photo import Photo
from relit.io.scan import read_scan
from relit.matching.engine.engine import Engine
from relit.matching.engine.probe import Probe
from relit.shape.face import Face
from relit.shape.picture import frontal_portrait


@dataclass(frozen=True, eq=False)
class Scanned(Probe):
    """The `face` that fits a scan. Its photo is a drawing, which only pictures may use."""

    face: Face

    @classmethod
    def of(cls, path: PathLike, engine: Engine) -> Scanned:
        from relit.shape.scanfit import fit_scan  # It would slow every verification's start.

        face = fit_scan(read_scan(path, shape_only=True)).face
        picture, found = frontal_portrait(face)
        return cls(Photo(picture, name=str(path)), found, engine, face)
