"""3D scans in any common form, as one mesh with one texture, and back to files."""

import gzip
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from relit.arrays import Array
from relit.errors import InputError, Option
from relit.io import files, limits
from relit.io.colour import to_integers
from relit.io.files import PathLike
from relit.io.meshes import gltf, grid, obj, plain, ply, vrml
from relit.io.meshes.links import Links
from relit.io.meshes.part import Part, check_indices, check_size, flip_v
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
_GLB = files.FileKind("a GLB file", b"glTF")
_OBJ = files.FileKind("an OBJ file", rb"(\s|#[^\n]*+)*+((mtllib|usemtl|o|g|v) )")
_MATERIAL = files.FileKind("a material file", rb"(\s|#[^\n]*+)*+newmtl ")


@dataclass(frozen=True, eq=False)
class Scan:
    """A mesh or point cloud. It has `colours`, or `uv` and `texture`, or is a bare shape.

    Attributes:
        vertices: Finite float32 (V, 3), in the file's own units and orientation.
        triangles: int32 (T, 3), in the file's own winding; empty for a point cloud.
        colours: float32 (V, 3) sRGB from 0 to 1.
        uv: float32 (V, 2) from 0 to 1, with the origin at the texture's top left corner.
        texture: uint8 (H, W, 3) sRGB.
        name: What to call the scan in a message.
    """

    vertices: Array
    triangles: Array
    colours: Array | None = None
    uv: Array | None = None
    texture: Array | None = None
    name: str = "the scan"


def is_scan(path: PathLike) -> bool:
    """Tell by its suffix whether a file is a scan."""
    return "." in (name := Path(path).name) and _format(name) in _READERS


def read_scan(
    path: PathLike, *, texture: PhotoLike | None = None, shape_only: bool = False
) -> Scan:
    """Read a scan with its colours or textures.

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
    return _to_trimesh(replace(scan, vertices=scan.vertices / 1000)).export(file_type="glb")


def write_scan(path: PathLike, scan: Scan) -> None:
    """Write a scan in millimetres as GLB (metres) or OBJ (millimetres).

    A textured `face.obj` comes with `face.obj.mtl` and `face.obj.png`, names that a photo or
    another scan in the folder will not have. Only their owner can read the files.
    """
    path = Path(path)
    if path.suffix.lower() == ".glb":
        files.write_file(path, encode_glb(scan), kind=_GLB, private=True)
    elif path.suffix.lower() == ".obj":
        _write_obj(path, scan)
    else:
        raise InputError(f"Cannot write {path}: end its name in .glb or .obj.")


def _format(name: str) -> str:
    return "." + name.lower().removesuffix(".gz").rpartition(".")[2]


def _read(
    content: bytes, suffix: str, links: Links, texture: PhotoLike | None, shape_only: bool
) -> Scan:
    name, reader = links.name, _READERS.get(_format(suffix))
    if reader is None:
        raise InputError(f"{name} is not in a format that relit reads: {', '.join(_READERS)}.")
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
        return _join(*dress(parts, links, given), name)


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
        vertices=part.vertices.astype(np.float32),
        colours=None if part.colours is None else np.nan_to_num(part.colours, posinf=1, neginf=0),
        uv=None if part.uv is None else np.nan_to_num(part.uv, posinf=0, neginf=0),
    )
    kept: Any = np.isfinite(part.vertices).all(axis=1)
    triangles = part.triangles if kept.all() else part.triangles[kept[part.triangles].all(axis=1)]
    return part.select(kept, (np.cumsum(kept, dtype=np.int32) - 1)[triangles])


def _join(parts: list[Part], texture: Array | None, name: str) -> Scan:
    def joined(arrays: list[Any]) -> Any:
        return (
            None if arrays[0] is None else np.ascontiguousarray(np.concatenate(arrays), np.float32)
        )

    starts = np.cumsum([0] + [len(part.vertices) for part in parts])
    check_size(starts[-1], sum(len(part.triangles) for part in parts), name=name)
    triangles = [part.triangles + start for part, start in zip(parts, starts[:-1], strict=True)]
    return Scan(
        vertices=joined([part.vertices for part in parts]),
        triangles=np.ascontiguousarray(np.concatenate(triangles), np.int32),
        colours=joined([part.colours for part in parts]),
        uv=joined([part.uv for part in parts]),
        texture=None if texture is None else np.ascontiguousarray(texture),
        name=name,
    )


def _to_trimesh(scan: Scan) -> Any:
    import trimesh

    colours = None if scan.colours is None else to_integers(scan.colours)
    if not len(scan.triangles):
        return trimesh.PointCloud(scan.vertices, colours)
    mesh = trimesh.Trimesh(scan.vertices, scan.triangles, vertex_colors=colours, process=False)
    if scan.uv is not None and scan.texture is not None:
        skin = trimesh.visual.material.PBRMaterial(
            baseColorTexture=Image.fromarray(scan.texture),
            metallicFactor=0.0,
            roughnessFactor=0.8,
            doubleSided=True,
        )
        mesh.visual = trimesh.visual.TextureVisuals(uv=flip_v(scan.uv), material=skin)
    return mesh


def _write_obj(path: Path, scan: Scan) -> None:
    from trimesh.exchange.obj import export_obj

    _OBJ.check_replaces(path)
    text = export_obj(_to_trimesh(scan), include_normals=False, write_texture=False, header=None)
    if scan.texture is not None:
        text = re.sub(r"(?m)^(mtllib|usemtl) .*\n", "", text)
        text = f"mtllib {path.name}.mtl\nusemtl skin\n{text}"
        material = f"newmtl skin\nKd 1 1 1\nKs 0 0 0\nmap_Kd {path.name}.png\n"
        _MATERIAL.check_replaces(f"{path}.mtl")
        write_photo(f"{path}.png", scan.texture, private=True)
        files.write_file(f"{path}.mtl", material.encode(), private=True)
    files.write_file(path, text.encode(), private=True)
