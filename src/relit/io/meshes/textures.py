"""Giving every part of a scan its appearance, or saying what is missing."""

from dataclasses import replace

import numpy as np

from relit.arrays import Array
from relit.errors import InputError, Message, Option
from relit.io import limits
from relit.io.colour import to_integers
from relit.io.meshes.atlas import is_upside_down, pack, wrap
from relit.io.meshes.links import Links, content_of
from relit.io.meshes.part import Part, flip_v
from relit.io.photo import read_texture

_CHOICES = Message(
    "Give the image with ",
    Option("texture"),
    ", or use the shape alone with ",
    Option("shape_only"),
    ".",
)
_GREY = 0.5


def dress(parts: list[Part], links: Links, given: Array | None) -> tuple[list[Part], Array | None]:
    """Return parts that all have uv into the returned texture, all have colours, or are bare.

    `given` replaces the file's own texture.
    """
    # MeshLab goes on naming a texture after moving it into vertex colours.
    parts = [
        replace(part, texture=None) if part.uv is None and part.colours is not None else part
        for part in parts
    ]
    if given is not None:
        parts = _apply(parts, given, links.name)
    parts = _load(parts, links)
    if any(part.texture is not None for part in parts):
        return _share_texture(parts, links.name)
    painted = [part.colours for part in parts if part.colours is not None]
    # One colour everywhere is an exporter's default, not the look of a face.
    if painted and np.ptp(np.concatenate(painted), axis=0).any():
        return [replace(part, colours=_colours(part), uv=None) for part in parts], None
    if any(part.uv is not None and not part.uv_is_implied for part in parts):
        raise InputError(
            f"{links.name} has texture coordinates, but no texture came with it. ", _CHOICES
        )
    return undress(parts), None


def undress(parts: list[Part]) -> list[Part]:
    """Keep the shape alone."""
    return [Part(part.vertices, part.triangles) for part in parts]


def _apply(parts: list[Part], texture: Array, name: str) -> list[Part]:
    if all(part.uv is None for part in parts):
        raise InputError(
            f"{name} has no texture coordinates, so ", Option("texture"), " cannot apply to it."
        )
    textures = [part.texture for part in parts if part.texture is not None]
    own = {image if isinstance(image, str) else id(image) for image in textures}
    if len(own) > 1:
        raise InputError(
            f"{name} uses {len(own)} textures, which one ",
            Option("texture"),
            " cannot replace. Put them beside it, or export one GLB file.",
        )
    parts = [part if part.uv is None else replace(wrap(part), texture=texture) for part in parts]
    largest = max(parts, key=lambda part: (part.uv is not None, len(part.triangles)))
    if (
        largest.uv is not None
        and largest.uv_may_be_flipped
        and is_upside_down(largest.vertices, largest.triangles, largest.uv, texture)
    ):
        return [part if part.uv is None else replace(part, uv=flip_v(part.uv)) for part in parts]
    return parts


def _load(parts: list[Part], links: Links) -> list[Part]:
    """Replace each texture's name by its pixels."""
    images: dict[str, Array] = {}
    for link in dict.fromkeys(part.texture for part in parts if isinstance(part.texture, str)):
        if (path := links.find(link)) is None:
            raise InputError(
                f"{links.name} needs the texture {link!r}, which is missing. ", _CHOICES
            )
        images[link] = read_texture(content_of(path), name=f"{links.name}'s texture {link!r}")
        pixels = sum(image.size // 3 for image in images.values())
        limits.check_count(
            pixels, limit=limits.MAX_ATLAS_PIXELS, what="texture pixels", name=links.name
        )
    return [
        replace(part, texture=images[part.texture]) if isinstance(part.texture, str) else part
        for part in parts
    ]


def _share_texture(parts: list[Part], name: str) -> tuple[list[Part], Array]:
    parts = [wrap(part) for part in parts]
    if not any(part.uv is not None and part.texture is not None for part in parts):
        raise InputError(
            f"{name} has a texture but no texture coordinates. Export it with them, or use ",
            Option("shape_only"),
            ".",
        )
    textures, uvs = [], []
    for part in parts:
        if part.uv is not None and isinstance(part.texture, np.ndarray):
            textures.append(part.texture)
            uvs.append(part.uv)
        else:
            textures.append(to_integers(_colours(part).mean(axis=0)).reshape(1, 1, 3))
            uvs.append(np.full((len(part.vertices), 2), 0.5))
    atlas, uvs = pack(textures, uvs, name=name)
    return [
        Part(part.vertices, part.triangles, uv=uv) for part, uv in zip(parts, uvs, strict=True)
    ], atlas


def _colours(part: Part) -> Array:
    return np.full(part.vertices.shape, _GREY) if part.colours is None else part.colours.clip(0, 1)
