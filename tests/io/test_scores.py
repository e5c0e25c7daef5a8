import csv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relit.errors import InputError
from relit.io import scores as module
from relit.io.lists import ProbeRow
from relit.io.scores import ScoreWriter, read_scores

CLEAN = """bio_ref_subject_id,probe_subject_id,probe_key,probe_template_id,score,match,probe_tilt
001,001,a,a,0.75,1,-90
1,001,a,a,-0.125,0,-90
001,NA,b,b,nan,0,
1,NA,b,b,nan,0,
"""


@pytest.fixture(params=[1, 3, 1000], ids="chunks of {}".format)
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_CHUNK_ROWS", request.param)

    def read(text):
        (tmp_path / "scores.csv").write_bytes(text.encode())
        return read_scores(tmp_path / "scores.csv")

    return read


def texts(column):
    return [column.labels[code] for code in column.codes]


def probe(subject, key, **extra):
    return ProbeRow(2, subject, key, Path(key), extra)


def write(path, subjects, probes, *, resume=False):
    with ScoreWriter(path, subjects, probes, resume=resume) as writer:
        done = writer.done
        for number in range(done, len(probes)):
            scores = np.arange(len(subjects)) / 3 + number
            writer.append(scores, scores > 1)
    return done


def test_the_writer_gives_the_plain_format(tmp_path):
    probes = [probe("001", "a", tilt="-90"), probe("NA", "b", tilt="")]
    with ScoreWriter(tmp_path / "scores.csv", ["001", "1"], probes) as writer:
        writer.append(np.array([0.75, -0.125], np.float32), np.array([True, False]))
        writer.append([np.nan, np.nan], [False, False])
        assert (tmp_path / "scores.csv").read_text() == CLEAN


def test_a_score_file_survives_spreadsheets(read, resave):
    assert_is_clean(read(resave(CLEAN)))


def test_other_spellings_of_scores_and_matches(read):
    assert_is_clean(read(CLEAN.replace(",", ";").replace(".", ",")))
    assert_is_clean(read(CLEAN.replace("0.75", '"0,75"').replace("nan", "")))
    assert_is_clean(read(CLEAN.replace("score,match", "Score,MATCH").replace(",1,-", ",TRUE,-")))


def assert_is_clean(scores):
    assert texts(scores.reference) == ["001", "1", "001", "1"]
    assert texts(scores.probe_subject) == ["001", "001", "NA", "NA"]
    assert scores.probe_key.labels == ["a", "b"]
    assert np.array_equal(scores.score, [0.75, -0.125, np.nan, np.nan], equal_nan=True)
    assert scores.match.tolist() == scores.genuine.tolist() == [True, False, False, False]
    assert list(scores.extra) == ["tilt"] and texts(scores.extra["tilt"]) == ["-90", "-90", "", ""]


def test_match_and_key_are_optional(read):
    scores = read("probe_template_id,probe_subject_id,bio_ref_subject_id,score\n7,a,b,3")
    assert (scores.match, scores.probe_key.labels, scores.score.tolist()) == (None, ["7"], [3])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("score,", "value,"), "line 1: the header has no column 'score'"),
        (CLEAN.splitlines()[0], "no rows"),
        (CLEAN.replace("-0.125", "low"), "line 3: the score 'low'"),
        ("title\n" + CLEAN.replace("\n", "\n\n").replace("-0.125", "low"), "line 6"),
        (CLEAN.replace("-0.125", "TRUE"), "line 3: the score"),
        (CLEAN.replace("-0.125", "-inf"), "line 3: the score is infinite"),
        (CLEAN.replace("-0.125", ""), "line 3: the score is empty"),
        (CLEAN.replace("-0.125", '"1,250"'), "line 3.*thousands"),
        (CLEAN.replace("-0.125", "-0,125"), "line 3: more cells"),
        (CLEAN.replace("-0.125", "1,2,3,4"), "line 3: more cells"),
        (CLEAN.replace("0.75", "1,2,3,4"), "line 2: more cells"),
        (CLEAN.replace("0.75,1", "0.75,yes please"), "line 2: match"),
        (CLEAN.replace("\n1,NA", "\n,NA"), "line 5: bio_ref_subject_id is empty"),
        (CLEAN + "Total,,,,0.625,1", "line 6: probe_key is empty"),
        (CLEAN + "001,c,c.pn", "line 6: probe_template_id is empty"),
        (CLEAN + '"open', "quotation mark"),
    ],
)
def test_bad_input_names_file_and_line(read, text, cause):
    with pytest.raises(InputError, match=rf"scores\.csv.*{cause}"):
        read(text)


@given(
    st.lists(
        st.text("=+-@'\",;\n1a é", min_size=1, max_size=5).map(str.strip).filter(bool),
        min_size=1,
        max_size=4,
        unique=True,
    )
)
def test_names_stay_text_and_come_back(tmp_path_factory, names):
    path = tmp_path_factory.mktemp("names") / "scores.csv"
    write(path, names, [probe(names[0], names[-1], key_=names[0])])
    scores = read_scores(path)
    assert texts(scores.reference) == names
    assert scores.probe_key.labels == [names[-1]] and scores.extra["key_"].labels == [names[0]]
    assert scores.score == pytest.approx(np.arange(len(names)) / 3, rel=1e-15)
    with path.open(encoding="utf-8", newline="") as file:
        for cell in (cell for row in csv.reader(file) for cell in row):
            assert cell[0] not in "=+-@" or (cell[1:].isdigit() and cell[0] in "+-")


def test_a_run_killed_at_any_byte_resumes_to_the_same_file(tmp_path):
    path, subjects = tmp_path / "scores.csv", ["=a", "é,\nb"]
    probes = [probe("=a", "1.png", note="two\nlines"), probe("", "1.png", note="")]
    write(path, subjects, probes)
    whole, kept = path.read_bytes(), []
    for length in range(len(whole) + 1):
        path.write_bytes(whole[:length])
        kept.append(write(path, subjects, probes, resume=True))
        assert path.read_bytes() == whole
    assert kept == sorted(kept) and kept[-2:] == [1, 2]


def test_another_run_is_not_resumed(tmp_path):
    path, probes = tmp_path / "scores.csv", [probe("a", "1.png"), probe("a", "2.png")]
    write(path, ["a", "b"], probes)
    whole = path.read_bytes()
    for subjects, listed in [
        (["a"], probes),
        (["a", "b", "c"], probes),
        (["a", "b"], probes[::-1]),
        (["a", "b"], probes[:1]),
    ]:
        with pytest.raises(InputError, match="cannot be resumed"):
            write(path, subjects, listed, resume=True)
        assert path.read_bytes() == whole
