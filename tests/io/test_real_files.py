"""Files as scanners, phones and exporters really write them."""

import base64
import json
import struct
import zipfile
from dataclasses import replace
from io import BytesIO

import cv2
import numpy as np
import pillow_heif
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from relit.errors import InputError
from relit.io import limits
from relit.io.colour import to_integers, to_linear, to_srgb
from relit.io.photo import encode_png, read_photo
from relit.io.scan import export_note, is_scan, read_scan, read_scan_bytes, write_scan
from relit.shape.face import Face
from relit.shape.grid import sample_uv
from relit.shape.scanfit import fit_scan

TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\n"
TEXTURED = f"mtllib m.mtl\n{TRIANGLE}vt 0 0\nvt 1 0\nvt 0 1\nf 1/1 2/2 3/3\n"
SKIN = np.full((4, 4, 3), (200, 90, 60), np.uint8)


def text(rows, prefix=""):
    return "".join(prefix + " ".join(map(str, row)) + "\n" for row in np.asarray(rows).tolist())


def mesh_file(suffix, points, corners):
    face = f"{len(corners)} " + text([corners])
    header = f"element vertex {len(points)}\n" + "".join(f"property double {x}\n" for x in "xyz")
    return {
        "obj": text(points, "v ") + text([np.add(corners, 1)], "f "),
        "off": f"OFF\n# made here\n{len(points)} 1 0\n{text(points)}{face[:-1]} 0.5 0.5 0.5\n",
        "ply": f"ply\nformat ascii 1.0\n{header}element face 1\n"
        f"property list uchar int vertex_indices\nend_header\n{text(points)}{face}",
        "wrl": "#VRML V2.0 utf8\nShape { geometry IndexedFaceSet { coord Coordinate { "
        f"point [ {text(points)} ] }} coordIndex [ {text([corners])} ] }} }}",
        "xyz": text(points),
    }[suffix].encode()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def area(scan):
    return trimesh.triangles.area(scan.vertices[scan.triangles]).sum()


@pytest.mark.parametrize("suffix", ["obj", "off", "ply", "wrl"])
@given(st.lists(st.floats(0.1, 1), min_size=4, max_size=30), st.integers(0, 99))
def test_a_concave_polygon_keeps_its_area(suffix, radii, seed):
    angles = np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    star = np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=1)
    plane = np.linalg.qr(np.random.default_rng(seed).normal(size=(3, 3)))[0][:2]
    scan = read_scan_bytes(mesh_file(suffix, star @ plane, np.arange(len(star))), suffix)
    assert area(scan) == pytest.approx(cv2.contourArea(np.float32(star)), rel=1e-4)


def test_a_polygon_with_a_bridged_hole_leaves_it_open():
    square = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
    content = mesh_file("obj", [*2 * square, *square], [0, 1, 2, 3, 0, 4, 7, 6, 5, 4])
    assert area(read_scan_bytes(content, "obj")) == pytest.approx(12)


@pytest.mark.parametrize("suffix", ["obj", "off", "ply", "wrl", "xyz"])
def test_points_in_map_coordinates_keep_their_places(suffix):
    points = np.random.default_rng(0).random((3, 3)) + np.array([665_187, 5_648_349, 241])
    scan = read_scan_bytes(mesh_file(suffix, points, [0, 1, 2]), suffix)
    assert np.abs(scan.vertices - points).max() < 1e-6


@pytest.mark.parametrize("scale", [1, 255])
@pytest.mark.parametrize("bad", ["nan nan nan", "inf 0 0", "1e9 0 0", ""])
def test_a_bad_or_missing_colour_spoils_no_other(scale, bad):
    table = np.random.default_rng(0).random((8, 6))
    content = text(table * np.repeat([1, scale], 3), "v ") + f"v 0 0 0 {bad}"
    colours = read_scan_bytes(content.encode(), "obj").colours
    assert colours[:8] == pytest.approx(table[:, 3:], abs=1e-6)
    assert np.isfinite(colours).all()


@pytest.mark.parametrize(("uv", "shape_only"), [("", False), ("", True), ("vt 0 0\n", True)])
def test_texture_coordinates_that_were_never_written_leave_the_shape(uv, shape_only):
    content = f"{TRIANGLE}{uv}f 1/1/1 2/2/2 3/3/3\n".encode()
    assert area(read_scan_bytes(content, "obj", shape_only=shape_only)) == 0.5


@pytest.mark.parametrize("tail", [b"\n", bytes(977), b"endsolid"])
def test_a_binary_stl_may_have_trailing_bytes(tail):
    content = b"solid" + trimesh.creation.box().export(file_type="stl")[5:]
    assert area(read_scan_bytes(content + tail, "stl")) == 6
    with pytest.raises(InputError, match="truncated"):
        read_scan_bytes(content[:-9], "stl")


@pytest.mark.parametrize("has_base", [True, False])
def test_a_sparse_accessor_replaces_its_rows(has_base):
    base, changes = np.ones((3, 3), "<f4"), np.array([[5, 0, 0], [0, 7, 0]], "<f4")
    buffer = base.tobytes() + changes.tobytes() + struct.pack("<HH", 0, 2)
    indices = {"bufferView": 1, "byteOffset": 24, "componentType": 5123}
    sparse = {"count": 2, "indices": indices, "values": {"bufferView": 1}}
    accessor = {"componentType": 5126, "type": "VEC3", "count": 3, "sparse": sparse}
    document = {
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "accessors": [accessor | ({"bufferView": 0} if has_base else {})],
        "bufferViews": [
            {"buffer": 0, "byteLength": 36},
            {"buffer": 0, "byteOffset": 36, "byteLength": 28},
        ],
        "buffers": [{"uri": "data:;base64," + base64.b64encode(buffer).decode()}],
    }
    scan = read_scan_bytes(json.dumps(document).encode(), "gltf")
    assert scan.vertices.tolist() == [[5, 0, 0], [has_base] * 3, [0, 7, 0]]


@pytest.mark.parametrize(
    ("folder", "link", "image"),
    [
        ("", "skin.png", "skin.png"),
        ("head/", "C:\\\\Scans\\\\SKIN.PNG", "head/Textures/skin.png"),
        ("head/source/", "../../../../head/maps/skin.png", "head/maps/skin.png"),
    ],
)
def test_a_zipped_scan_finds_its_texture(tmp_path, folder, link, image):
    files = {
        f"{folder}a.stl": "a copy with no texture",
        f"{folder}a.obj": TEXTURED,
        f"{folder}m.mtl": f"newmtl skin\nmap_Kd {link}\n",
        f"__MACOSX/{folder}._a.obj": "hidden",
        image: encode_png(SKIN),
    }
    (path := tmp_path / "scan.ZIP").write_bytes(zipped(files))
    assert is_scan(path)
    for scan in read_scan(path), read_scan_bytes(path.read_bytes(), path.name):
        assert np.array_equal(scan.texture, SKIN)


def test_a_zipped_scan_reads_nothing_outside_its_zip(tmp_path):
    (tmp_path / "skin.png").write_bytes(encode_png(SKIN))
    files = {"a.obj": TEXTURED, "m.mtl": "newmtl skin\nmap_Kd ../skin.png\n"}
    (tmp_path / "a.zip").write_bytes(zipped(files))
    with pytest.raises(InputError, match="needs the texture"):
        read_scan(tmp_path / "a.zip")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.usdz", zipped({"a.usdc": "PXR"}), "Export it as GLB"),
        ("a.fbx", b"Kaydara FBX Binary", "Export it as GLB"),
        ("a.zip", zipped({"a.fbx": "Kaydara"}), "Export it as GLB"),
        ("a.zip", zipped({"a.png": encode_png(SKIN)}), "no scan. Unzip"),
        ("a.zip", zipped({"a.obj": TRIANGLE, "b.ply": "ply"}), "2 scans"),
        ("a.zip", zipped({"a.obj": TRIANGLE})[:-30], "truncated"),
        ("a.zip", zipped({"a.obj": TRIANGLE}, zipfile.ZIP_BZIP2), "Deflate"),
        ("a.zip", zipped({"a.obj": " " * 20_000}), "unzipped; the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_bundles_and_formats_say_what_to_give(tmp_path, monkeypatch, name, content, cause):
    monkeypatch.setattr(limits, "MAX_SCAN_BYTES", 10_000)
    (tmp_path / name).write_bytes(content)
    assert is_scan(name)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_scan(tmp_path / name)


def test_splats_in_map_coordinates_fit_with_their_colours(people):
    face = people["grace"].face
    mesh = face.to_scan()
    harmonics = (sample_uv(face.texture, mesh.uv) - 0.5) / 0.28209479
    solid = np.c_[
        mesh.vertices / 1000 + np.array([6e5, 5e6, 0]), harmonics, harmonics[:, 0] * 0 + 4
    ]
    haze = solid + np.array([0, 0, 0.02, 1, 1, 1, -9])
    names = ["x", "y", "z", "f_dc_0", "f_dc_1", "f_dc_2", "opacity"]
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {2 * len(solid)}\n"
    header += "".join(f"property double {name}\n" for name in names) + "end_header\n"
    fit = fit_scan(read_scan_bytes(header.encode() + np.r_[solid, haze].tobytes(), "ply"))
    gaps = np.abs(fit.face.texture - face.texture).mean(2)
    assert np.average(gaps, weights=fit.face.weights()) < 0.06


@pytest.mark.parametrize("size", ["measured", "assumed", "unknown"])
@pytest.mark.parametrize(
    ("suffix", "unit"), [(".glb", "metres"), (".obj", "millimetres"), (".PLY", "millimetres")]
)
def test_an_export_says_its_unit_and_size(tmp_path, suffix, unit, size):
    scan = replace(read_scan_bytes(f"{TRIANGLE}f 1 2 3".encode(), "obj"), size=size)
    write_scan(path := tmp_path / f"a{suffix}", scan)
    assert export_note(path, size) == f"unit: {unit}; size: {size}"
    assert export_note(path, size).encode() in path.read_bytes()
    assert (read_scan(path).size == "assumed") == (size == "assumed")


def test_a_fit_says_whether_the_size_is_the_scan_s_own():
    scan = Face.average().to_scan()
    scans = scan, replace(scan, vertices=scan.vertices * 0.37), replace(scan, size="assumed")
    assert [fit_scan(each).size for each in scans] == ["measured", "assumed", "assumed"]
    with pytest.raises(InputError, match=r"read_scan.*not str"):
        fit_scan("face.obj")


def test_an_exported_ply_keeps_its_colours_apart_from_its_texture(tmp_path):
    scan = read_scan_bytes(TEXTURED.encode(), "obj", texture=encode_png(SKIN))
    write_scan(tmp_path / "a.ply", scan)
    mesh = trimesh.load_mesh(tmp_path / "a.ply", skip_materials=True, process=False)
    assert np.array_equal(mesh.vertex_attributes["color"][:, :3], SKIN[0, :3])


@pytest.mark.parametrize("kind", ["HEIF", "AVIF"])
@pytest.mark.parametrize(
    ("code", "from_srgb"),
    [
        (1, np.eye(3)),
        (12, [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]]),
        (9, [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]),
    ],
)
def test_primaries_named_without_a_profile_are_converted(kind, code, from_srgb):
    pixels = np.tile(SKIN, (16, 16, 1))
    stored = Image.fromarray(to_integers(to_srgb(to_linear(pixels) @ np.transpose(from_srgb))))
    file = BytesIO()
    if kind == "HEIF":
        pillow_heif.from_pillow(stored).save(file, quality=-1, chroma=444, save_nclx_profile=True)
    else:
        stored.save(file, kind, quality=100, subsampling="4:4:4")
    before, box, after = file.getvalue().partition(b"colrnclx")
    photo = read_photo(before + box + struct.pack(">H", code) + after[2:])
    assert np.abs(photo.pixels.astype(int) - pixels).max() <= 3


def test_an_avif_is_known_by_any_of_its_brands():
    Image.fromarray(SKIN).save(file := BytesIO(), "AVIF", quality=100)
    content = file.getvalue().replace(b"ftypavif", b"ftypmif1")
    assert np.abs(read_photo(content).pixels.astype(int) - SKIN).max() <= 2


def test_a_jpeg_is_held_to_relit_s_limit_and_not_to_pillow_s(monkeypatch):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (64, 48), "red").save(file := BytesIO(), "JPEG", exif=exif)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert read_photo(file.getvalue(), max_side=32).pixels.shape == (32, 24, 3)
    monkeypatch.setattr(limits, "MAX_JPEG_PIXELS", 3000)
    with pytest.raises(InputError, match="3,072 pixels; the limit"):
        read_photo(file.getvalue())


def test_a_thread_of_a_picture_is_refused_by_its_header():
    Image.new("L", (2, 900_000)).save(file := BytesIO(), "PNG")
    with pytest.raises(InputError, match="on a side"):
        read_photo(file.getvalue()[:100])
