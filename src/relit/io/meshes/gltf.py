"""glTF and GLB.

trimesh is not used here: it passes over missing images, texture transforms and compressed
meshes in silence, and drops the uv of a mesh that has no material.
"""

import base64
import json
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from relit.arrays import Array
from relit.errors import InputError
from relit.io import limits
from relit.io.colour import to_srgb
from relit.io.meshes.links import Links
from relit.io.meshes.part import Part, check_size
from relit.io.meshes.transforms import placement
from relit.io.photo import read_texture

type _Json = dict[str, Any]

_COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6


def read_gltf(content: bytes, links: Links) -> list[Part]:
    """Read every mesh of the default scene, placed by its nodes."""
    file = _File(content, links)
    placed = list(_placed_primitives(file.document, links.name))
    accessors = file.document.get("accessors", [])
    vertices = [accessors[item["attributes"]["POSITION"]]["count"] for item, _ in placed]
    corners = [accessors[item["indices"]]["count"] for item, _ in placed if "indices" in item]
    check_size(sum(vertices), sum(corners) // 3, name=links.name)
    return [_read_primitive(file, item).transformed(matrix) for item, matrix in placed]


class _File:
    """The JSON document, and the arrays and images that it refers to."""

    def __init__(self, content: bytes, links: Links) -> None:
        self.links = links
        self._buffers: dict[int, memoryview] = {}
        self._images: dict[int, str | Array] = {}
        self._pixels = 0
        if content.startswith(b"glTF"):
            version, length, json_length = struct.unpack_from("<III", content, 4)
            if version != 2 or length > len(content):
                raise ValueError("it is not a whole glTF 2 file")
            self._binary = memoryview(content)[28 + json_length :]
            content = content[20 : 20 + json_length]
        self.document: _Json = json.loads(content)
        if _COMPRESSIONS.intersection(self.document.get("extensionsRequired", [])):
            raise InputError(
                f"{links.name} is compressed with Draco or meshopt. Export it without compression."
            )

    def array(self, index: int) -> Array:
        """The (N, width) values of an accessor."""
        accessor = self.document["accessors"][index]
        dtype, width = np.dtype(_COMPONENTS[accessor["componentType"]]), _WIDTHS[accessor["type"]]
        shape = accessor["count"], width
        limits.check_count(
            shape[0], limit=3 * limits.MAX_TRIANGLES, what="values", name=self.links.name
        )
        is_stored = "bufferView" in accessor
        values = self._stored(accessor, dtype, shape) if is_stored else np.zeros(shape, dtype)
        if sparse := accessor.get("sparse"):
            kind = np.dtype(_COMPONENTS[sparse["indices"]["componentType"]])
            rows = self._stored(sparse["indices"], kind, (sparse["count"], 1))[:, 0]
            values = values.copy()
            values[rows] = self._stored(sparse["values"], dtype, (len(rows), width))
        return values / np.iinfo(dtype).max if accessor.get("normalized") else values

    def image(self, index: int) -> str | Array:
        """The pixels of an embedded image, or the name of a linked one."""
        if index not in self._images:
            image, name = self.document["images"][index], self.links.name
            if "bufferView" in image:
                content = bytes(self._view(self.document["bufferViews"][image["bufferView"]]))
            elif image["uri"].startswith("data:"):
                content = self._fetch(image["uri"])
            else:
                return str(image["uri"])
            self._images[index] = pixels = read_texture(content, name=f"The texture in {name}")
            self._pixels += pixels.size // 3
            limits.check_count(
                self._pixels, limit=limits.MAX_ATLAS_PIXELS, what="texture pixels", name=name
            )
        return self._images[index]

    def _stored(self, place: _Json, dtype: np.dtype, shape: tuple[int, int]) -> Array:
        view = self.document["bufferViews"][place["bufferView"]]
        strides = max(view.get("byteStride", 0), shape[1] * dtype.itemsize), dtype.itemsize
        return np.ndarray(shape, dtype, self._view(view), place.get("byteOffset", 0), strides)

    def _view(self, view: _Json) -> memoryview:
        index, start = view["buffer"], view.get("byteOffset", 0)
        if index not in self._buffers:
            uri = self.document["buffers"][index].get("uri")
            self._buffers[index] = self._binary if uri is None else memoryview(self._fetch(uri))
        content = self._buffers[index][start : start + view["byteLength"]]
        if not 0 < len(content) == view["byteLength"]:
            raise ValueError("a buffer is shorter than stated")
        return content

    def _fetch(self, uri: str) -> bytes:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        if (content := self.links.read(uri)) is None:
            raise InputError(
                f"{self.links.name} needs the file {uri!r} beside it. Add it, or export a GLB."
            )
        return content


def _placed_primitives(document: _Json, name: str) -> Iterator[tuple[_Json, Array]]:
    scene = document["scenes"][document.get("scene", 0)]
    pending = [(index, np.eye(4)) for index in reversed(scene.get("nodes", []))]
    seen, count = set(), 0
    while pending:
        index, parent = pending.pop()
        if index in seen:
            raise ValueError("its nodes do not form a tree")
        seen.add(index)
        node = document["nodes"][index]
        matrix = parent @ _node_matrix(node)
        pending += [(child, matrix) for child in reversed(node.get("children", []))]
        for item in document["meshes"][node["mesh"]]["primitives"] if "mesh" in node else ():
            count += 1
            limits.check_count(count, limit=limits.MAX_SCAN_PARTS, what="or more parts", name=name)
            if item.get("mode", _TRIANGLES) in (_POINTS, _TRIANGLES, _STRIP, _FAN):
                yield item, matrix


def _node_matrix(node: _Json) -> Array:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    *axis, cosine = node.get("rotation", (0, 0, 0, 1))
    turn = *axis, 2 * np.arctan2(np.linalg.norm(axis), cosine)
    return placement(shift=node.get("translation", 0), turn=turn, scale=node.get("scale", 1))


def _read_primitive(file: _File, primitive: _Json) -> Part:
    attributes = primitive["attributes"]
    part = Part(file.array(attributes["POSITION"]))
    if (mode := primitive.get("mode", _TRIANGLES)) != _POINTS:
        is_indexed = "indices" in primitive
        order = (
            file.array(primitive["indices"]).ravel()
            if is_indexed
            else np.arange(len(part.vertices))
        )
        part = replace(part, triangles=_triangles(order.astype(np.int64), mode))
    if "COLOR_0" in attributes:
        colours = file.array(attributes["COLOR_0"])[:, :3]
        # The standard says linear, but 8 bits are too few for that, and their writers store sRGB.
        is_8_bit = file.document["accessors"][attributes["COLOR_0"]]["componentType"] == 5121
        part = replace(part, colours=colours if is_8_bit else to_srgb(colours))

    reference = _colour_texture(file.document, primitive)
    transform = reference.get("extensions", {}).get("KHR_texture_transform", {})
    channel = f"TEXCOORD_{transform.get('texCoord', reference.get('texCoord', 0))}"
    if channel in attributes:
        turn = 0, 0, -1, transform.get("rotation", 0)
        shift, scale = [*transform.get("offset", (0, 0)), 0], [*transform.get("scale", (1, 1)), 1]
        matrix = placement(shift=shift, turn=turn, scale=scale)
        uv = file.array(attributes[channel]) @ matrix[:2, :2].T + matrix[:2, 3]
        part = replace(part, uv=uv, uv_may_be_flipped=not reference)
    if reference and file.links.wants_textures:
        texture = file.document["textures"][reference["index"]]
        sources = [texture, *texture.get("extensions", {}).values()]
        part = replace(
            part, texture=file.image(next(s["source"] for s in sources if "source" in s))
        )
    return part


def _triangles(order: Array, mode: int) -> Array:
    if mode == _TRIANGLES:
        return order.reshape(-1, 3)
    triangles = np.stack([order[:-2], order[1:-1], order[2:]], axis=1)
    if mode == _FAN:
        triangles[:, 0] = order[0]
    else:
        triangles[1::2] = triangles[1::2, ::-1]
    return triangles


def _colour_texture(document: _Json, primitive: _Json) -> _Json:
    material = document["materials"][primitive["material"]] if "material" in primitive else {}
    glossy = material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness", {})
    base = material.get("pbrMetallicRoughness", {}).get("baseColorTexture")
    return base or glossy.get("diffuseTexture") or material.get("emissiveTexture") or {}
