"""Wavefront OBJ with its MTL materials.

trimesh is not used here: it passes over missing textures in silence, and splits a surface
wherever its normals differ.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import PureWindowsPath

import numpy as np

from relit.arrays import Array
from relit.io import limits
from relit.io.meshes.links import Links
from relit.io.meshes.part import Part, check_size, flip_v, numbers, triangulate, unit_colours

_BATCH_LINES = 20_000
_MAP_OPTIONS = re.compile(rb"^(?:-(?:imfchan\s+\w|\w+(?:\s+(?:[-+.\d]+|on|off))+)\s+)*")


def read_obj(content: bytes, links: Links) -> list[Part]:
    """Read polygons or bare points, with vertex colours or any number of materials."""
    check_size(content.count(b"\nv "), content.count(b"\nf "), name=links.name)
    text = _tidy(content)
    positions = _table(_statements(b"v", text), width=3)
    colours = unit_colours(positions[:, 3:6]) if positions.shape[1] >= 6 else None
    points = Part(positions[:, :3], colours=colours)
    if b"\nf " not in text:
        return [points]

    sizes, corners = _in_batches(_corners, _statements(b"f", text))
    if sizes[-1] < 3:
        raise ValueError("its last face is incomplete")
    if (corners < 0).any():
        corners = _resolve_relative(corners, sizes, text)
    fans, polygon = triangulate(sizes)
    check_size(len(positions), len(fans), name=links.name)
    triangles, uv_indices = corners[fans, 0] - 1, corners[fans, 1] - 1
    del corners, fans
    uv = flip_v(_table(_statements(b"vt", text), width=2))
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
    text = b"\n" + content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    text = text.replace(b"\r", b"\n").replace(b"\\\n", b" ").replace(b"\t", b" ")
    return re.sub(rb"\n +", b"\n", text)


def _statements(keyword: bytes, text: bytes) -> list[bytes]:
    return re.findall(rb"\n" + keyword + rb" ([^\n#]*)", text)


def _in_batches(parse: Callable[[bytes], tuple[Array, Array]], lines: list[bytes]) -> list[Array]:
    """Parse lines a batch at a time, which keeps the working arrays small."""
    starts = range(0, len(lines), _BATCH_LINES)
    batches = [parse(b"\n".join(lines[start : start + _BATCH_LINES])) for start in starts]
    return [np.concatenate(arrays) for arrays in zip(*batches, strict=True)]


def _table(lines: list[bytes], *, width: int) -> Array:
    """The columns that all lines have, which must be at least `width`."""
    if not lines:
        return np.empty((0, width))
    sizes, values = _in_batches(_coordinates, lines)
    if sizes.min() < width:
        raise ValueError(f"a line has fewer than {width} coordinates")
    return values[(np.cumsum(sizes) - sizes)[:, None] + np.arange(sizes.min())]


def _coordinates(text: bytes) -> tuple[Array, Array]:
    """How many numbers each line has, and all of them."""
    return _words_per_line(text), numbers(text.replace(b",", b"."), np.float32)


def _words_per_line(text: bytes) -> Array:
    characters = np.frombuffer(b"\n" + text + b"\n", np.uint8)
    is_space = characters <= ord(" ")
    words = np.flatnonzero(is_space[:-1] & ~is_space[1:])
    return np.diff(np.searchsorted(words, np.flatnonzero(characters == ord("\n"))))


def _corners(text: bytes) -> tuple[Array, Array]:
    """Each polygon's size, and (N, 2) vertex and uv numbers of all corners; 0 is no uv."""
    text = text.replace(b"//", b"/0/")
    sizes = _words_per_line(text)
    # Put each corner on a line of its own, so that its fields can be counted like words.
    text = text.translate(bytes.maketrans(b" /", b"\n "))
    values, fields = numbers(text, np.int64), _words_per_line(text)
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
