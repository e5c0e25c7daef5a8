import base64
import gzip
import json
import struct
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from relit.errors import InputError
from relit.io.photo import encode_png
from relit.io.scan import Scan, encode_glb, is_scan, read_scan, read_scan_bytes, write_scan

# A square whose corners, from the bottom left and anticlockwise, are red, green, blue and white.
CORNERS = np.array([[0, 0, 0], [10, 0, 0], [10, 10, 1], [0, 10, 0]], np.float32)
COLOURS = np.array([[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 255]], np.uint8)
TEXTURE = COLOURS[[[3, 2], [0, 1]]].repeat(4, axis=0).repeat(4, axis=1)
UV_UP = np.array([[0.25, 0.25], [0.75, 0.25], [0.75, 0.75], [0.25, 0.75]], np.float32)
TRIANGLES = np.array([[0, 1, 2], [0, 2, 3]], np.int32)
SQUARE = Scan(CORNERS, TRIANGLES, uv=UV_UP[::-1], texture=TEXTURE)


def lines(prefix, rows, end="\n"):
    return "".join(prefix + " ".join(f"{value:g}" for value in row) + end for row in rows)


OBJ = "mtllib m.mtl\n" + lines("v ", CORNERS) + lines("vt ", UV_UP) + "usemtl skin\n"
QUAD = "f 1/1 2/2 3/3 4/4\n"
BEFORE_TRANSFORM = CORNERS[:, [1, 0, 2]] * (0.5, -0.5, 0.5) + (0, 2.5, 0)
VRML_2 = f"""#VRML V2.0 utf8
WorldInfo {{ title "a # in {{ text" info [ "one", "two" ] }} # a comment
DEF 3dScan Transform {{ translation 5 0 0 rotation 0 0 1 1.57079633 scale 2 2 2 children [
  Shape {{
    appearance Appearance {{ material NULL texture ImageTexture {{ url [ "skin.png" ] }} }}
    geometry IndexedFaceSet {{ solid FALSE
      coord DEF points Coordinate {{ point [ {lines("", BEFORE_TRANSFORM, ",")} ] }}
      texCoord TextureCoordinate {{ point [ {lines("", UV_UP[::-1], ",")} ] }}
      coordIndex [ 0, 1, 2, 3, -1 ] texCoordIndex [ 3 2 1 0 ]
}} }} ] }}"""
PIXELS = "2 2 3 0xFF0000 0x00ff00 16777215 0xFF"
VRML_1 = f"""#VRML V1.0 ascii
Separator {{
  Separator {{ Translation {{ translation 9 9 9 }} }}
  Texture2 {{ image {PIXELS} }}
  Coordinate3 {{ point [ {lines("", CORNERS, ",")} ] }}
  TextureCoordinate2 {{ point [ {lines("", UV_UP, ",")} ] }}
  IndexedFaceSet {{ coordIndex [ 0,1,2,-1, 0,2,3,-1, ] textureCoordIndex [ 0,1,2,-1, 0,2,3,-1 ] }}
}}"""


@pytest.fixture
def folder(tmp_path):
    Image.fromarray(TEXTURE).save(tmp_path / "skin.png")
    (tmp_path / "m.mtl").write_text("newmtl skin\nmap_Kd skin.png\n")
    return tmp_path


def read(folder, name, content, **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_scan(folder / name, **options)


def vertex_colours(scan):
    if scan.colours is not None:
        return np.rint(scan.colours * 255)
    x, y = (scan.uv * scan.texture.shape[1::-1]).astype(int).T
    return scan.texture[y, x]


def assert_is_square(scan, *, scale=1, is_coloured=True):
    distances = np.linalg.norm(scan.vertices[:, None] / scale - CORNERS, axis=2)
    corner = distances.argmin(axis=1)
    assert distances.min(axis=1).max() < 1e-3 and sorted(corner) == [0, 1, 2, 3]
    assert (scan.vertices.dtype, scan.triangles.dtype) == (np.float32, np.int32)
    a, b, c = np.moveaxis(scan.vertices[scan.triangles] / scale, 1, 0)
    assert np.cross(b - a, c - a)[:, 2] == pytest.approx([100, 100], rel=1e-3)
    if is_coloured:
        assert np.array_equal(vertex_colours(scan), COLOURS[corner])
    else:
        assert scan.colours is None and scan.uv is None and scan.texture is None


def trimesh_square(*, textured=True):
    mesh = trimesh.Trimesh(CORNERS, TRIANGLES, vertex_colors=COLOURS, process=False)
    if textured:
        mesh.visual = trimesh.visual.TextureVisuals(uv=UV_UP, image=Image.fromarray(TEXTURE))
    return mesh


def gltf(change):
    """The square as one glTF file, after `change` has edited its JSON."""
    files = trimesh.exchange.gltf.export_gltf(trimesh_square().scene(), embed_buffers=True)
    document = json.loads(files["model.gltf"])
    change(document)
    return json.dumps(document).encode()


@pytest.mark.parametrize(
    "text",
    [
        OBJ + QUAD,
        OBJ + "vn 0 0 1\nvn 0 1 0\nf 1/1/1 2/2/1 3/3/1\ng other\nf 1/1/2  3/3/2 4/4/2 # last",
        OBJ + "f -4/-4 -3/-3 -2/-2 -1/-1\nv 7 7 7\n",
        OBJ + "f 1/1 2/2 \\\n 3/3 4/4\n",
        OBJ.replace("usemtl skin\n", "") + QUAD,
        OBJ.replace("m.mtl", ".\\M.MTL") + QUAD,
        OBJ.replace("vt 0.", "vt 3.") + QUAD,
        OBJ.replace("0.", "0,") + QUAD,
        "\ufeff" + (OBJ + QUAD).replace("\n", " \r\n  ").replace(" ", "\t"),
        b"# caf\xe9\n" + (OBJ + QUAD).encode(),
        lines("v ", np.hstack([CORNERS, COLOURS / 255])) + "f 1//1 2//1 3//1\nf 1 3 4",
        lines("v ", np.hstack([CORNERS, COLOURS])) + "f 1 2 3 4",
    ],
)
def test_obj_as_exporters_write_it(folder, text):
    assert_is_square(read(folder, "face.OBJ", text))


@pytest.mark.parametrize(
    "link",
    [
        "SKIN.PNG",
        "C:\\Users\\me\\skin.png",
        "maps\\My Skin é.png",
        '"skin.png"',
        "-s 1 1 1 -clamp on skin.png",
    ],
)
def test_a_texture_is_found_however_it_is_named(folder, link):
    (folder / "Maps").mkdir()
    Image.fromarray(TEXTURE).save(folder / "Maps" / "my skin e\u0301.png")
    (folder / "m.mtl").write_bytes(f"newmtl\tskin \r\n  map_Kd {link}\r\n".encode())
    assert_is_square(read(folder, "face.obj", OBJ + QUAD))


def test_several_materials_share_one_texture_at_full_resolution(folder):
    other = 255 - TEXTURE.repeat(5, axis=0).repeat(3, axis=1)
    Image.fromarray(other).save(folder / "other.png")
    (folder / "m.mtl").write_text(
        "newmtl skin\nmap_Kd skin.png\nnewmtl b\nmap_Kd other.png\nnewmtl c\n"
    )
    shifted = lines("v ", CORNERS + 100) + "usemtl b\nf 5/1 6/2 7/3 8/4\n"
    bare = lines("v ", CORNERS + 200) + "usemtl c\nf 9 10 11 12\n"
    scan = read(folder, "face.obj", OBJ + QUAD + shifted + bare)
    order = np.argsort(scan.vertices[:, 2] // 100, kind="stable")
    scan = replace(scan, vertices=scan.vertices[order], uv=scan.uv[order])
    assert np.array_equal(scan.vertices, np.vstack([CORNERS, CORNERS + 100, CORNERS + 200]))
    assert np.array_equal(
        vertex_colours(scan), np.vstack([COLOURS, 255 - COLOURS, np.full((4, 3), 128)])
    )
    assert np.ptp(scan.uv[4:8], axis=0) * scan.texture.shape[1::-1] == pytest.approx([12, 20])
    with pytest.raises(InputError, match="2 textures"):
        read_scan(folder / "face.obj", texture=TEXTURE)


@pytest.mark.parametrize("missing", ["skin.png", "m.mtl"])
def test_a_missing_texture_is_refused_unless_given_or_waived(folder, missing):
    (folder / missing).unlink()
    with pytest.raises(InputError, match=r"face\.obj.*--texture.*--shape-only"):
        read(folder, "face.obj", OBJ + QUAD)
    assert_is_square(read_scan(folder / "face.obj", texture=TEXTURE))
    assert_is_square(read_scan(folder / "face.obj", shape_only=True), is_coloured=False)


def test_an_upload_reads_no_other_file(folder, monkeypatch):
    monkeypatch.chdir(folder)
    linked = gltf(lambda document: document.update(images=[{"uri": str(folder / "skin.png")}]))
    for content, suffix in [
        ((OBJ + QUAD).encode(), ".obj"),
        (VRML_2.encode(), "wrl"),
        (linked, ".gltf"),
    ]:
        with pytest.raises(InputError, match="--texture"):
            read_scan_bytes(content, suffix)
        assert_is_square(read_scan_bytes(content, suffix, texture=encode_png(TEXTURE)))
    with pytest.raises(InputError, match="needs the file"):
        read_scan_bytes(gltf(lambda document: document["buffers"][0].update(uri="m.mtl")), ".gltf")


@pytest.mark.parametrize(
    ("kind", "options", "is_coloured"),
    [
        ("ply", {}, True),
        ("ply", {"encoding": "ascii"}, True),
        ("glb", {}, True),
        ("obj", {}, True),
        ("stl", {}, False),
        ("stl_ascii", {}, False),
        ("off", {}, False),
    ],
)
def test_files_from_trimesh_whole_and_cut(folder, kind, options, is_coloured):
    content = trimesh_square(textured=False).export(file_type=kind, **options)
    assert_is_square(read(folder, f"face.{kind[:3]}", content), is_coloured=is_coloured)
    with pytest.raises(InputError, match=r"cut\."):
        read(folder, f"cut.{kind[:3]}", content.strip()[: -12 if kind == "stl_ascii" else -4])


def test_one_colour_everywhere_is_no_colour(folder):
    mesh = trimesh.Trimesh(CORNERS, TRIANGLES, vertex_colors=[192, 192, 192])
    assert_is_square(read(folder, "a.ply", mesh.export(file_type="ply")), is_coloured=False)
    with pytest.raises(InputError, match="no texture coordinates"):
        read_scan(folder / "a.ply", texture=TEXTURE)


@pytest.mark.parametrize(
    ("encoding", "order"), [("binary_big_endian", ">"), ("binary_little_endian", "<")]
)
def test_ply_with_mixed_polygons_and_two_textures(folder, encoding, order):
    Image.fromarray(255 - TEXTURE).save(folder / "other one.png")
    content = (
        f"ply\r\nformat {encoding} 1.0\r\ncomment TextureFile other one.png\r\n"
        "comment TextureFile skin.png\r\nelement vertex 4\r\nproperty double x\r\n"
        "property double y\r\nproperty double z\r\nelement face 2\r\n"
        "property list uchar int vertex_indices\r\nproperty list uchar float texcoord\r\n"
        "property int texnumber\r\nend_header\r\n"
    ).encode() + CORNERS.astype(order + "f8").tobytes()
    content += struct.pack(order + "B3iB6fi", 3, 0, 1, 2, 6, *UV_UP[:3].ravel(), 0)
    content += struct.pack(order + "B4iB8fi", 4, 0, 1, 2, 3, 8, *UV_UP.ravel(), 1)
    scan = read(folder, "face.ply", content)
    assert np.array_equal(scan.vertices, np.vstack([CORNERS[:3], CORNERS]))
    assert np.array_equal(vertex_colours(scan), np.vstack([255 - COLOURS[:3], COLOURS]))


def test_ply_with_uv_for_each_vertex(folder):
    content = trimesh_square().export(file_type="ply")
    assert_is_square(read(folder, "face.ply", content, texture=folder / "skin.png"))


def test_point_clouds_keep_colours_and_drop_unmeasured_points(folder):
    table = np.hstack([CORNERS + 0.5, COLOURS])
    cloud = trimesh.PointCloud(CORNERS + 0.5, COLOURS)
    for name, content in [
        ("a.ply", cloud.export(file_type="ply")),
        ("a.glb", cloud.export(file_type="glb")),
        ("a.obj", "v nan nan nan 0 0 0\n" + lines("v ", table)),
        ("a.xyz", lines("", table, " 0 0.6 -0.8\n")),
        ("a.asc", "X,Y,Z,R,G,B\r\n4\r\n" + lines("", table, "\r\n").replace(" ", ",")),
        ("b.asc", lines("", table).replace(" ", ";").replace(".", ",")),
    ]:
        scan = read(folder, name, content)
        assert scan.triangles.shape == (0, 3)
        assert np.array_equal(np.hstack([scan.vertices, vertex_colours(scan)]), table)


@given(st.lists(st.floats(-3, 3), min_size=6, max_size=6), st.sampled_from([0.001, 1, -2]))
def test_glb_node_transforms_are_applied(values, scale):
    inner = trimesh.transformations.compose_matrix([scale] * 3, None, values[:3], values[3:])
    outer = trimesh.transformations.rotation_matrix(1.0, [1, 2, 3])
    scene = trimesh.Scene()
    scene.graph.update("parent", matrix=outer)
    scene.add_geometry(trimesh_square(), parent_node_name="parent", transform=inner)
    scan = read_scan_bytes(scene.export(file_type="glb"), ".glb")
    assert scan.vertices == pytest.approx(
        trimesh.transform_points(CORNERS, outer @ inner), abs=1e-4
    )
    assert np.array_equal(vertex_colours(scan), COLOURS)


def test_gltf_quaternions_and_texture_transforms():
    def change(document):
        node = next(node for node in document["nodes"] if "mesh" in node)
        node.update(rotation=[0, 0, 0.5**0.5, 0.5**0.5], scale=[2, 1, 1], translation=[1, 2, 3])
        texture = document["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"]
        texture["extensions"] = {"KHR_texture_transform": {"offset": [0, 1], "rotation": np.pi / 2}}

    scan = read_scan_bytes(gltf(change), ".gltf")
    assert scan.vertices[2] == pytest.approx([-9, 22, 4], abs=1e-4)
    assert scan.uv == pytest.approx(np.stack([SQUARE.uv[:, 1], 1 - SQUARE.uv[:, 0]], axis=1))


def test_gltf_with_files_beside_it(folder):
    def change(document):
        for number, buffer in enumerate(document["buffers"]):
            (folder / f"part {number}.bin").write_bytes(
                base64.b64decode(buffer["uri"].split(",")[1])
            )
            buffer["uri"] = f"part%20{number}.bin"
        document["images"] = [{"uri": "skin.png"}]

    assert_is_square(read(folder, "face.gltf", gltf(change)))


def test_gltf_with_uv_and_no_material_needs_a_texture():
    content = gltf(lambda document: document["meshes"][0]["primitives"][0].pop("material"))
    with pytest.raises(InputError, match="--texture"):
        read_scan_bytes(content, ".gltf")
    assert_is_square(read_scan_bytes(content, ".gltf", texture=encode_png(TEXTURE)))


def test_vrml(folder):
    painted = (
        f"#VRML V2.0 utf8\nShape{{geometry IndexedFaceSet{{"
        f"coord Coordinate{{point[{lines('', CORNERS)}]}}"
        f"color Color{{color[{lines('', COLOURS / 255)}]}}coordIndex[0 1 2 3]}}}}"
    )
    for content in (VRML_1, VRML_2, gzip.compress(VRML_2.encode()), painted):
        assert_is_square(read(folder, "face.wrl", content))


def test_range_images(folder):
    grid = np.concatenate([CORNERS[[[3, 2], [0, 1]]], np.full((2, 1, 3), -999999)], axis=1)
    planes = np.moveaxis(grid, 2, 0).reshape(3, -1)
    text = "2 rows\r\n3 columns\r\npixels (flag X Y Z):\r\n1 1 0 1 1 0\r\n" + lines("", planes)
    assert_is_square(read(folder, "a.abs.gz", gzip.compress(text.encode())), is_coloured=False)
    photo = np.hstack([TEXTURE, np.zeros((8, 4, 3), np.uint8)])
    assert_is_square(read(folder, "a.abs", text, texture=photo))
    uv = [[0.25, 0.75, 0] * 2, [0.25] * 3 + [0.75] * 3]
    header = struct.pack("<HHdH8sI", 2, 3, -999999, 8, b"skin.png", 30)
    assert_is_square(
        read(folder, "a.bnt", header + np.vstack([planes, uv]).astype("<f8").tobytes())
    )


@pytest.mark.parametrize(("suffix", "scale"), [(".glb", 0.001), (".obj", 1), (".ply", 1)])
def test_written_scans_read_back_here_and_in_trimesh(tmp_path, suffix, scale):
    path = tmp_path / f"my face{suffix}"
    write_scan(path, SQUARE)
    assert_is_square(read_scan(path), scale=scale)
    mesh = trimesh.load_mesh(path, process=False)
    assert np.array_equal(mesh.visual.to_color().vertex_colors[:, :3], COLOURS)
    write_scan(path, Scan(CORNERS, TRIANGLES, colours=COLOURS / np.float32(255)))
    assert_is_square(read_scan(path), scale=scale)
    write_scan(path, Scan(CORNERS, TRIANGLES))
    assert_is_square(read_scan(path), scale=scale, is_coloured=False)
    write_scan(path, Scan(CORNERS, TRIANGLES[:0]))
    assert read_scan(path).vertices == pytest.approx(CORNERS * scale)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.obj", "", "empty"),
        ("a.obj", "hello", "no points"),
        ("a.obj", "v 0 0 0\nf 1 2 3", "not in the file"),
        ("a.obj", "v 0 0 zero", "damaged"),
        ("a.fbx", "hello", "not in a format"),
        ("a.ply", "ply\nformat ascii 1.0\nelement vertex 999999999\nend_header\n", "the limit"),
        ("a.wrl", VRML_2[:-20], "truncated"),
        ("a.gltf", '{"extensionsRequired": ["KHR_draco_mesh_compression"]}', "Draco"),
        ("a.gltf", '{"scenes": [{"nodes": [0]}], "nodes": [{"children": [0]}]}', "tree"),
    ],
)
def test_bad_files_are_refused_by_name(folder, name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(folder, name, content)


@pytest.mark.parametrize("suffix", ["glb", "obj", "ply", "wrl"])
@given(share=st.floats(0, 0.999), value=st.integers(0, 255))
def test_a_changed_byte_gives_a_sound_scan_or_a_refusal(suffix, share, value):
    texts = {"obj": (OBJ + QUAD).encode(), "wrl": VRML_2.encode()}
    content = bytearray(texts.get(suffix) or trimesh_square().export(file_type=suffix))
    content[int(share * len(content))] = value
    try:
        scan = read_scan_bytes(bytes(content), suffix, texture=encode_png(TEXTURE))
    except InputError as refusal:
        assert "the scan" in str(refusal)
    else:
        assert np.isfinite(scan.vertices[scan.triangles]).all()
        assert scan.uv.min() >= 0 and scan.uv.max() <= 1


def test_scans_are_known_by_suffix():
    assert all(map(is_scan, ["a.OBJ", "x.y/a.glb", "a.abs.gz"]))
    assert not any(map(is_scan, ["a.png", "obj", "a.obj.jpg", "a.gz"]))


def test_real_scans_agree_with_trimesh(data):
    for name in ("scans/james/james.obj", "yale/yaleB01/scan.glb", "formats/fuze.ply"):
        scan, mesh = read_scan(data / name), trimesh.load_mesh(data / name, process=False)
        assert scan.vertices[scan.triangles] == pytest.approx(mesh.triangles, abs=1e-4)
        assert np.allclose(
            scan.uv[scan.triangles], (mesh.visual.uv * (1, -1) + (0, 1))[mesh.faces], atol=1e-5
        )


def test_a_separate_texture_is_put_the_right_way_up(data):
    lee = read_scan(data / "scans/lee/LeePerrySmith.glb", texture=data / "scans/lee/color.jpg")
    assert lee.uv[lee.vertices[:, 1].argmax(), 1] < lee.uv[lee.vertices[:, 2].argmax(), 1]
    others = [data / "scans/james/james.obj", *sorted(data.glob("yale/*/scan.glb"))]
    for scan in (lee, *map(read_scan, others)):
        for uv in (scan.uv, scan.uv * (1, -1) + (0, 1)):
            content = encode_glb(replace(scan, uv=uv, texture=TEXTURE))
            content = content.replace(b"baseColorTexture", b"somethingElse123")
            found = read_scan_bytes(content, ".glb", texture=encode_png(scan.texture))
            assert np.allclose(found.uv, scan.uv, atol=1e-5), scan.name
