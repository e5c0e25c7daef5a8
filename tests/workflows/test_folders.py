import shutil
from pathlib import Path

import pytest

import relit
from relit.errors import InputError
from relit.io.scan import write_scan
from relit.workflows.folders import read_enrolment_folder

LITTER = ("Thumbs.db", ".DS_Store", "._a.jpg", "desktop.ini", "IMG_1.AAE", "~$form.docx")


def make(folder, *files):
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"some bytes")


def test_a_folder_enrols_and_a_rerun_skips(cli, portraits, tmp_path):
    staff, path = tmp_path / "staff", tmp_path / "people.db"
    make(staff, *LITTER, "__MACOSX/001/a.jpg", "Broken/a.jpg", "Nobody/Thumbs.db")
    for name, photo in (("001", "grace"), ("Zoe\u0308 K", "eileen")):
        make(staff / name, *LITTER, "@eaDir/a.jpg")
        shutil.copy(portraits[photo], staff / name / "IMG_1.PNG")
    command = ("enroll", path, "--folder", staff, "--jobs", 1, "--consent", "form 1")
    run = cli(*command)
    assert (run.status, run.out) == (2, "Enrolled 2 subjects; 2 refused\n")
    refusals = sorted(line for line in run.err.splitlines() if not line.startswith("Enrolling"))
    assert [line.split(":")[0] for line in refusals] == ["Refused 'Broken'", "Refused 'Nobody'"]
    assert str(Path("Broken", "a.jpg")) in refusals[0]
    entries = relit.Gallery(path).list()
    assert [(x.subject, x.consent) for x in entries] == [("001", "form 1"), ("Zoë K", "form 1")]
    for name in ("Broken", "Nobody"):
        shutil.rmtree(staff / name)
    assert cli(*command).status == 2
    assert cli(*command, "--skip-existing")[:2] == (
        0,
        "Enrolled 0 subjects; 2 skipped; 0 refused\n",
    )
    assert relit.Gallery(path).list() == entries
    for bad in (("--skip-existing", "--replace"), ("--add",), ("--list", "a.csv"), ("ada",)):
        assert cli(*command, *bad).status == 2


def test_a_list_skips_those_who_are_enrolled_even_if_their_files_are_gone(cli, gallery, tmp_path):
    (listed := tmp_path / "list.csv").write_text("subject,path\ngrace,gone.jpg\neileen,\n")
    run = cli("enroll", gallery.path, "--list", listed, "--skip-existing")
    assert (run.status, run.out) == (0, "Enrolled 0 subjects; 2 skipped; 0 refused\n")


def test_what_is_left_out_is_said_but_for_litter(tmp_path, caplog):
    make(
        tmp_path,
        "loose.jpg",
        "list.csv",
        "ada/a.heic",
        "ada/b.MOV",
        "ada/form.pdf",
        "ada/old/c.jpg",
    )
    assert [row.path.name for row in read_enrolment_folder(tmp_path)] == ["a.heic", "b.MOV"]
    said = [Path(each.args[0]).name for each in caplog.records]
    assert said == ["loose.jpg", "form.pdf", "old"]
    for folder, message in (
        ("ada/old", "no subfolders"),
        ("typo", "Cannot"),
        ("list.csv", "Cannot"),
    ):
        with pytest.raises(InputError, match=message):
            read_enrolment_folder(tmp_path / folder)


@pytest.mark.parametrize("name", ["face.obj", "Mon Été.obj", "face.ply"])
def test_a_scans_texture_is_no_photo(name, people, tmp_path, caplog):
    make(tmp_path / "ada", "e.obj.png")
    write_scan(tmp_path / "ada" / name, people["grace"].face.to_scan())
    assert {row.path.name for row in read_enrolment_folder(tmp_path)} == {name, "e.obj.png"}
    assert not caplog.records
