"""Wavefront OBJ with its MTL materials.

trimesh is not used here: it passes over missing textures in silence, and splits a surface
wherever its normals differ.
"""

import re
from dataclasses import replace
from pathlib import PureWindowsPath

import numpy as np

from relit.arrays import Array
from relit.io import limits
from relit.io.meshes.links import Links
from relit.io.meshes.part import Part, check_size, flip_v, numbers, unit_colours
from relit.io.meshes.polygons import triangulate
from relit.io.meshes.text import in_batches, table_of, words_per_line

_MAP_OPTIONS = re.compile(rb"^(?:-(?:imfchan\s+\w|\w+(?:\s+(?:[-+.\d]+|on|off))+)\s+)*")


def read_obj(content: bytes, links: Links) -> list[Part]:
    """Read polygons or bare points, with vertex colours or any number of materials."""
    check_size(content.count(b"\nv "), content.count(b"\nf "), name=links.name)
    text = _tidy(content)
    positions = table_of(_statements(b"v", text), width=3, most=6)
    colours = unit_colours(positions[:, 3:6]) if positions.shape[1] == 6 else None
    points = Part(positions[:, :3], colours=colours)
    if b"\nf " not in text:
        return [points]

    sizes, corners = in_batches(_corners, _statements(b"f", text))
    if sizes[-1] < 3:
        raise ValueError("its last face is incomplete")
    if (corners < 0).any():
        corners = _resolve_relative(corners, sizes, text)
    fans, polygon = triangulate(points.vertices, corners[:, 0] - 1, sizes)
    check_size(len(positions), len(fans), name=links.name)
    triangles, uv_indices = corners[fans, 0] - 1, corners[fans, 1] - 1
    del corners, fans
    uv = flip_v(table_of(_statements(b"vt", text) if links.wants_textures else [], width=2, most=2))
    if not len(uv):  # Some exporters number texture coordinates that they never wrote.
        uv_indices[:] = -1
    textures, face_texture = _face_textures(text, links)

    parts = []
    groups = 2 * face_texture[polygon] + (uv_indices >= 0).all(axis=1)
    for group in np.unique(groups):
        chosen = groups == group
        part = replace(points, triangles=triangles[chosen], texture=textures[group // 2])
        parts.append(part.with_corner_uv(uv, uv_indices[chosen]) if group % 2 else part.compact())
    return parts


def _tidy(content: bytes) -> bytes:
    """Start every statement right after a line feed."""
    text = b"\n" + content.removeprefix(b"\xef\xbb\xbf")
    for old, new in (b"\r\n", b"\n"), (b"\r", b"\n"), (b"\\\n", b" "), (b"\t", b" "):
        if old[:1] in text:  # One byte is found ten times faster than two.
            text = text.replace(old, new)
    return re.sub(rb"\n +", b"\n", text)


def _statements(keyword: bytes, text: bytes) -> list[bytes]:
    return re.findall(rb"\n" + keyword + rb" ([^\n#]*)", text)


def _corners(text: bytes) -> tuple[Array, Array]:
    """Each polygon's size, and (N, 2) vertex and uv numbers of all corners; 0 is no uv."""
    text = text.replace(b"//", b"/0/")
    sizes = words_per_line(text)
    # Put each corner on a line of its own, so that its fields can be counted like words.
    text = text.translate(bytes.maketrans(b" /", b"\n "))
    values, fields = numbers(text, np.int64), words_per_line(text)
    fields = fields[fields > 0]
    first = np.cumsum(fields) - fields
    uv = np.where(fields > 1, values.take(first + 1, mode="clip"), 0)
    return sizes, np.stack([values[first], uv], axis=1)


def _resolve_relative(corners: Array, sizes: Array, text: bytes) -> Array:
    """Negative numbers count back from the last vertex or uv above their face."""
    kinds = np.array(re.findall(rb"\n(v|vt|f) ", text))
    above = np.stack([np.cumsum(kinds == b"v"), np.cumsum(kinds == b"vt")], axis=1)[kinds == b"f"]
    return np.where(corners < 0, corners + np.repeat(above, sizes, axis=0) + 1, corners)


def _face_textures(text: bytes, links: Links) -> tuple[list[str | None], Array]:
    """The distinct texture names, and the position among them of each face's."""
    materials: dict[bytes, str | None] = {}
    for line in (
        dict.fromkeys(re.findall(rb"\nmtllib ([^\n]*)", text)) if links.wants_textures else ()
    ):
        whole = links.text(line)
        for library in [whole] if links.find(whole) else whole.split():
            materials |= _read_library(library, links)
    named = set(materials.values()) - {None}
    default = named.pop() if len(named) == 1 else None

    pieces = re.split(rb"\nusemtl ([^\n]*)", text)
    used = [default, *(materials.get(name.strip(), default) for name in pieces[1::2])]
    position = {texture: index for index, texture in enumerate(dict.fromkeys(used))}
    limits.check_count(len(position), limit=limits.MAX_TEXTURES, what="textures", name=links.name)
    counts = [piece.count(b"\nf ") for piece in pieces[::2]]
    return list(position), np.repeat([position[texture] for texture in used], counts)


def _read_library(library: str, links: Links) -> dict[bytes, str | None]:
    """The texture of each material in an MTL file. A missing file has none."""
    pieces = re.split(rb"\nnewmtl ([^\n]*)", _tidy(links.read(library) or b""))
    materials: dict[bytes, str | None] = {}
    for name, body in zip(pieces[1::2], pieces[2::2], strict=True):
        line = re.search(rb"(?i)\nmap_Kd +(\S.*)", body) or re.search(
            rb"(?i)\nmap_Ka +(\S.*)", body
        )
        texture = links.text(_MAP_OPTIONS.sub(b"", line[1])) if line else None
        materials[name.strip()] = texture and (PureWindowsPath(library).parent / texture).as_posix()
    return materials
