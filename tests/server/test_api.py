"""Each route gives what the library gives."""

import json
import re
import socket
from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
import trimesh
from PIL import Image

import relit
from relit.io.photo import encode_png, read_photo
from relit.io.scan import write_scan

NAMES = ["../a/b?c=1&d#e", "..", "<img src=x onerror=alert(1)>", "Zoë 李 שרה 🙂", "100%2F+ \"'\\"]


def pixels(content):
    return np.array(Image.open(BytesIO(content)))


def as_json(result):
    """A worker's arithmetic may differ from this process's in the last digits."""
    text = json.dumps(result.to_dict())
    return json.loads(text, parse_float=lambda digits: pytest.approx(float(digits)))


@pytest.mark.parametrize("photo", ["eileen", "turned", "grace", "blank"])
def test_verify_gives_the_library_s_result(service, send, photos, photo):
    expected = service.gallery.verify("eileen", photos[photo])
    assert send(service.admin, "verify", photo, subject="eileen").json() == as_json(expected)


def test_inspect_compare_and_render_give_the_library_s_results(service, send, photos):
    inspected = send(service.door, "inspect", "both").json()
    assert len(inspected["faces"]) == 2 and "`face`" in inspected.pop("reason")
    assert inspected["faces"] == as_json(relit.inspect(photos["both"]))["faces"]
    files = {"a": photos["eileen"], "b": photos["turned"]}
    compared = service.admin.post("/v1/compare", files=files, data={"fmr": 0.01}).json()
    assert compared == as_json(relit.compare(*files.values(), fmr=0.01))
    assert service.gallery.log.read(limit=1)[0].detail == "compared two files"
    query = {"subject": "grace", "yaw": 30, "pitch": -5, "light": "60,10"}
    drawn = service.admin.get("/v1/render", params=query).content
    np.testing.assert_allclose(pixels(drawn), service.gallery.render(**query), atol=1)


def test_the_service_s_options_hold_unless_the_administrator_gives_others(start, send, photos):
    service = start(fmr=0.05, matcher="relit-gs")
    for given in ({}, {"fmr": 0.01, "matcher": "image-gs"}):
        options = {"fmr": 0.05, "matcher": "relit-gs"} | given
        expected = service.gallery.verify("grace", photos["grace"], **options)
        answer = send(service.admin, "verify", "grace", subject="grace", **given)
        assert answer.json() == as_json(expected)


def test_identify_names_the_person_and_lists_candidates(service, send, photos):
    answer = send(service.admin, "identify", "grace", top=2).json()
    expected = service.gallery.identify(photos["grace"], top=2).candidates
    assert (answer["decision"], answer["subject"]) == ("match", "grace")
    assert [each["score"] for each in answer["candidates"]] == pytest.approx(
        [each.score for each in expected]
    )


def test_explain_sends_the_library_s_pictures(service, send, photos):
    answer = send(service.admin, "explain", "turned", subject="eileen").json()
    expected = service.gallery.explain("eileen", photos["turned"])
    assert answer["score"] == pytest.approx(expected.verification.score)
    for name in ("photo", "posed", "relit", "difference"):
        picture = pixels(b64decode(answer["pictures"][name]))
        np.testing.assert_allclose(picture, getattr(expected, name), atol=1)


def test_a_person_is_enrolled_refused_replaced_and_removed(service, send, photos):
    def enrol(photo, **fields):
        files = [("files", ("a.png", photos[photo]))]
        return service.admin.post(
            "/v1/subjects", data={"subject": "ada", "allow_duplicate": True, **fields}, files=files
        )

    made = enrol("eileen", consent="form 12", expires="2099-12-31")
    assert made.status_code == 201
    assert made.json()["consent"] == "form 12" and made.json()["expires"].startswith("2099-12-31")
    assert made.json() in service.admin.get("/v1/subjects").json()
    assert enrol("grace").status_code == 409
    assert enrol("grace", replace=True).status_code == 201
    assert send(service.door, "verify", "grace", subject="ada").json()["decision"] == "match"
    assert service.admin.delete("/v1/subjects", params={"subject": "ada"}).status_code == 204
    assert send(service.door, "verify", "grace", subject="ada").json()["decision"] == "no_match"
    assert service.admin.delete("/v1/subjects", params={"subject": "ada"}).status_code == 404


def test_photos_are_added_to_their_own_person_alone(service, photos, people):
    def add(subject, photo):
        files = {"files": ("new.png", encode_png(read_photo(photos[photo]).pixels[:, ::-1]))}
        return service.admin.post("/v1/subjects", data={"subject": subject, "add": 1}, files=files)

    service.gallery.add("ada", people["eileen"], allow_duplicate=True)
    service.gallery.remove("eileen")
    before = service.gallery.person("ada").digest
    assert add("ada", "grace").json()["files"] == [
        {"field": "files", "index": 0, "name": "new.png"}
    ]
    assert add("nobody", "eileen").status_code == 404
    assert service.gallery.person("ada").digest == before
    assert add("ada", "eileen").status_code == 201
    assert service.gallery.person("ada").digest != before


def test_an_edit_changes_only_what_is_given(service, send):
    def edit(subject, **fields):
        return service.admin.patch("/v1/subjects", params={"subject": subject}, data=fields)

    score = send(service.admin, "verify", "turned", subject="eileen").json()["score"]
    assert edit("eileen", consent="form 3", expires="2099-12-31T00:00-08:00").status_code == 200
    entry = edit("eileen", name="ada").json()
    assert (entry["subject"], entry["consent"]) == ("ada", "form 3")
    assert entry["expires"].startswith("2099-12-31T08:00")
    assert send(service.admin, "verify", "turned", subject="ada").json()["score"] == score
    refused = edit("ada", name="grace"), edit("eileen", name="eve"), edit("ada")
    assert [each.status_code for each in refused] == [409, 404, 422]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text(service, send, people, name):
    service.gallery.add(name, people["grace"], allow_duplicate=True)
    assert name in [each["subject"] for each in service.admin.get("/v1/subjects").json()]
    answer = send(service.admin, "verify", "grace", subject=name).json()
    assert (answer["subject"], answer["decision"]) == (name, "match")
    assert service.admin.delete("/v1/subjects", params={"subject": name}).status_code == 204
    assert [entry.subject for entry in service.gallery.list()] == ["eileen", "grace"]


def test_the_mesh_is_a_face_in_metres(service):
    content = service.admin.get("/v1/mesh", params={"subject": "grace"}).content
    mesh = trimesh.load_mesh(BytesIO(content), "glb", process=False)
    expected = service.gallery.export("grace")
    np.testing.assert_allclose(mesh.vertices * 1000, expected.vertices, atol=1e-3)


def test_a_scan_gets_its_texture_from_the_upload_and_never_from_the_disk(service, tmp_path):
    write_scan(tmp_path / "face.obj", service.gallery.export("grace"))
    text = (tmp_path / "face.obj").read_text().replace("mtllib ", f"mtllib {tmp_path}/")
    files = {"files": (str(tmp_path / "face.obj"), text.encode())}
    refused = service.admin.post("/v1/subjects", data={"subject": "ada"}, files=files)
    assert refused.status_code == 422 and "`texture`" in refused.json()["detail"]
    assert [each["field"] for each in refused.json()["files"]] == ["files"]
    files["texture"] = ("skin", (tmp_path / "face.obj.png").read_bytes())
    twin = {"subject": "ada", "allow_duplicate": True}
    made = service.admin.post("/v1/subjects", data=twin, files=files)
    assert made.status_code == 201 and made.json()["textured"]


def test_a_url_in_a_scan_is_not_fetched(service):
    with socket.create_server(("127.0.0.1", 0)) as own:
        url = f"http://127.0.0.1:{own.getsockname()[1]}/points.bin"
        scan = {
            "asset": {"version": "2.0"},
            "scenes": [{"nodes": [0]}],
            "nodes": [{"mesh": 0}],
            "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
            "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}],
            "bufferViews": [{"buffer": 0, "byteLength": 36}],
            "buffers": [{"uri": url, "byteLength": 36}],
        }
        files = {"files": ("face.gltf", json.dumps(scan).encode())}
        answer = service.admin.post("/v1/subjects", data={"subject": "ada"}, files=files)
        assert answer.status_code == 422 and "points.bin" in answer.json()["detail"]
        own.setblocking(False)
        with pytest.raises(BlockingIOError):
            own.accept()


def test_a_path_is_never_taken_for_a_photo(service, send, portraits):
    path = str(portraits["grace"])
    as_field = service.admin.post("/v1/verify", data={"subject": "grace", "photo": path})
    as_content = send(service.admin, "verify", path.encode(), subject="grace")
    assert as_field.status_code == as_content.status_code == 422
    assert as_field.json()["detail"] == "`photo`: Input should be a file, not text"


def test_deshadow_keeps_the_size_and_the_transparency(service, send, photos):
    rgb = read_photo(photos["grace"]).pixels
    photo = encode_png(rgb, alpha=rgb[..., 0])
    answer = send(service.admin, "deshadow", photo)
    assert answer.headers["content-type"] == "image/png"
    is_changed = not np.array_equal(pixels(answer.content)[..., :3], rgb)
    assert answer.headers["relit-changed"] == json.dumps(is_changed)
    np.testing.assert_allclose(pixels(answer.content), relit.deshadow(photo), atol=1)


def test_depth_comes_as_millimetres_a_preview_or_a_mesh(service, send, photos):
    expected = relit.estimate_depth(photos["grace"], method="landmarks")
    depth, preview, mesh = (
        send(service.admin, "depth", "grace", method="landmarks", output=each)
        for each in ("depth", "preview", "mesh")
    )
    np.testing.assert_allclose(pixels(depth.content), expected.depth, atol=0.51)
    assert float(depth.headers["relit-camera"].split(",")[0]) == round(expected.camera.fx, 2)
    assert pixels(preview.content).shape == (*expected.depth.shape, 3)
    assert len(trimesh.load_mesh(BytesIO(mesh.content), "glb").faces) > 1000


@pytest.mark.parametrize(
    ("route", "photo", "fields", "status", "cause"),
    [
        ("verify", "grace", {}, 422, "`subject`: Field required"),
        ("verify", "grace", {"subject": "nobody"}, 404, "Nobody"),
        ("verify", "grace", {"subject": "a\nb"}, 422, "one line"),
        ("verify", "grace", {"subject": "grace", "fmr": "nan"}, 422, "`fmr`"),
        ("verify", "grace", {"subject": "grace", "fmr": 1e-12}, 422, "higher `fmr`"),
        ("verify", "grace", {"subject": "grace", "matcher": "best"}, 422, "no matcher"),
        ("verify", "grace", {"subject": "grace", "landmarks": "a.pts"}, 422, "`landmarks`"),
        ("verify", "junk", {"subject": "grace"}, 422, "not an image"),
        ("verify", b"", {"subject": "grace"}, 422, "empty"),
        ("explain", "both", {"subject": "grace"}, 422, "pick one with `face`"),
        ("identify", "grace", {"top": 10**6}, 422, "`top`"),
        ("deshadow", "blank", {}, 422, "no face"),
        ("depth", "grace", {"method": "guess"}, 422, "no method"),
        ("nothing", "grace", {}, 404, "Not Found"),
    ],
)
def test_a_bad_request_is_told_its_cause(service, send, route, photo, fields, status, cause):
    answer = send(service.admin, route, photo, **fields)
    assert answer.status_code == status
    assert cause in answer.json()["detail"]


@pytest.mark.parametrize(
    ("names", "sent", "at_fault"),
    [
        (["a.png", "data.png", "b.png"], ["eileen", "blank", "turned"], [1]),
        (["data.png", "a.png"], ["eileen", "junk"], [1]),
        (["blob", "blob", "blob"], ["eileen", "turned", "blank"], [2]),
        (["x.png", "x.png"], ["junk", "eileen"], [0]),
        (["face", "in"], ["eileen", "blank"], [1]),
        (["e.png", "g.png"], ["eileen", "grace"], [0, 1]),
    ],
)
def test_a_failure_says_which_files_it_is_about(service, photos, names, sent, at_fault):
    files = [("files", (name, photos[each])) for name, each in zip(names, sent, strict=True)]
    answer = service.admin.post("/v1/subjects", data={"subject": "ada"}, files=files).json()
    assert answer["files"] == [{"field": "files", "index": i, "name": names[i]} for i in at_fault]


def test_a_failure_has_words_for_a_person_and_the_field_that_would_mend_it(service, send, photos):
    def enrol(subject):
        files = {"files": photos["grace"]}
        return service.admin.post("/v1/subjects", data={"subject": subject}, files=files)

    crowded = send(service.admin, "explain", "both", subject="grace")
    answers = {
        "face": crowded,
        "replace": enrol("grace"),
        "allow_duplicate": enrol("ada"),
        "subject": send(service.admin, "verify", "grace"),
        None: service.stranger.get("/v1/me"),
    }
    for field, answer in answers.items():
        assert answer.json()["field"] == field and "`" in answer.json()["detail"]
        assert not re.search("`|--|_|Bearer", answer.json()["message"])
    assert len(crowded.json()["faces"]) == 2 and crowded.json()["advice"]
    assert crowded.json()["files"] == [{"field": "photo", "index": 0, "name": "photo.png"}]


def test_nothing_that_was_sent_is_passed_over(service, send, photos):
    form = {"data": {"subject": "grace"}, "files": {"photo": photos["grace"]}}
    answers = [
        ("subject", send(service.door, "verify", "grace", subject=["eileen", "grace"])),
        ("live", send(service.door, "verify", "grace", subject="grace", live=[True, False])),
        ("live", service.door.post("/v1/verify?live=true", **form)),
        ("photo", send(service.admin, "deshadow", "grace", "eileen")),
        ("subject", service.admin.delete("/v1/subjects?subject=grace&subject=eileen")),
        ("subjet", service.admin.get("/v1/log?subjet=grace")),
    ]
    for field, answer in answers:
        assert (answer.status_code, answer.json()["field"]) == (422, field)
    assert "JSON" in service.admin.post("/v1/tokens", json={"name": "x"}).json()["detail"]
    assert len(service.gallery.list()) == 2
