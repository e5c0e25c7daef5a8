"""relit as its users meet it: from the manual's commands, on their files, with no network."""

import io
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from relit.io.colour import to_integers
from relit.io.depth import write_depth
from relit.io.scan import write_scan
from relit.shape.landmarks import View
from relit.shape.picture import render
from relit.shape.pose import Pose

ROOT = Path(__file__).parents[1]
# These need a cluster, a port, or more people than a test has; other tests cover them.
ELSEWHERE = re.compile(r"--scheduler|^relit (serve|train)|--fmr 0.001")


def test_the_manuals_commands_run(cli, engine, people, portraits, renders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    for name in (
        "front",
        "left",
        "right",
        "photo",
        "door",
        "one",
        "two",
        "holiday/a",
        "staff/di/a",
    ):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(portraits["grace"], f"{name}.jpg")
    Path("crops").mkdir()
    shutil.copy(renders["eileen"], "crops/a.png")
    face = people["eileen"].face
    write_scan("scan.obj", face.to_scan())
    Image.fromarray(to_integers(face.texture)).save("skin.jpg")
    view = View(Pose(np.diag([1.0, -1, -1]), 525 / 600, np.array([319.5, 239.5]), 1 / 600))
    raster = face.surface.draw(view, (480, 640), 128)
    write_depth("depth.png", np.where(raster.covered, raster.depth + 600, 0))
    Image.fromarray(to_integers(render(face, view, (480, 640)))).save("photo.png")
    Path("enroll.csv").write_text("subject,path\neve,photo.png\n")
    Path("probes.csv").write_text("subject,path\nada,door.jpg\nbob,crops/a.png\n")
    Path("groups.csv").write_text("subject,team\nada,red\nbob,blue\n")
    Path("gallery.key").write_text("correct horse battery staple")

    ran = 0
    for page in ("commands", "data-protection", "lighting", "reports", "depth"):
        text = (ROOT / "docs" / f"{page}.md").read_text("utf-8").replace("*.", "a.")
        for block in re.findall(r"(?ms)^```\w*\n(.*?)^```", text):
            if not engine.embedders and "embedding" in block:
                continue
            for line in re.findall(r"(?m)^relit .*", block):
                if not ELSEWHERE.search(line):
                    # The manual's people outnumber the test's faces.
                    line += " --allow-duplicate" * line.startswith("relit enroll")
                    run = cli(*shlex.split(line.replace("gallery.db", "people.db"))[1:])
                    assert run.status == 0, f"{line}\n{run.err}"
                    ran += 1
    assert ran > 12


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def sideways(image):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(image.transpose(Image.Transpose.ROTATE_90), "PNG", exif=exif)


def heic(image):
    pillow_heif.from_pillow(image).save(file := io.BytesIO(), quality=97)
    return file.getvalue()


LOSSLESS = {
    "EXIF turn": sideways,
    "BMP": lambda image: saved(image, "BMP"),
    "RGBA TIFF": lambda image: saved(image.convert("RGBA"), "TIFF"),
    "strided array": lambda image: np.asfortranarray(image),
}
NEARLY = {
    "12 of 16 bits": lambda i: cv2.imencode(".png", np.uint16(i)[..., ::-1] * 16)[1].tobytes(),
    "CMYK": lambda image: saved(image.convert("CMYK"), "JPEG", quality=97),
    "HEIC": heic,
    "WebP": lambda image: saved(image, "WEBP", quality=97),
}


@pytest.mark.parametrize("form", [*LOSSLESS, *NEARLY])
def test_a_photo_scores_the_same_however_it_was_saved(form, gallery, renders):
    with Image.open(renders["grace"]) as image:
        photo = (LOSSLESS | NEARLY)[form](image.convert("RGB"))
    expected, found = (gallery.verify("grace", each) for each in (renders["grace"], photo))
    assert found
    assert found.score == pytest.approx(expected.score, rel=1e-6 if form in LOSSLESS else 0.25)


def test_with_the_models_in_place_no_command_opens_a_connection(gallery, renders, tmp_path):
    program = """
import os, sys
sys.addaudithook(lambda event, _: event.startswith(("socket.conn", "socket.geta")) and os._exit(9))
from relit.cli import main
main(sys.argv[1:])
"""
    for arguments in (
        ["verify", gallery.path, "grace", renders["grace"], "--explain", tmp_path / "why.png"],
        ["deshadow", renders["grace"], "-o", tmp_path / "clear", "--jobs", "1"],
    ):
        command = [sys.executable, "-c", program, *map(str, arguments)]
        assert subprocess.run(command, capture_output=True, check=False).returncode == 0
