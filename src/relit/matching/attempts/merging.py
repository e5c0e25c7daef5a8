"""Several frames of one face as one picture, with less noise and blur than any of them."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy import fft

from relit.arrays import Array, floats
from relit.geometry.window import Window, crop, inside_photo
from relit.io.colour import to_grey, to_integers
from relit.io.photo import Photo
from relit.matching.engine.probe import Probe
from relit.shape.face import Face
from relit.shape.grid import fill_gaps, sample
from relit.shape.surface import MESH_SIZE

_REACH, _SIZES = 1.3, (112, 224)
# Gaussians, as shares of the picture's side.
_TONE, _EDGE, _FINE, _BROAD = 1 / 8, 1 / 60, 1 / 70, 1 / 20
_SHARPNESS_POWER, _SPECTRUM_BLUR = 3.5, 2
_OVERSHOOT = 1.3
"""Noise in the slopes shortens a step of alignment, so it is made this much longer."""


def merged(views: Sequence[Probe], weights: Array) -> Probe:
    """In the first view's pose and light. The others give their detail through the template."""
    lead = views[0]
    window = replace(lead.found.window, angle=0).scaled(_REACH)
    size = fft.next_fast_len(int(np.clip(window.side, *_SIZES)), real=True)
    here, surface = lead.found.view.transformed(window.to_crop(size)), Face.average().surface
    raster = surface.draw(here, (size, size))
    normals = raster.interpolate(surface.normals(MESH_SIZE))
    placed = raster.covered * (normals @ floats(here.pose.to_camera) > 0.2)
    grid = floats(np.mgrid[:size, :size].T)

    images, trusts = [crop(lead.photo.pixels, window, size)], [np.ones((size, size), np.float32)]
    for each in views[1:]:
        frame = replace(each.found.window, angle=0).scaled(_REACH)
        there = each.found.view.transformed(frame.to_crop(size))
        moved = there.pose.project(raster.interpolate(surface.moved(there.expression)))[..., :2]
        warped = sample(_framed(each, frame, size), grid + fill_gaps(moved - grid, placed))
        facing = np.clip(normals @ floats(there.pose.to_camera) * 4 - 0.4, 0, 1) * raster.covered
        images.append(np.ascontiguousarray(warped[..., :3]))
        trusts.append(warped[..., 3] * _blur(facing, _EDGE))
    tones = [_blur(each, _TONE) for each in images]
    trust = floats(np.stack(trusts) * weights[:, None, None])[..., None]
    details = _aligned(floats(np.subtract(images, tones)), trust, raster.covered, grid)
    picture = tones[0] + _sharpest(details, trust, _blur(floats(raster.covered), 2 * _EDGE))

    # What lies past the photo's edge is cut off again, so that it counts as unseen.
    rows, columns = np.nonzero(inside_photo(lead.photo.pixels.shape, window, size))
    top, left = rows.min(), columns.min()
    pixels = to_integers(floats(picture[top : rows.max() + 1, left : columns.max() + 1]), np.uint16)
    to_picture = window.to_crop(size) - [[0, 0, left], [0, 0, top]]
    marks = lead.found.landmarks.transformed(to_picture)
    view = lead.found.view.transformed(to_picture)
    photo = Photo(pixels, is_grey=all(x.photo.is_grey for x in views), name=lead.photo.name)
    return Probe(photo, replace(lead.found, landmarks=marks, view=view), lead.engine)


def _aligned(details: Array, trust: Array, face: Array, grid: Array) -> Array:
    """Move each of (V, n, n, 3) layers by one affine step onto the mean of the others."""
    bands = np.stack([_blur(x, _FINE) - _blur(x, _BROAD) for x in map(to_grey, details)])
    weights = trust[..., 0]
    others = ((bands * weights).sum(0) - bands * weights) / (weights.sum(0) - weights + 1e-6)
    basis = np.dstack([np.ones(face.shape, np.float32), grid * 2 / len(face) - 1])
    inside = cv2.erode(face.astype(np.uint8), np.ones((7, 7))) > 0
    moved = []
    for detail, band, wanted in zip(details, bands, others, strict=True):
        slopes = (cv2.Scharr(band + wanted, -1, x, 1 - x, scale=1 / 64) for x in (1, 0))
        rows = np.hstack([basis[inside] * each[inside, None] for each in slopes])
        gram = rows.T @ rows
        gram += np.diag(0.1 * gram.diagonal() + 1e-12)
        step = np.linalg.solve(gram, rows.T @ (wanted - band)[inside]).reshape(2, 3)
        moved.append(sample(detail, grid + basis @ step.T * _OVERSHOOT))
    return np.stack(moved)


def _sharpest(details: Array, trust: Array, face: Array) -> Array:
    """Take each spatial frequency mostly from the frames in which it is strongest.

    A shake wipes out frequencies and adds none, and each frame's shake is its own. This is Fourier
    burst accumulation (Delbracio and Sapiro 2015).
    """
    mean, most = (details * trust).sum(0) / trust.sum(0), trust.max((1, 2), keepdims=True) + 1e-9
    spectra = fft.fftshift(np.abs(fft.fft2(details.mean(3) * face)), axes=(1, 2))
    smooth = np.stack([cv2.GaussianBlur(each, (0, 0), _SPECTRUM_BLUR) for each in spectra])
    strength = fft.ifftshift(smooth, axes=(1, 2))[..., : len(face) // 2 + 1, None]
    shares = (strength / (strength.max(0) + 1e-12)) ** _SHARPNESS_POWER * most + 1e-12
    own = fft.rfft2((details - mean) * trust / most, axes=(1, 2))
    return mean + fft.irfft2((shares * own).sum(0) / shares.sum(0), face.shape, axes=(0, 1))


def _framed(view: Probe, window: Window, size: int) -> Array:
    pixels = view.photo.pixels
    return np.dstack([crop(pixels, window, size), inside_photo(pixels.shape, window, size)])


def _blur(image: Array, share: float) -> Array:
    return cv2.GaussianBlur(image, (0, 0), share * len(image))
