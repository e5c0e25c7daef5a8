"""One part as the content of a GLB, OBJ or PLY file, with a note that says its unit."""

import re
from typing import Any

import numpy as np
from PIL import Image

from relit.io.colour import to_integers
from relit.io.meshes.part import Part, flip_v


def glb_content(part: Part, note: str) -> bytes:
    """The note goes into the asset's `extras`."""
    from trimesh.exchange.gltf import export_glb

    def annotate(document: dict[str, Any]) -> None:
        document["asset"] |= {"generator": "relit", "extras": {"note": note}}

    return export_glb(_to_trimesh(part), tree_postprocessor=annotate)


def obj_content(part: Part, note: str, material_file: str) -> bytes:
    from trimesh.exchange.obj import export_obj

    text = export_obj(_to_trimesh(part), include_normals=False, write_texture=False, header=None)
    if part.texture is not None:
        text = re.sub(r"(?m)^(mtllib|usemtl) .*\n", "", text)
        text = f"mtllib {material_file}\nusemtl skin\n{text}"
    return f"# {note}\n{text}".encode()


def material_content(texture_file: str) -> bytes:
    return f"newmtl skin\nKd 1 1 1\nKs 0 0 0\nmap_Kd {texture_file}\n".encode()


def ply_content(part: Part, note: str, texture_file: str) -> bytes:
    """Binary PLY. A texture also colours the vertices, for the many readers that load none."""
    header = ["ply", "format binary_little_endian 1.0", f"comment {note}"]
    columns = {"x y z": part.vertices.astype(np.result_type(part.vertices, np.float32))}
    if part.colours is not None:
        columns["red green blue"] = to_integers(part.colours)
    if part.uv is not None and isinstance(part.texture, np.ndarray):
        header.append(f"comment TextureFile {texture_file}")
        size = np.array(part.texture.shape[1::-1])
        x, y = np.clip(part.uv * size, 0, size - 1).astype(int).T
        columns |= {"red green blue": part.texture[y, x], "s t": flip_v(part.uv).astype("f")}
    header.append(f"element vertex {len(part.vertices)}")
    for names, values in columns.items():
        kind = {"B": "uchar", "f": "float", "d": "double"}[values.dtype.char]
        header += [f"property {kind} {name}" for name in names.split()]
    if count := len(part.triangles):
        header += [f"element face {count}", "property list uchar int vertex_indices"]
    vertices = _rows(*columns.values())
    faces = _rows(np.full((count, 1), 3, np.uint8), part.triangles.astype(np.int32))
    return "\n".join([*header, "end_header\n"]).encode() + vertices + faces


def _rows(*tables: Any) -> bytes:
    """(N, k) tables side by side, in little-endian bytes."""
    packed = [np.ascontiguousarray(each, each.dtype.newbyteorder("<")) for each in tables]
    return np.hstack([each.view(np.uint8) for each in packed]).tobytes()


def _to_trimesh(part: Part) -> Any:
    import trimesh

    colours = None if part.colours is None else to_integers(part.colours)
    if not len(part.triangles):
        return trimesh.PointCloud(part.vertices, colours)
    mesh = trimesh.Trimesh(part.vertices, part.triangles, vertex_colors=colours, process=False)
    if part.uv is not None and isinstance(part.texture, np.ndarray):
        skin = trimesh.visual.material.PBRMaterial(
            baseColorTexture=Image.fromarray(part.texture),
            metallicFactor=0.0,
            roughnessFactor=0.8,
            doubleSided=True,
        )
        mesh.visual = trimesh.visual.TextureVisuals(uv=flip_v(part.uv), material=skin)
    return mesh
