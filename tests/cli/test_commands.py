import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from relit.io.photo import write_photo
from relit.matching import matchers


@pytest.fixture
def black(tmp_path):
    write_photo(tmp_path / "black.png", np.zeros((64, 64), np.uint8))
    return tmp_path / "black.png"


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "relit", *map(str, arguments)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_help_and_verify_import_little(gallery_file, renders):
    assert not imported_by("--help") & {"numpy", "rich", "cv2"}
    heavy = {"pandas", "trimesh", "matplotlib", "torch", "scipy.spatial", "scipy.sparse", "loky"}
    assert not imported_by("verify", gallery_file, "grace", renders["grace"]) & heavy


def test_verify_exits_with_its_decision(cli, gallery_file, renders, black):
    cases = {0: renders["grace"], 1: renders["eileen"], 3: black}
    for (status, photo), name in zip(
        cases.items(), ("match", "no_match", "not_acquired"), strict=True
    ):
        run = cli("verify", gallery_file, "grace", photo, "--json")
        assert (run.status, json.loads(run.out)["decision"]) == (status, name)
    assert json.loads(run.out)["reason"]


def test_every_error_exits_with_2(cli, gallery_file, renders, tmp_path, monkeypatch):
    photo = renders["grace"]
    for *arguments, message in (
        (gallery_file, "nobody", photo, "not enrolled"),
        (gallery_file, "grace", "absent.png", "absent.png"),
        (tmp_path / "absent.db", "grace", photo, "no gallery"),
        (photo, "grace", photo, "not a relit gallery"),
        (gallery_file, "grace", photo, "--fmr", "1e-12", "needs"),
        (gallery_file, "grace", photo, "--matcher", "best", "no matcher"),
        (gallery_file, "Missing"),
    ):
        run = cli("verify", *arguments)
        assert (run.status, run.out) == (2, "")
        assert message in run.err
        assert "Traceback" not in run.err
    monkeypatch.setitem(matchers.MATCHERS, "fusion", lambda pair: 1 / 0)
    assert cli("verify", gallery_file, "grace", photo).status == 2


def test_identify_prints_a_line_for_every_photo(cli, gallery_file, renders, black):
    run = cli("identify", gallery_file, "absent.png", black, renders["grace"], "--json", "--top", 1)
    lines = [json.loads(line) for line in run.out.splitlines()]
    assert [line["decision"] for line in lines] == ["error", "not_acquired", "match"]
    assert [line["subject"] for line in lines] == [None, None, "grace"]
    assert (run.status, lines[2]["path"], len(lines[2]["candidates"])) == (
        2,
        str(renders["grace"]),
        1,
    )
    assert "match, grace" in cli("identify", gallery_file, renders["grace"]).out


def test_enrol_list_and_remove_under_a_key(cli, portraits, tmp_path):
    (tmp_path / "key").write_text("a key for the tests\n")
    path, key = tmp_path / "new.db", ("--key-file", tmp_path / "key")
    terms = "--consent", "form 7", "--expires", "2999-01-01", "--shape-only"
    assert "shape only" in cli("enroll", path, "Zoe\u0308", portraits["grace"], *terms, *key).out
    entry = json.loads(cli("list", path, "--json", *key).out)
    assert (entry["subject"], entry["consent"], entry["expires"][:4]) == ("Zoë", "form 7", "2999")
    assert "expires 2999-01-01" in cli("list", path, *key).out
    assert cli("list", path).status == 2
    assert cli("remove", path, "Zoë", *key).status == 0
    assert cli("list", path, *key) == (0, "", "")


def test_a_list_with_a_bad_row_exits_with_2(cli, gallery_file, renders, tmp_path):
    listed, scores = tmp_path / "list.csv", tmp_path / "scores.csv"
    listed.write_text("subject,path\nann,absent\x1b[2J.png\n")
    run = cli("enroll", tmp_path / "new.db", "--list", listed)
    assert (run.status, "line 2" in run.err, "\x1b" in run.err) == (2, True, False)
    assert not (tmp_path / "new.db").exists()
    listed.write_text(listed.read_text() + f"grace,{renders['grace']}\n")
    run = cli("score", gallery_file, listed, "-o", scores, "--jobs", 1)
    assert (run.status, "1 bad row" in run.out) == (2, True)
    assert cli("report", scores, "-o", tmp_path / "report.html").status == 0


def test_no_output_replaces_an_input(cli, gallery, renders, tmp_path):
    photo, listed = shutil.copy(renders["grace"], tmp_path), tmp_path / "list.csv"
    listed.write_text("subject,path\ngrace,grace.png\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for command in (
        ("verify", gallery.path, "grace", photo, "--explain", photo),
        ("relight", gallery.path, "grace", photo, "-o", photo),
        ("export", gallery.path, "grace", "-o", gallery.path),
        *(("score", gallery.path, listed, "-o", each) for each in (gallery.path, listed, photo)),
    ):
        assert "would replace the input" in cli(*command).err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_no_output_replaces_a_file_of_another_kind(cli, gallery, renders, tmp_path):
    listed, scores = tmp_path / "list.csv", tmp_path / "scores.csv"
    listed.write_text("subject,path\n" + "".join(f"{a},{b}\n" for a, b in renders.items()))
    pair, one = (gallery.path, "grace", renders["grace"]), ("--jobs", 1)
    commands = {
        scores.name: ("score", gallery.path, listed, *one, "-o"),
        "report.html": ("report", scores, "-o"),
        "why.png": ("verify", *pair, "--explain"),
        "face.glb": ("export", *pair[:2], "-o"),
        "face.obj": ("export", *pair[:2], "-o"),
    }
    for name, command in commands.items():
        for content in (gallery.path.read_bytes(), b"subject,path\nann,a.png\n"):
            (output := tmp_path / name).write_bytes(content)
            assert "will not replace" in cli(*command, output).err
            assert output.read_bytes() == content
        output.unlink()
        assert [cli(*command, output).status for _ in range(2)] == [0, 0]


@pytest.mark.skipif(sys.platform == "win32", reason="needs modes")
def test_files_that_show_an_enrolled_face_are_their_owners_alone(
    cli, gallery_file, renders, tmp_path
):
    for name in ("face.glb", "face.obj"):
        cli("export", gallery_file, "grace", "-o", tmp_path / name)
    cli("relight", gallery_file, "grace", renders["grace"], "-o", tmp_path / "relit.png")
    cli("verify", gallery_file, "grace", renders["grace"], "--explain", tmp_path / "why.png")
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600] * 6


@pytest.mark.parametrize("start", ["data:image/png;base64,", ""])
def test_a_photo_given_as_text_is_not_echoed(cli, gallery_file, start):
    run = cli("identify", gallery_file, start + "iVBORw0KGgo" * 60, "--json")
    assert (run.status, "iVBOR" in run.out + run.err) == (2, False)


@pytest.mark.parametrize(("shape", "status"), [((2, 900_000), 2), ((2, 60_000), 3)])
def test_a_thin_photo_is_not_searched(cli, gallery_file, shape, status, tmp_path, monkeypatch):
    write_photo(tmp_path / "thin.png", np.zeros(shape, np.uint8))
    monkeypatch.delattr("relit.shape.finder.propose")
    run = cli("verify", gallery_file, "grace", tmp_path / "thin.png")
    assert (run.status, "Traceback" in run.err) == (status, False)


def test_the_version_is_shown(cli):
    assert re.fullmatch(r"relit \d+\.\d+\.\d+\n", cli("--version").out)


def test_pictures_are_written(cli, gallery_file, renders, black, tmp_path):
    pair = gallery_file, "grace", renders["grace"]
    assert cli("verify", *pair, "--explain", tmp_path / "why.png").status == 0
    assert cli("relight", *pair, "-o", tmp_path / "relit.png").status == 0
    with Image.open(tmp_path / "why.png") as why, Image.open(tmp_path / "relit.png") as relit:
        assert (why.width, relit.size) == (4 * 256, (256, 256))
    assert cli("relight", gallery_file, "grace", black, "-o", tmp_path / "no.png").status == 3


def test_the_demo_tells_its_two_people_apart(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = cli("demo")
    near, *_, stranger = (line for line in run.out.splitlines() if "Plain embedding: " in line)
    assert (run.status, near[-13:], stranger[-16:]) == (0, "relit: match.", "relit: no match.")
    assert "renders of the enrolled faces" in run.out
    assert [path.name for path in tmp_path.iterdir()] == ["relit-demo.png"]


def test_models_are_listed_and_checked(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("RELIT_MODELS", str(tmp_path))
    assert (cli("models").status, list(tmp_path.iterdir())) == (0, [])
    (tmp_path / "face_landmark.tflite").write_bytes(b"cut short")
    run = cli("models")
    assert (run.status, run.out.count("damaged "), run.out.count("absent ")) == (2, 1, 5)


def test_the_readme_and_python_page_run(cli, portraits, renders, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("front", "left", "right"):
        shutil.copy(portraits["grace"], f"{name}.jpg")
    shutil.copy(renders["grace"], "door.jpg")
    Path("enroll.csv").write_text("subject,path\nada,front.jpg\nbob,bob.png\n")
    shutil.copy(portraits["eileen"], "bob.png")
    Path("probes.csv").write_text("subject,path\nada,door.jpg\n")
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    root = Path(__file__).parents[2]
    text = "".join((root / page).read_text("utf-8") for page in ("README.md", "docs/python.md"))
    for line in re.findall(r"(?m)^relit (\w+ people\.db .*)", text):
        assert cli(*line.split()).status == 0
    for block in re.findall(r"(?s)```python\n(.*?)```", text):
        exec(block, {})
    printed = capsys.readouterr().out
    assert "Welcome, Ada\nmatch" in printed
    shutil.copy(renders["eileen"], "door.jpg")
    exec(block, {})
    own, other = (
        np.float64(re.findall(r"GS (.*), CW-SSIM (.*)", each)[0])
        for each in (printed, capsys.readouterr().out)
    )
    assert (own > other + 0.1).all()
    assert len(Path("scores.csv").read_text().splitlines()) == 3
