"""Formats with no textures: STL through trimesh, OFF, and points as text."""

import re
from io import BytesIO

import numpy as np

from relit.io.meshes.links import Links
from relit.io.meshes.part import Part, check_size, numbers, unit_colours
from relit.io.meshes.polygons import triangulate
from relit.io.meshes.text import numbers_by_line, table_of


def read_stl(content: bytes, links: Links) -> list[Part]:
    """Read text or binary STL, and join the corners that its triangles repeat."""
    from trimesh.exchange import stl

    count = int.from_bytes(content[80:84], "little")
    # In a text file, those bytes would count more triangles than any file holds.
    if 84 < (end := 84 + 50 * count) <= len(content):
        check_size(0, count, name=links.name)
        loaded = stl.load_stl_binary(BytesIO(content[:end]))
    elif b"endsolid" in content[-1000:].lower():
        loaded = stl.load_stl_ascii(BytesIO(content.decode("ascii", "ignore").encode()))
    else:
        raise ValueError("it ends before its last triangle")
    parts = []
    for solid in loaded.get("geometry", {"": loaded}).values():
        corners = np.asarray(solid["vertices"], np.float32) + np.float32(0)  # -0 becomes 0.
        vertices, triangles = np.unique(corners.view("V12"), return_inverse=True)
        parts.append(Part(vertices.view(np.float32).reshape(-1, 3), triangles.reshape(-1, 3)))
    return parts


def read_off(content: bytes, links: Links) -> list[Part]:
    """Read the shape in an OFF file."""
    header = re.search(rb"OFF\s*(\d+)\s+(\d+).*", text := re.sub(rb"#.*", b"", content))
    if header is None:
        raise ValueError("it has no OFF header")
    vertex_count, face_count = int(header[1]), int(header[2])
    check_size(vertex_count, face_count, name=links.name)
    lines = [line for line in text[header.end() :].splitlines() if line.strip()]
    if len(lines) < vertex_count + face_count:
        raise ValueError("it ends before its last face")
    vertices = table_of(lines[:vertex_count], width=3, most=3)
    if not face_count:
        return [Part(vertices)]
    # A face is its size, its corners, and perhaps a colour.
    counts, values = numbers_by_line(lines[vertex_count : vertex_count + face_count])
    starts = np.cumsum(counts) - counts
    sizes = values[starts].astype(np.int64)
    if ((sizes < 0) | (sizes >= counts)).any():
        raise ValueError("a face is incomplete")
    places = np.arange(sizes.sum()) + np.repeat(starts + 1 - (np.cumsum(sizes) - sizes), sizes)
    corners = values[places].astype(np.int64)
    return [Part(vertices, corners[triangulate(vertices, corners, sizes)[0]])]


def read_points(content: bytes, links: Links) -> list[Part]:
    """Read `x y z` a line, below any heading. Three columns of bytes after them are colours."""
    check_size(content.count(b"\n") - 1, 0, name=links.name)
    text = content.removeprefix(b"\xef\xbb\xbf")
    is_comma_decimal = re.search(rb"\d,\d+[; \t]+[-\d]", text[:10_000])
    text = text.replace(b",", b"." if is_comma_decimal else b" ").replace(b";", b" ")
    first = re.search(rb"(?m)^[ \t]*(?:[-+]?[.\d][-+.\deE]*+[ \t]*+){3,}\r?$", text)
    if first is None:
        raise ValueError("no line holds x, y and z")
    table = numbers(text[first.start() :]).reshape(-1, len(first[0].split()))
    # Colours end the line, or else follow the position, before a normal or an alpha.
    for colours in (table[:, -3:], table[:, 3:6]) if table.shape[1] >= 6 else ():
        are_bytes = 1 < colours.max() <= 255 and colours.min() >= 0 and not (colours % 1).any()
        if are_bytes and np.ptp(colours, axis=0).all():
            return [Part(table[:, :3], colours=unit_colours(colours))]
    return [Part(table[:, :3])]
