"""Formats with no textures: STL and OFF through trimesh, and points as text."""

import re
from io import BytesIO

import numpy as np

from relit.io.meshes.links import Links
from relit.io.meshes.part import Part, check_size, numbers, unit_colours


def read_stl(content: bytes, links: Links) -> list[Part]:
    """Read text or binary STL, and join the corners that its triangles repeat."""
    from trimesh.exchange import stl

    count = int.from_bytes(content[80:84], "little")
    if len(content) == 84 + 50 * count:
        check_size(0, count, name=links.name)
        loaded = stl.load_stl_binary(BytesIO(content))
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
    from trimesh.exchange import off

    if counts := re.search(rb"OFF\s+(\d+)\s+(\d+)", content[:1000]):
        check_size(int(counts[1]), int(counts[2]), name=links.name)
    loaded = off.load_off(BytesIO(content.decode("ascii", "ignore").encode()))
    if counts and len(loaded["faces"]) < int(counts[2]):
        raise ValueError("it ends before its last face")
    return [Part(loaded["vertices"], np.asarray(loaded["faces"], np.int64).reshape(-1, 3))]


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
