import json

import numpy as np
import pytest

from relit.errors import InputError
from relit.io import limits
from relit.io.depth import Camera
from relit.io.lists import read_enrolment_list, read_groups, read_landmarks, read_probe_list
from relit.io.scores import read_scores

ENROLMENT = "subject,path,depth,fx,fy,cx,cy\n001,a/é 1.png,a/d.png,365.5,365,59,74\nNA,b.glb,,,,,\n"


@pytest.fixture
def file(tmp_path):
    def write(content, name="list.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def test_an_enrolment_list_survives_spreadsheets(file, tmp_path, resave):
    assert_is_enrolment(read_enrolment_list(file(resave(ENROLMENT))), tmp_path)


def test_an_enrolment_list_as_people_type_it(file, tmp_path):
    for text in (
        ENROLMENT.replace(",", ";").replace("365.5", "365,5"),
        ENROLMENT.replace("365.5", '"365,5"'),
        ENROLMENT.replace("/", "\\").replace(",,,,,", ""),
        ENROLMENT.replace("subject,path", '"Subject",PATH '),
    ):
        assert_is_enrolment(read_enrolment_list(file(text)), tmp_path)


def assert_is_enrolment(rows, tmp_path):
    assert [(row.subject, row.path, row.depth, row.camera, row.problem) for row in rows] == [
        ("001", tmp_path / "a/é 1.png", tmp_path / "a/d.png", Camera(365.5, 365, 59, 74), None),
        ("NA", tmp_path / "b.glb", None, None, None),
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",a.png", "subject is empty"),
        ("x,", "path is empty"),
        ("x,,d.png", "needs its camera"),
        ("x,,d.png,1,1,,1", "Fill in cx"),
        ("x,,d.png,wide,1,1,1", "'wide' is not a number"),
        ('x,,d.png,"1,050",1,1,1', "thousands"),
        ("x,,d.png,-5,1,1,1", "above zero"),
        ("x,,d.png,365,5,365,5,59,74", "more cells"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_go_on(file, row, cause):
    rows = read_enrolment_list(file(f"{ENROLMENT}\n{row}\nlast,c.png"))
    assert [row.problem is None for row in rows] == [True, True, False, True]
    assert "list.csv, line 5" in rows[2].problem and cause in rows[2].problem


@pytest.mark.parametrize("number", ["1365,5", "1.365,5", "1,365.5", "1\u00a0365,5", "1,3655E3"])
def test_numbers_in_any_locale(file, number):
    (row,) = read_enrolment_list(file(f"subject;depth;fx;fy;cx;cy\na;d.png;{number};1;1;1"))
    assert row.camera.fx == 1365.5


def test_one_camera_may_serve_a_whole_list(file):
    camera = Camera(500, 500, 1, 2)
    assert read_enrolment_list(file("subject,depth\na,d.png"), camera=camera)[0].camera == camera


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("subject,path\n,\n", "no rows"),
        ("title\nname,path\na,b", "line 2: the header has no column 'subject'"),
        ("subject,path,Path\na,b,c", "twice"),
        ('subject,path\n"a,b\nc,d\n', "line 2: a quotation mark"),
        (ENROLMENT.encode("cp1252"), "UTF-8"),
        (ENROLMENT.encode("utf-16"), "UTF-8"),
        ("subject,path\n" + "a,b\n" * (limits.MAX_LIST_ROWS + 1), "the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_by_name(file, content, cause):
    with pytest.raises(InputError, match=rf"list\.csv.*{cause}"):
        read_enrolment_list(file(content))


def test_probes_keep_their_key_and_other_columns(file, tmp_path):
    first, second = read_probe_list(file('Path,Light Angle\n.\\a.png,"-9,\n5"\n,x'))
    assert (first.subject, first.key, first.path) == ("", ".\\a.png", tmp_path / "a.png")
    assert first.extra == {"light_angle": "-9,\n5"}
    assert "line 4" in second.problem


def test_groups(file):
    text = "subject;age;site\n001;old;\n1;young;x\n"
    assert read_groups(file(text)) == {"age": {"001": "old", "1": "young"}, "site": {"1": "x"}}
    with pytest.raises(InputError, match="line 4"):
        read_groups(file(text + "1;old;x"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "1.5,2\n3,4\n"),
        ("a.csv", "\ufeffPoints\nName,Y,X\neye,2,1.5\n,,\nnose,4,3"),
        ("a.csv", "x;y\r\n1,5;2\r\n3;4"),
        ("a.txt", "# points\n 1.5  2\n3 4e0"),
        ("a.pts", "version: 1\nn_points: 2\n{\n2.5 3\n4 5\n}\n"),
        ("a.json", "[[1.5, 2], [3, 4]]"),
        ("a.json", '{"landmarks": [{"x": 1.5, "y": 2}, {"x": 3, "y": 4}], "photo": "a.png"}'),
        (
            "a.ljson",
            json.dumps(
                {"version": 3, "groups": {"face": {"landmarks": {"points": [[2, 1.5], [4, 3]]}}}}
            ),
        ),
    ],
)
def test_landmarks(file, name, text):
    assert np.array_equal(read_landmarks(file(text, name)), [[1.5, 2], [3, 4]])


@pytest.mark.parametrize(
    "text", ["x,y", "1,2\n3,four", "0,1,2\n1,3,4", "1,nan", "n_points: 2\n{\n1 2"]
)
def test_bad_landmarks_are_refused(file, text):
    with pytest.raises(InputError, match=r"points\.txt"):
        read_landmarks(file(text, "points.txt"))


def test_landmarks_take_numbers_as_lists_do_and_drop_no_point(tmp_path):
    path = tmp_path / "marks.csv"
    path.write_text('x,y\npx,px\n"1,300.5",2\nx,y\n3,4\n')
    assert read_landmarks(path).tolist() == [[1300.5, 2], [3, 4]]
    path.write_text("x,y\n#1,2\n#N/A,2\n3,4\n")
    with pytest.raises(InputError, match="line 3: '#n/a' is not a number"):
        read_landmarks(path)


def test_both_spellings_of_an_accent_name_one_person(tmp_path):
    path = tmp_path / "list.csv"
    path.write_text("subject,path\nJose\u0301,Jose\u0301.png\n", encoding="utf-8")
    (row,) = read_probe_list(path)
    assert (row.subject, row.key) == ("Jos\xe9", "Jose\u0301.png")
    header = "bio_ref_subject_id,probe_subject_id,probe_key,score\n"
    path.write_text(header + "Jos\xe9,Jose\u0301,a.png,1\n", encoding="utf-8")
    assert read_scores(path).genuine.all()
