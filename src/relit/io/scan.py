"""3D scans in any common form, as one mesh with one texture, and back to files."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

import numpy as np

from relit.arrays import Array
from relit.errors import InputError, Option
from relit.io import files, limits
from relit.io.files import PathLike
from relit.io.meshes import gltf, grid, obj, plain, ply, vrml, writers
from relit.io.meshes.bundle import scan_in_zip
from relit.io.meshes.links import Links, content_of, folder_of
from relit.io.meshes.part import Part, check_indices, check_size
from relit.io.meshes.textures import dress, undress
from relit.io.photo import PhotoLike, read_texture, write_photo

_READERS: dict[str, Callable[[bytes, Links], list[Part]]] = {
    ".glb": gltf.read_gltf,
    ".gltf": gltf.read_gltf,
    ".obj": obj.read_obj,
    ".ply": ply.read_ply,
    ".stl": plain.read_stl,
    ".off": plain.read_off,
    ".xyz": plain.read_points,
    ".asc": plain.read_points,
    ".wrl": vrml.read_vrml,
    ".wrz": vrml.read_vrml,
    ".vrml": vrml.read_vrml,
    ".abs": grid.read_abs,
    ".bnt": grid.read_bnt,
}
_UNREAD = (
    ".usdz", ".usd", ".usda", ".usdc", ".fbx", ".dae", ".blend", ".3ds", ".3mf", ".x3d", ".abc",
    ".pcd", ".e57", ".las", ".laz", ".splat", ".spz",
)  # fmt: skip
"""3D formats that are known as such, so that a message can say what to export instead."""
_FORMATS = (*_READERS, *_UNREAD)
# Points further from the origin than this many times their own extent need double precision.
_FARTHEST_IN_SINGLE = 100
_GLB = files.FileKind("a GLB file", b"glTF")
_OBJ = files.FileKind("an OBJ file", rb"(\s|#[^\n]*+)*+((mtllib|usemtl|o|g|v) )")
_MATERIAL = files.FileKind("a material file", rb"(\s|#[^\n]*+)*+newmtl ")
_PLY = files.FileKind("a PLY file", rb"ply\s")
_LONGEST_HEADER = 4096
EXPORT_UNITS = {".glb": "metres", ".obj": "millimetres", ".ply": "millimetres"}

type Size = Literal["measured", "assumed", "unknown"]
"""Whether a face's size came from a scanner, is that of an average face, or was not recorded."""


@dataclass(frozen=True, eq=False)
class Scan:
    """A mesh or point cloud. It has `colours`, or `uv` and `texture`, or is a bare shape.

    Attributes:
        vertices: Finite (V, 3), in the file's own units and orientation: float32, or float64 if
            they lie far from the origin, as map coordinates do.
        triangles: int32 (T, 3), in the file's own winding; empty for a point cloud.
        colours: float32 (V, 3) sRGB from 0 to 1.
        uv: float32 (V, 2) from 0 to 1, with the origin at the texture's top left corner.
        texture: uint8 (H, W, 3) sRGB.
        name: What to call the scan in a message.
        size: What an export says of its size.
    """

    vertices: Array
    triangles: Array
    colours: Array | None = None
    uv: Array | None = None
    texture: Array | None = None
    name: str = "the scan"
    size: Size = "unknown"


def check_scan(scan: object) -> None:
    """Refuse anything but a `Scan` whose arrays fit together."""
    if not isinstance(scan, Scan):
        raise InputError(f"Give a Scan, as `read_scan` returns it, not {type(scan).__name__}.")

    def require(field: str, kinds: str, *shape: int | str) -> None:
        values = getattr(scan, field)
        if not (
            isinstance(values, np.ndarray)
            and values.dtype.kind in kinds
            and values.ndim == len(shape)
            and all(isinstance(n, str) or n == m for n, m in zip(shape, values.shape, strict=True))
            and np.isfinite(values).all()
        ):
            kind = "finite floats" if kinds == "f" else "integers"
            wanted = ", ".join(map(str, shape))
            raise InputError(f"The {field} of {scan.name} must be a ({wanted}) array of {kind}.")

    require("vertices", "f", "V", 3)
    require("triangles", "iu", "T", 3)
    count = len(scan.vertices)
    if scan.colours is not None:
        require("colours", "f", count, 3)
    if scan.texture is not None:
        require("texture", "uf", "H", "W", 3)
        require("uv", "f", count, 2)
    if scan.triangles.size and not 0 <= scan.triangles.min() <= scan.triangles.max() < count:
        raise InputError(f"The triangles of {scan.name} must count its vertices from 0.")


def is_scan(path: PathLike) -> bool:
    """Tell by its suffix whether a file is a scan."""
    return "." in (name := Path(path).name) and _format(name) in (*_FORMATS, ".zip")


def read_scan(
    path: PathLike, *, texture: PhotoLike | None = None, shape_only: bool = False
) -> Scan:
    """Read a scan with its colours or textures, or a zip file of them.

    `texture` replaces the file's own, and `shape_only` leaves all appearance out. A file that
    expects a texture and lacks it is refused.
    """
    content = files.read_file(path, limit=limits.MAX_SCAN_BYTES)
    return _read(content, Path(path).name, Links(str(path), Path(path).parent), texture, shape_only)


def read_scan_bytes(
    content: bytes, suffix: str, *, texture: bytes | None = None, shape_only: bool = False
) -> Scan:
    """Read an uploaded scan of the format that `suffix` names. No file or URL is opened."""
    files.check_size(len(content), limit=limits.MAX_SCAN_BYTES, name="the scan")
    return _read(content, suffix, Links("the scan", None), texture, shape_only)


def encode_glb(scan: Scan) -> bytes:
    """Return a scan in millimetres as a GLB file, in metres."""
    part = Part(scan.vertices / 1000, scan.triangles, scan.colours, scan.uv, scan.texture)
    return writers.glb_content(part, export_note(".glb", scan.size))


def write_scan(path: PathLike, scan: Scan) -> None:
    """Write a scan in millimetres as GLB (metres), OBJ or PLY (millimetres), with `export_note`.

    A textured `face.obj` comes with `face.obj.mtl` and `face.obj.png`, and `face.ply` with
    `face.ply.png`: names that a photo or another scan in the folder will not have. Only their
    owner can read the files.
    """
    path, suffix = Path(path), Path(path).suffix.lower()
    if suffix not in EXPORT_UNITS:
        raise InputError(f"Cannot write {path}: end its name in one of {', '.join(EXPORT_UNITS)}.")
    if suffix == ".glb":
        files.write_file(path, encode_glb(scan), kind=_GLB, private=True)
        return
    part = Part(scan.vertices, scan.triangles, scan.colours, scan.uv, scan.texture)
    note, texture_file = export_note(path, scan.size), f"{path.name}.png"
    if suffix == ".ply":
        _PLY.check_replaces(path)
        contents = {path: writers.ply_content(part, note, texture_file)}
    else:
        _OBJ.check_replaces(path)
        contents = {path: writers.obj_content(part, note, f"{path.name}.mtl")}
        if scan.texture is not None:
            _MATERIAL.check_replaces(material := Path(f"{path}.mtl"))
            contents = {material: writers.material_content(texture_file)} | contents
    if scan.texture is not None:
        write_photo(path.with_name(texture_file), scan.texture, private=True)
    for target, content in contents.items():
        files.write_file(target, content, private=True)


def export_note(path: PathLike, size: Size) -> str:
    """What a file of this suffix says of itself, such as "unit: metres; size: assumed"."""
    return f"unit: {EXPORT_UNITS[_format(str(path))]}; size: {size}"


def _format(name: str) -> str:
    return "." + name.lower().removesuffix(".gz").rpartition(".")[2]


def _read(
    content: bytes, suffix: str, links: Links, texture: PhotoLike | None, shape_only: bool
) -> Scan:
    name, suffix = links.name, _format(suffix)
    if suffix == ".zip":
        with files.refusing_damage(name):
            member = scan_in_zip(content, name, _FORMATS, _format)
            content = content_of(member)
        inside = Links(f"{member.name} in {name}", folder_of(member))
        return _read(content, member.name, inside, texture, shape_only)
    if (reader := _READERS.get(suffix)) is None:
        raise InputError(
            f"{name} is not in a format that relit reads. Export it as GLB, OBJ or PLY."
        )
    if shape_only and texture is not None:
        raise InputError(
            "Give either ", Option("texture"), " or ", Option("shape_only"), ", not both."
        )
    given = None if texture is None else read_texture(texture)
    with files.refusing_damage(name), np.errstate(all="ignore"):
        if content.startswith(b"\x1f\x8b\x08"):
            content = _gunzip(content)
        parts = reader(content, replace(links, wants_textures=not shape_only))
        parts = [_finite(part) for part in (undress(parts) if shape_only else parts)]
        is_mesh = any(len(part.triangles) for part in parts)
        parts = [part for part in parts if len(part.triangles if is_mesh else part.vertices)]
        if not parts:
            raise InputError(f"{name} holds no points. Export it again.")
        scan = _join(*dress(parts, links, given), name)
    # An export of relit's own is in a true unit whether or not anyone measured the face.
    is_assumed = b"metres; size: assumed" in content[:_LONGEST_HEADER]
    return replace(scan, size="assumed") if is_assumed else scan


def _gunzip(content: bytes) -> bytes:
    """Unpack no more than the size that the file's last four bytes state."""
    size = int.from_bytes(content[-4:], "little")
    if size > limits.MAX_SCAN_BYTES:
        raise ValueError(f"it is cut short, or unpacks to over {limits.MAX_SCAN_BYTES // 10**6} MB")
    unpacked = gzip.GzipFile(fileobj=BytesIO(content)).read(size + 1)
    if len(unpacked) != size:
        raise ValueError("it unpacks to another size than it states")
    return unpacked


def _finite(part: Part) -> Part:
    """Drop the points that a scanner marks as unmeasured, and their triangles."""
    check_indices(part.triangles, len(part.vertices))
    part = replace(
        part,
        colours=None if part.colours is None else _with_gaps_filled(part.colours),
        uv=None if part.uv is None else np.nan_to_num(part.uv, posinf=0, neginf=0),
    )
    finite = np.isfinite(part.vertices.astype(np.float32, copy=False))
    if finite.all():
        return part
    kept: Any = finite.all(axis=1)
    triangles = part.triangles[kept[part.triangles].all(axis=1)]
    return part.select(kept, (np.cumsum(kept, dtype=np.int32) - 1)[triangles])


def _with_gaps_filled(colours: Array) -> Array:
    """A vertex with no colour takes the scan's usual one, which shows least."""
    if np.isfinite(colours).all():
        return colours
    known: Any = np.isfinite(colours).all(axis=1)
    return np.where(known[:, None], colours, np.median(colours[known], 0) if known.any() else 0)


def _precise_enough(vertices: Array) -> Array:
    some = vertices[:: len(vertices) // 5000 + 1]
    middle = np.median(some, axis=0)
    extent = np.median(np.abs(some - middle).max(axis=1))
    is_far = np.abs(middle).max() > _FARTHEST_IN_SINGLE * extent
    return np.ascontiguousarray(vertices, np.float64 if is_far else np.float32)


def _join(parts: list[Part], texture: Array | None, name: str) -> Scan:
    def joined(arrays: list[Any]) -> Any:
        return (
            None if arrays[0] is None else np.ascontiguousarray(np.concatenate(arrays), np.float32)
        )

    starts = np.cumsum([0] + [len(part.vertices) for part in parts])
    check_size(starts[-1], sum(len(part.triangles) for part in parts), name=name)
    triangles = [part.triangles + start for part, start in zip(parts, starts[:-1], strict=True)]
    return Scan(
        vertices=_precise_enough(np.concatenate([part.vertices for part in parts])),
        triangles=np.ascontiguousarray(np.concatenate(triangles), np.int32),
        colours=joined([part.colours for part in parts]),
        uv=joined([part.uv for part in parts]),
        texture=None if texture is None else np.ascontiguousarray(texture),
        name=name,
    )
