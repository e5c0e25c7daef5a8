from io import BytesIO

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from relit.errors import InputError
from relit.io.depth import Camera, depth_to_points, read_depth, scan_from_depth, write_depth
from relit.io.photo import encode_png, read_photo

CAMERA = Camera(365, 360, 14.5, 9)
DEPTH = np.tile(700 + 4 * np.arange(30, dtype=np.uint16), (20, 1))
DEPTH[3, 4] = 0


def saved(save, values):
    file = BytesIO()
    save(file, values)
    return file.getvalue()


def test_every_form_gives_millimetres(tmp_path):
    metres = np.where(DEPTH, DEPTH / 1000, np.nan).astype(np.float32)
    paths = [tmp_path / f"depth{suffix}" for suffix in (".png", ".tif", ".pgm")]
    for path in paths:
        write_depth(path, metres * 1000)
    for source in (
        *paths,
        DEPTH,
        DEPTH.astype(float),
        np.where(DEPTH, DEPTH, 65535),
        encode_png(np.dstack([DEPTH] * 3)),
        b"P5 30 20 4095\n" + DEPTH.astype(">u2").tobytes(),
        saved(tifffile.imwrite, metres),
        saved(np.save, metres),
    ):
        depth = read_depth(source)
        assert depth.dtype == np.float32 and depth == pytest.approx(DEPTH, abs=1e-3)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (encode_png((DEPTH // 4).astype(np.uint8)), "8-bit"),
        (encode_png(DEPTH // 4 * 257), "8-bit"),
        (encode_png(cv2.applyColorMap((DEPTH // 4).astype(np.uint8), 2)), "colour-mapped"),
        (encode_png(DEPTH * 0), "no depth readings"),
        (encode_png(DEPTH)[:80], "truncated"),
        (saved(np.save, np.array([{}])), "unsupported"),
        (b"P5 5000 5000 65535\n", "the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_depth_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "depth.png").write_bytes(content)
    with pytest.raises(InputError, match=rf"depth\.png.*{cause}"):
        read_depth(tmp_path / "depth.png")


def test_camera_text():
    assert Camera.parse("365, 360,14.5,9") == CAMERA
    for text in ("365,360,14", "a,b,c,d", "0,1,2,3", "nan,1,2,3", "1,1,inf,3"):
        with pytest.raises(InputError, match="camera"):
            Camera.parse(text)


@given(st.floats(100, 2000), st.floats(100, 2000), st.floats(-50, 50), st.floats(-50, 50))
def test_points_project_back_to_their_pixels(fx, fy, cx, cy):
    points = depth_to_points(read_depth(DEPTH), Camera(fx, fy, cx, cy))[DEPTH > 0]
    matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    pixels, _ = cv2.projectPoints(points, np.zeros(3), np.zeros(3), matrix, None)
    assert np.allclose(pixels.reshape(-1, 2), np.argwhere(DEPTH)[:, ::-1], atol=1e-3)


def test_the_mesh_faces_the_camera_stops_at_jumps_and_finds_its_pixels():
    depth = read_depth(DEPTH)
    depth[:, 20:] += 300
    pixels = np.dstack([*np.indices(depth.shape), depth * 0]).astype(np.uint8)
    scan = scan_from_depth(depth, CAMERA, read_photo(pixels))
    assert len(scan.triangles) == 2 * 19 * 28 - 6
    a, b, c = np.moveaxis(scan.vertices[scan.triangles], 1, 0)
    assert (np.cross(b - a, c - a)[:, 2] < 0).all()
    x, y = (scan.uv * (30, 20)).astype(int).T
    row, column, _ = scan.texture[y, x].T
    assert np.array_equal(scan.vertices, depth_to_points(depth, CAMERA)[row, column])
    assert scan_from_depth(depth, CAMERA).uv is None


def test_a_wrong_photo_or_camera_is_refused():
    depth = read_depth(DEPTH)
    with pytest.raises(InputError, match=r"60 x 40.*30 x 20"):
        scan_from_depth(depth, CAMERA, read_photo(np.zeros((40, 60), np.uint8)))
    with pytest.raises(InputError, match="--camera"):
        scan_from_depth(depth, None)
    with pytest.raises(InputError, match="in pixels"):
        scan_from_depth(depth, Camera(1.2, 1.2, 0.5, 0.5))


@pytest.mark.parametrize("mark", [9999, 65504, np.inf, 3e38])
@pytest.mark.parametrize("rows", [2, 17])
def test_a_mark_for_far_pixels_is_no_reading_however_much_it_fills(mark, rows):
    metres, expected = np.float32(DEPTH / 1000), np.float32(DEPTH)
    metres[:rows], expected[:rows] = mark, 0
    assert read_depth(metres) == pytest.approx(expected, abs=1e-3)
