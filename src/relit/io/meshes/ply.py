"""Stanford PLY, as text or binary.

trimesh is not used here: it reads neither binary files that mix triangles with quads nor
MeshLab's several textures, and it accepts truncated text files.
"""

import re
import struct
from dataclasses import dataclass, replace

import numpy as np

from relit.arrays import Array
from relit.io import limits
from relit.io.meshes.links import Links
from relit.io.meshes.part import (
    Part,
    check_indices,
    check_size,
    flip_v,
    numbers,
    unit_colours,
)
from relit.io.meshes.polygons import triangulate

_TYPES = {
    "char": "b", "uchar": "B", "short": "h", "ushort": "H",
    "int": "i", "uint": "I", "float": "f", "double": "d",
    "int8": "b", "uint8": "B", "int16": "h", "uint16": "H",
    "int32": "i", "uint32": "I", "int64": "q", "uint64": "Q", "float32": "f", "float64": "d",
}  # fmt: skip
_COLOUR_NAMES = ("red green blue", "diffuse_red diffuse_green diffuse_blue", "r g b")
_CONSTANT_HARMONIC = 0.5 / np.sqrt(np.pi)
_FAINTEST_SPLAT_LOGIT = -2.0
_UV_NAMES = ("s t", "u v", "texture_u texture_v", "texture_s texture_t")


@dataclass(frozen=True)
class _Property:
    """A column. Types are `struct` codes, and only a list has a `size_type`."""

    name: str
    value_type: str
    size_type: str | None


def read_ply(content: bytes, links: Links) -> list[Part]:
    """Read polygons or bare points, with colours or with uv for each vertex or corner."""
    end = re.search(rb"\nend_header[ \t]*\r?\n", content)
    if end is None or not content.startswith(b"ply"):
        raise ValueError("it has no PLY header")
    header = content[: end.start()]
    elements = _read_elements(header.decode(errors="replace"), content, end.end(), links.name)
    vertex, face = elements["vertex"], elements.get("face", {})
    names = [links.text(name) for name in re.findall(rb"(?i)comment\s+TextureFile(.*)", header)]

    vertices = np.stack([vertex["x"], vertex["y"], vertex["z"]], axis=1)
    colours, uv = _columns(vertex, _COLOUR_NAMES), _columns(vertex, _UV_NAMES)
    part = Part(
        vertices,
        colours=None if colours is None else unit_colours(colours),
        uv=None if uv is None else flip_v(uv),
        texture=names[0] if names else None,
    )
    if not face:
        return [_as_splats(part, vertex)]

    key = "vertex_indices" if "vertex_indices" in face else "vertex_index"
    fans, polygon = triangulate(vertices, face[key], face[f"{key} sizes"].astype(np.int64))
    part = replace(part, triangles=face[key].astype(np.int64)[fans])
    check_indices(part.triangles, len(vertices))
    if colours is None and (face_colours := _columns(face, _COLOUR_NAMES)) is not None:
        colours = np.zeros((len(vertices), 3))
        colours[part.triangles] = unit_colours(face_colours)[polygon, None]
        part = replace(part, colours=colours)
    if not len(face.get("texcoord", ())):
        return [part]

    corner_uv = flip_v(face["texcoord"].reshape(len(face[key]), 2))
    material = np.zeros_like(polygon)
    if len(names) > 1:
        limits.check_count(len(names), limit=limits.MAX_TEXTURES, what="textures", name=links.name)
        material = np.maximum(face["texnumber"].astype(int), -1)[polygon]
    return [
        replace(
            part,
            triangles=part.triangles[material == number],
            texture=names[number] if names and number >= 0 else None,
        ).with_corner_uv(corner_uv, fans[material == number])
        for number in np.unique(material)
    ]


def _as_splats(part: Part, vertex: dict[str, Array]) -> Part:
    """Gaussian splats as their centres in their base colour, without the nearly transparent."""
    if (harmonics := _columns(vertex, ("f_dc_0 f_dc_1 f_dc_2",))) is None:
        return part
    part = replace(part, colours=0.5 + _CONSTANT_HARMONIC * harmonics)
    if "opacity" not in vertex:
        return part
    return part.select(vertex["opacity"] > _FAINTEST_SPLAT_LOGIT, part.triangles)


def _columns(element: dict[str, Array], choices: tuple[str, ...]) -> Array | None:
    for names in map(str.split, choices):
        if all(name in element for name in names):
            return np.stack([element[name] for name in names], axis=1)
    return None


def _read_elements(
    header: str, content: bytes, start: int, name: str
) -> dict[str, dict[str, Array]]:
    """The columns of each element. A list's values are joined, with "<name> sizes" beside them."""
    blocks = re.split(r"\nelement\s+(\S+)\s+(\d+)", header)
    counts = dict(zip(blocks[1::3], map(int, blocks[2::3]), strict=True))
    check_size(counts.get("vertex", 0), counts.get("face", 0), name=name)
    is_text = re.search(r"format\s+ascii", header) is not None
    order = ">" if "binary_big_endian" in header else "<"
    # Text becomes a binary body of doubles, so that one reader serves both.
    body = numbers(content[start:]).view(np.uint8).data if is_text else memoryview(content)[start:]

    def code(kind: str) -> str:
        return "=d" if is_text else order + _TYPES[kind]

    elements = {}
    for (element, count), block in zip(counts.items(), blocks[3::3], strict=True):
        lines = re.findall(r"\nproperty\s+(?:list\s+(\S+)\s+)?(\S+)\s+(\S+)", block)
        properties = [
            _Property(key, code(kind), code(size) if size else None) for size, kind, key in lines
        ]
        if count and properties:
            elements[element], length = _read_even_rows(
                body, count, properties
            ) or _read_uneven_rows(body, count, properties)
            body = body[length:]
        if "vertex" in elements and ("face" in elements or not counts.get("face")):
            return elements
    raise ValueError("it has no vertices")


def _read_even_rows(
    body: memoryview, count: int, properties: list[_Property]
) -> tuple[dict[str, Array], int] | None:
    """Read rows at once if their lists are all as long as the first row's."""
    first, _ = _read_uneven_rows(body, 1, properties)
    fields: list[tuple[str, str, tuple[int, ...]]] = []
    for column in properties:
        if column.size_type:
            fields.append((f"{column.name} sizes", column.size_type, ()))
        fields.append((column.name, column.value_type, first[column.name].shape))
    row = np.dtype(fields)
    has_lists = len(fields) > len(properties)
    if has_lists and count * row.itemsize > len(body):
        return None
    rows = np.frombuffer(body, row, count)
    if any((rows[key] != first[key]).any() for key in first if key.endswith(" sizes")):
        return None
    return {key: rows[key].ravel() for key in first}, rows.nbytes


def _read_uneven_rows(
    body: memoryview, count: int, properties: list[_Property]
) -> tuple[dict[str, Array], int]:
    values = {column.name: bytearray() for column in properties}
    sizes: dict[str, list[int]] = {column.name: [] for column in properties if column.size_type}
    position = 0
    for _ in range(count):
        for column in properties:
            size = 1
            if column.size_type:
                size = int(struct.unpack_from(column.size_type, body, position)[0])
                position += struct.calcsize(column.size_type)
                sizes[column.name].append(size)
            end = position + size * struct.calcsize(column.value_type)
            if not position <= end <= len(body):
                raise ValueError("it ends before its last element")
            values[column.name] += body[position:end]
            position = end
    columns = {key.name: np.frombuffer(values[key.name], key.value_type) for key in properties}
    return columns | {f"{key} sizes": np.array(lengths) for key, lengths in sizes.items()}, position
