"""3D scans in any common form, as one mesh with one texture."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from relit.arrays import Array
from relit.errors import InputError
from relit.io.files import PathLike, write_file
from relit.io.photo import PhotoLike, read_photo


@dataclass(frozen=True, eq=False)
class Scan:
    """A mesh or point cloud in its file's own units and orientation."""

    vertices: Array
    triangles: Array
    colours: Array | None = None
    uv: Array | None = None
    texture: Array | None = None
    name: str = "the scan"


def is_scan(path: PathLike) -> bool:
    """Tell by its suffix whether a file is a scan."""
    return Path(path).suffix.lower() in {".obj", ".ply", ".glb", ".gltf", ".stl", ".off"}


def read_scan(
    path: PathLike, *, texture: PhotoLike | None = None, shape_only: bool = False
) -> Scan:
    """Read a scan and its texture."""
    import trimesh

    return _convert(trimesh.load_mesh(path, process=False), str(path), texture, shape_only)


def read_scan_bytes(
    content: bytes, suffix: str, *, texture: bytes | None = None, shape_only: bool = False
) -> Scan:
    """Read an uploaded scan."""
    import trimesh

    mesh = trimesh.load_mesh(BytesIO(content), suffix.lstrip("."), resolver={}, process=False)
    return _convert(mesh, "the scan", texture, shape_only)


def _convert(mesh: Any, name: str, texture: PhotoLike | None, shape_only: bool) -> Scan:
    shape = np.asarray(mesh.vertices, np.float32), np.asarray(mesh.faces, np.int32)
    if shape_only or mesh.visual.kind is None:
        return Scan(*shape, name=name)
    if mesh.visual.kind != "texture":
        return Scan(*shape, np.float32(1 / 255) * mesh.visual.vertex_colors[:, :3], name=name)
    material = mesh.visual.material
    if texture is None:
        texture = getattr(material, "image", None) or getattr(material, "baseColorTexture", None)
    if texture is None:
        raise InputError(f"{name} lacks its texture. Give --texture FILE, or use --shape-only.")
    uv = np.asarray(mesh.visual.uv * (1, -1) + (0, 1), np.float32)
    return Scan(*shape, None, uv, read_photo(texture).pixels, name)


def encode_glb(scan: Scan) -> bytes:
    """Return a scan in millimetres as a GLB file in metres."""
    import trimesh

    mesh = trimesh.Trimesh(scan.vertices / 1000, scan.triangles, process=False)
    if scan.uv is not None and scan.texture is not None:
        mesh.visual = trimesh.visual.TextureVisuals(
            uv=scan.uv * (1, -1) + (0, 1), image=Image.fromarray(scan.texture)
        )
    return trimesh.exchange.gltf.export_glb(mesh.scene())


def write_scan(path: PathLike, scan: Scan) -> None:
    """Write a scan in millimetres."""
    write_file(path, encode_glb(scan))
