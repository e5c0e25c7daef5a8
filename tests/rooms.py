"""A synthetic room around a head's depth and photo, as a depth camera would see it."""

import numpy as np

from relit.io.depth import Camera


def in_room(depth, photo, camera, *, size=(424, 512), place=(0.5, 0.4), wall=1500, furnished=False):
    """The whole frame's depth, photo and camera. `wall` is millimetres behind the head."""
    top, left = (
        int(at * n - m / 2) for at, n, m in zip(place[::-1], size, depth.shape, strict=True)
    )
    camera = Camera(camera.fx, camera.fy, camera.cx + left, camera.cy + top)
    y, x = np.indices(size)
    x, y = (x - camera.cx) / camera.fx, (y - camera.cy) / camera.fy
    head = np.median(depth[depth > 0])
    room = np.full(size, head + wall)

    def add_ellipsoid(middle, radii):
        rays, middle = np.dstack([x, y, np.ones(size)]) / radii, np.divide(middle, radii)
        a, b = (rays**2).sum(2), rays @ middle
        reach = b**2 - a * (middle @ middle - 1)
        np.minimum(room, np.where(reach > 0, (b - np.sqrt(np.abs(reach))) / a, np.inf), out=room)

    if furnished:
        add_ellipsoid((0, 400, head + 90), (250, 300, 130))  # The body.
        add_ellipsoid((0, 330, head - 300), (900, 15, 220))  # A desk in front.
        add_ellipsoid((330, 150, head - 150), (90, 110, 90))  # A lamp, as large as a head.
        add_ellipsoid((-380, 100, head + 100), (200, 140, 25))  # A screen.
    random = np.random.default_rng(0)
    colours = np.repeat(120 + 60 * np.sin(room / 90)[..., None], 3, axis=2).astype(np.uint8)
    room = np.round((room + random.normal(0, 1.5, size)) / 4) * 4
    box = np.s_[top : top + depth.shape[0], left : left + depth.shape[1]]
    room[box][depth > 0], colours[box][depth > 0] = depth[depth > 0], photo[depth > 0]
    return np.float32(room), colours, camera
