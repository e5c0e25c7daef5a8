"""A scan made ready to be looked at: cleaned, and drawn as range and colour images."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from relit.arrays import Array, floats, kernel, unit
from relit.errors import InputError
from relit.io.colour import to_unit_range
from relit.io.scan import Scan
from relit.shape.grid import fill_gaps, sample_uv
from relit.shape.pose import Pose
from relit.shape.raster import rasterise

_FEWEST_POINTS = 200
_MOST_SURFELS = 150_000
_MOST_SAMPLED = 200_000
_SPIKE_RATIO = 5.0
_TEXELS_ACROSS_SCAN = 900


@dataclass(frozen=True)
class RangeImage:
    """What a camera sees of a scan: (H, W, 3) `points` and sRGB `colours` (plain shading for a
    bare shape), and the (H, W) float32 `cover`, one on the scan."""

    pose: Pose
    points: Array
    colours: Array
    cover: Array


def cleaned(scan: Scan) -> Scan:
    """Drop spikes, give a point cloud a surface, and shrink a texture that would alias."""
    if len(scan.vertices) < _FEWEST_POINTS:
        raise InputError(f"{scan.name} has {len(scan.vertices)} points, too few to be a face")
    if len(scan.triangles) == 0:
        return _as_surfels(scan)
    kept = _are_no_spikes(scan.vertices, scan.triangles)
    scan = replace(scan, triangles=scan.triangles if kept.all() else scan.triangles[kept])
    if scan.texture is None or scan.uv is None or not kept.any():
        return scan
    ends = scan.triangles[:: len(scan.triangles) // _MOST_SAMPLED + 1, :2]
    texels, lengths = (
        np.linalg.norm(each[:, 0] - each[:, 1], axis=1)
        for each in (scan.uv[ends] * scan.texture.shape[1::-1], scan.vertices[ends])
    )
    density = np.median(texels / (lengths + 1e-12))
    zoom = _TEXELS_ACROSS_SCAN / max(density * 2 * extent(scan)[1], 1)
    if zoom > 0.8:
        return scan
    zoom = max(zoom, 1 / min(scan.texture.shape[:2]))
    smaller = cv2.resize(scan.texture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    return replace(scan, texture=smaller)


def extent(scan: Scan) -> tuple[Array, float]:
    """The centre and radius of a ball that holds all but stray points."""
    points = scan.vertices[:: max(len(scan.vertices) // 5000, 1)].astype(np.float64)
    centre = np.quantile(points, [0.01, 0.99], axis=0).mean(0)
    return centre, float(np.quantile(np.linalg.norm(points - centre, axis=1), 0.99))


def moved(scan: Scan, transform: Array) -> Scan:
    """Apply a (4, 4) transform."""
    return replace(scan, vertices=floats(scan.vertices @ transform[:3, :3].T + transform[:3, 3]))


def within(scan: Scan, middle: Array, radius: float) -> Scan:
    """The part of a scan that lies inside a ball."""
    inside = np.linalg.norm(scan.vertices - middle, axis=1) < radius
    triangles = scan.triangles[inside[scan.triangles].all(1)]
    return replace(
        scan,
        vertices=scan.vertices[inside],
        triangles=(np.cumsum(inside, dtype=np.int32) - 1)[triangles],
        colours=None if scan.colours is None else scan.colours[inside],
        uv=None if scan.uv is None else scan.uv[inside],
    )


def range_image(scan: Scan, pose: Pose, size: int) -> RangeImage:
    raster = rasterise(pose.project(scan.vertices), scan.triangles, (size, size))
    cover = raster.covered.astype(np.float32)
    if scan.texture is not None and scan.uv is not None:
        colours = sample_uv(to_unit_range(scan.texture), raster.interpolate(scan.uv))
        colours *= cover[..., None]
    elif scan.colours is not None:
        colours = raster.interpolate(scan.colours)
    else:
        colours = _plain_shading(raster.depth * pose.scale)
    return RangeImage(pose, raster.interpolate(scan.vertices), colours, cover)


def _are_no_spikes(vertices: Array, triangles: Array) -> Array:
    """A spike's triangles are far longer than those of most of their neighbours."""
    edges, longest, usual = _edge_lengths(vertices, triangles)
    typical = np.median(edges[:: len(edges) // _MOST_SAMPLED + 1])
    return longest < _SPIKE_RATIO * np.maximum(usual, typical)


@kernel
def _edge_lengths(vertices: Array, triangles: Array) -> tuple[Array, Array, Array]:
    """Each triangle's (3,) edges, its longest, and the most that the shortest edges around one of
    its corners measure on average."""
    edges = np.empty(triangles.shape, np.float32)
    longest, usual = np.empty(len(triangles), np.float32), np.zeros(len(triangles), np.float32)
    summed, counts = np.zeros(len(vertices)), np.zeros(len(vertices), np.int32)
    for t in range(len(triangles)):
        for k in range(3):
            squared, a, b = 0.0, triangles[t, k], triangles[t, (k + 1) % 3]
            for axis in range(3):
                squared += (vertices[a, axis] - vertices[b, axis]) ** 2
            edges[t, k] = np.sqrt(squared)
        longest[t] = max(edges[t, 0], edges[t, 1], edges[t, 2])
        for k in range(3):
            summed[triangles[t, k]] += min(edges[t, 0], edges[t, 1], edges[t, 2])
            counts[triangles[t, k]] += 1
    for t in range(len(triangles)):
        for k in range(3):
            usual[t] = max(usual[t], summed[triangles[t, k]] / counts[triangles[t, k]])
    return edges, longest, usual


def _plain_shading(depth: Array) -> Array:
    """Light from the camera, on a depth image in pixels: blind to winding, and mild on noise."""
    size = len(depth)
    # A hole left open would be drawn as a dark ring, which passes for an eye.
    bridged = cv2.morphologyEx(depth, cv2.MORPH_OPEN, np.ones((size // 20 * 2 + 1,) * 2, np.uint8))
    cover = floats(bridged < 10 * size)
    known = cover * (depth - bridged < 0.05 * size)
    depth = fill_gaps((depth * known)[..., None], known)[..., 0]
    summed = cv2.GaussianBlur(np.dstack([depth * cover, cover]), (0, 0), size / 200)
    slopes = np.gradient(summed[..., 0] / np.maximum(summed[..., 1], 1e-6))
    facing = 1 / np.sqrt(1 + slopes[0] ** 2 + slopes[1] ** 2)
    return np.repeat(((0.12 + 0.68 * facing) * cover)[..., None], 3, axis=2)


def _as_surfels(scan: Scan) -> Scan:
    """Cover each point with a triangle in the plane of its neighbours."""
    from scipy.spatial import KDTree

    chosen = np.random.default_rng(0).permutation(len(scan.vertices))[:_MOST_SURFELS]
    points = scan.vertices[chosen]
    distances, nearest = KDTree(points).query(points, 9)
    around = points[nearest] - points[nearest].mean(1, keepdims=True)
    plane = np.linalg.eigh(around.transpose(0, 2, 1) @ around)[1][:, :, 1:]
    radius = 1.1 * np.minimum(distances[:, -1], 3 * np.median(distances[:, -1]))
    spokes = unit(np.array([[0, 1], [-0.866, -0.5], [0.866, -0.5]])) @ plane.transpose(0, 2, 1)
    corners = points[:, None] + spokes * radius[:, None, None]
    vertices = corners.reshape(-1, 3).astype(points.dtype)
    triangles = np.arange(len(vertices), dtype=np.int32).reshape(-1, 3)

    def spread(values: Array | None) -> Array | None:
        return None if values is None else np.repeat(values[chosen], 3, axis=0)

    colours, uv = spread(scan.colours), spread(scan.uv)
    return replace(scan, vertices=vertices, triangles=triangles, colours=colours, uv=uv)
