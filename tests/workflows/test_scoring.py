import csv

import pytest
from clips_for_tests import encoded, head

from relit.io.photo import write_photo
from relit.workflows.parallel import Workers
from relit.workflows.scoring import score_by_each, score_list

HERE = Workers(jobs=1)


def scores(path):
    with path.open(newline="") as file:
        return [float(row["score"]) for row in csv.DictReader(file)]


@pytest.fixture
def probes(people, tmp_path):
    frames = [head(people["grace"], yaw) for yaw in (0, 10, 20)]
    for index, frame in enumerate(frames):
        write_photo(tmp_path / "burst" / f"{index}.png", frame)
    (tmp_path / "clip.mp4").write_bytes(encoded(frames))
    (tmp_path / "probes.csv").write_text("subject,path\ngrace,burst\ngrace,clip.mp4\n")
    return tmp_path / "probes.csv"


def test_a_listed_folder_or_video_scores_as_it_verifies(gallery, probes, tmp_path):
    score_list(gallery, probes, tmp_path / "s.csv", workers=HERE)
    pairs = [(name, tmp_path / x) for x in ("burst", "clip.mp4") for name in ("eileen", "grace")]
    assert scores(tmp_path / "s.csv") == [gallery.verify(*pair).score for pair in pairs]


def test_several_matchers_each_give_the_file_that_they_give_alone(cli, gallery, probes, tmp_path):
    both = ["--matcher", "fusion", "--matcher", "relit-gs"]
    assert cli("score", gallery.path, probes, "-o", tmp_path / "s.csv", "-j", 1, *both).status == 0
    for name in ("fusion", "relit-gs"):
        score_list(gallery, probes, tmp_path / "alone.csv", matcher=name, workers=HERE)
        assert (tmp_path / f"s-{name}.csv").read_bytes() == (tmp_path / "alone.csv").read_bytes()


def test_a_stopped_run_goes_on_but_an_own_matcher_starts_again(gallery, probes, tmp_path):
    calls = []

    def failing_once(pair):
        calls.append(pair)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return pair.score

    outputs = {tmp_path / "a.csv": "fusion", tmp_path / "b.csv": failing_once}
    with pytest.raises(KeyboardInterrupt):
        score_by_each(gallery, probes, outputs, workers=HERE)
    assert [x.resumed for x in score_by_each(gallery, probes, outputs, workers=HERE)] == [1, 0]
    assert scores(tmp_path / "a.csv") == scores(tmp_path / "b.csv")


def test_own_matchers_run_in_worker_processes(gallery, probes, tmp_path):
    outputs = {
        tmp_path / "a.csv": "relit.matching.matchers:_embedding",
        tmp_path / "b.csv": lambda pair: -pair.score,
    }
    score_by_each(gallery, probes, outputs, workers=Workers(jobs=2))
    assert scores(tmp_path / "a.csv")[1] == pytest.approx(
        gallery.verify("grace", tmp_path / "burst", matcher="embedding").score
    )
    assert scores(tmp_path / "b.csv")[1] == pytest.approx(
        -gallery.verify("grace", tmp_path / "burst").score
    )
