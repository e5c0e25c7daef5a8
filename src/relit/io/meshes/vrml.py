"""VRML 1 and 2 (VRML97), as scanners write them: face sets, point sets and their textures."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from relit.arrays import Array
from relit.io import limits
from relit.io.meshes.links import Links
from relit.io.meshes.part import Part, check_indices, check_size, flip_v, numbers
from relit.io.meshes.polygons import triangulate
from relit.io.meshes.transforms import placement

_STRING = rb'"(?:[^"\\]|\\.)*+"'
_NUMBER = rb"(?:0[xX][\dA-Fa-f]++|[-+.\d][-+.\deE]*+)(?![^\s,{}\[\]])[\s,]*+"
# A whole run of numbers is one token, so that NumPy parses the bulk of the file.
_TOKEN = re.compile(rb'%s|[{}\[\]]|(?:%s)++|[^\s,{}\[\]"]+' % (_STRING, _NUMBER))
_COMMENT = re.compile(rb"(" + _STRING + rb")|#[^\r\n]*")


@dataclass(eq=False)
class _Node:
    """A node. `children` are those that no field holds, as in VRML 1 and at the top of a file."""

    kind: str
    fields: dict[str, list[Any]] = field(default_factory=dict)
    children: list[_Node] = field(default_factory=list)

    def node(self, name: str) -> _Node:
        return (self.fields.get(name) or [_Node("")])[0]

    def text(self, name: str) -> bytes:
        return b" ".join(self.fields.get(name, [])).replace(b",", b" ")

    def numbers(self, name: str, *default: float) -> Array:
        return numbers(self.text(name)) if self.fields.get(name) else np.array(default, float)


def read_vrml(content: bytes, links: Links) -> list[Part]:
    """Read every face set and point set, placed by its transforms."""
    if b"#VRML" not in content[:16]:
        raise ValueError("it does not start with #VRML")
    tokens = _TOKEN.findall(_COMMENT.sub(rb"\1", content) + b"}")[::-1]
    root = _parse_body(_Node("Separator"), tokens, {})
    if tokens:
        raise ValueError("its braces do not balance")
    parts, vertices, triangles = [], 0, 0
    for count, (node, state) in enumerate(_walk(root, {"matrix": np.eye(4)})):
        limits.check_count(
            count, limit=limits.MAX_SCAN_PARTS, what="or more nodes", name=links.name
        )
        if node.kind in ("IndexedFaceSet", "PointSet"):
            parts.append(part := _read_geometry(node, state, links))
            vertices, triangles = vertices + len(part.vertices), triangles + len(part.triangles)
            check_size(vertices, triangles, name=links.name)
    return parts


def _parse_body(node: _Node, tokens: list[bytes], named: dict[bytes, _Node]) -> _Node:
    """Fill a node from reversed tokens, up to its closing brace."""
    while tokens[-1] != b"}":
        if tokens[-1] in (b"DEF", b"USE") or tokens[-2] == b"{":
            node.children.append(_parse_value(tokens, named))
        elif tokens[-1] == b"ROUTE":
            del tokens[-4:]
        else:
            values = node.fields[tokens.pop().decode(errors="replace")] = []
            if tokens[-1] != b"[":
                values.append(_parse_value(tokens, named))
                continue
            tokens.pop()
            while tokens[-1] != b"]":
                values.append(_parse_value(tokens, named))
            tokens.pop()
    tokens.pop()
    return node


def _parse_value(tokens: list[bytes], named: dict[bytes, _Node]) -> Any:
    token = tokens.pop()
    if token == b"USE":
        return named[tokens.pop()]
    if token == b"DEF":
        name = tokens.pop()
        named[name] = _parse_value(tokens, named)
        return named[name]
    if tokens[-1] == b"{":
        tokens.pop()
        return _parse_body(_Node(token.decode(errors="replace")), tokens, named)
    return _Node("") if token == b"NULL" else token


def _walk(node: _Node, state: dict[str, Any]) -> Iterator[tuple[_Node, dict[str, Any]]]:
    """Visit each node with its matrix and the latest node of each kind that applies to it.

    In VRML 1 a node applies to its later siblings, as far as the end of their Separator.
    """
    if node.kind in ("Separator", "Shape") or "children" in node.fields:
        state = dict(state)
    if node.kind in ("Transform", "MatrixTransform", "Translation", "Rotation", "Scale"):
        state["matrix"] = state["matrix"] @ _matrix(node)
    state[node.kind] = node
    yield node, state
    held = [
        child
        for name in ("appearance", "geometry", "children")
        for child in node.fields.get(name, [])
    ]
    for child in node.children + held:
        yield from _walk(child, state)


def _matrix(node: _Node) -> Array:
    if "matrix" in node.fields:
        return node.numbers("matrix").reshape(4, 4).T
    centre = node.numbers("center", 0, 0, 0)
    axes = placement(turn=node.numbers("scaleOrientation", 0, 0, 1, 0))
    scale = placement(scale=node.numbers("scale", *node.numbers("scaleFactor", 1, 1, 1)))
    shift = node.numbers("translation", 0, 0, 0) + centre
    outer = placement(shift=shift, turn=node.numbers("rotation", 0, 0, 1, 0))
    return outer @ axes @ scale @ axes.T @ placement(shift=-centre)


def _read_geometry(node: _Node, state: dict[str, Any], links: Links) -> Part:
    absent = _Node("")
    points = state.get("Coordinate3", node.node("coord")).numbers("point").reshape(-1, 3)
    uv = state.get("TextureCoordinate2", node.node("texCoord")).numbers("point").reshape(-1, 2)
    image = state.get("Texture2", state.get("Appearance", absent).node("texture"))
    if state.get("MaterialBinding", absent).text("value").startswith(b"PER_VERTEX"):
        colours = state["Material"].numbers("diffuseColor").reshape(-1, 3)
    else:
        colours = node.node("color").numbers("color").reshape(-1, 3)
    if node.kind == "PointSet":
        return Part(points, colours=colours if len(colours) else None).transformed(state["matrix"])

    order = node.numbers("coordIndex").astype(np.int64)
    ends = np.flatnonzero(np.append(order, -1) < 0)
    fans, polygon = triangulate(points, order[order >= 0], np.diff(ends, prepend=-1) - 1)
    corners = np.flatnonzero(order >= 0)[fans]

    def indices(*names: str) -> Array:
        given = [node.numbers(name) for name in names if node.fields.get(name)]
        return (given[0].astype(np.int64) if given else order)[corners]

    part = Part(points, order[corners], texture=_texture(image, links))
    check_indices(part.triangles, len(points))
    if len(colours):
        part = replace(part, colours=(painted := np.zeros_like(points)))
        if node.text("colorPerVertex") == b"FALSE":
            by_face = node.numbers("colorIndex", *range(len(colours))).astype(int)
            painted[part.triangles] = colours[by_face[polygon], None]
        else:
            painted[part.triangles] = colours[indices("colorIndex", "materialIndex")]
    if len(uv):
        part = part.with_corner_uv(flip_v(uv), indices("texCoordIndex", "textureCoordIndex"))
    return part.compact().transformed(state["matrix"])


def _texture(node: _Node, links: Links) -> str | Array | None:
    if not links.wants_textures:
        return None
    for url in node.fields.get("url", []) + node.fields.get("filename", []):
        if name := links.text(url):
            return name
    if len(words := node.text("image").split()) <= 3:
        return None
    width, height, channels = map(int, words[:3])
    packed = np.array([int(word, 0) for word in words[3:]], ">u4").view(np.uint8)
    samples = packed.reshape(height, width, 4)[::-1, :, 4 - channels :]
    return samples[..., [0, 1, 2] if channels >= 3 else [0, 0, 0]]
