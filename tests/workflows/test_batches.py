import csv
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import relit
from relit.errors import InputError
from relit.io.photo import write_photo
from relit.io.score_writer import ScoreWriter
from relit.workflows import comparing
from relit.workflows.enrolling import enroll_list
from relit.workflows.parallel import Workers, check_scheduler
from relit.workflows.scoring import score_list

HERE = Workers(jobs=1)


def write_list(path, rows, header="subject,path"):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def probes(renders, tmp_path):
    write_photo(tmp_path / "black.png", np.zeros((64, 64), np.uint8))
    rows = [("eileen", "black.png"), ("grace", "absent.png"), *renders.items(), *renders.items()]
    return write_list(tmp_path / "probes.csv", rows)


def test_score_gives_verifys_scores_and_decisions(gallery, probes, tmp_path, caplog):
    result = score_list(gallery, probes, tmp_path / "s.csv", workers=HERE)
    assert (result.probes, result.not_acquired, result.bad_rows) == (6, 1, 1)
    assert "line 3" in caplog.text
    rows = read(tmp_path / "s.csv")
    assert {(row["score"], row["match"]) for row in rows[:4]} == {("nan", "0")}
    for row in rows[4:8]:
        alone = gallery.verify(row["bio_ref_subject_id"], row["probe_key"])
        assert (float(row["score"]), int(row["match"])) == (alone.score, bool(alone))
    assert not (tmp_path / "s.csv.resume").exists()


def test_labels_change_no_score_and_each_probe_is_acquired_once(
    gallery, renders, tmp_path, monkeypatch
):
    acquired, probe_of = [], comparing.probe_of
    monkeypatch.setattr(
        comparing, "probe_of", lambda *given: acquired.append(1) or probe_of(*given)
    )
    rows = [(label, renders["grace"]) for label in ("grace", "eileen")]
    score_list(gallery, write_list(tmp_path / "p.csv", rows), tmp_path / "s.csv", workers=HERE)
    scores = [row["score"] for row in read(tmp_path / "s.csv")]
    assert scores[:2] == scores[2:]
    assert len(acquired) == 2


def test_normalising_changes_scores_but_no_decision(gallery, renders, tmp_path):
    probes, files = write_list(tmp_path / "p.csv", renders.items()), {}
    for norm in ("none", "z", "e"):
        score_list(gallery, probes, tmp_path / "s.csv", norm=norm, workers=HERE)
        rows = read(tmp_path / "s.csv")
        assert [row["match"] for row in rows] == ["1", "0", "0", "1"]
        files[norm] = np.reshape([float(row["score"]) for row in rows], (2, 2))
    np.testing.assert_allclose(files["z"], stats.zscore(files["none"], axis=1))
    np.testing.assert_allclose(files["e"], [[1, -1], [-1, 1]])


@pytest.mark.parametrize("change", [None, "option", "gallery", "engine"])
def test_a_stopped_run_resumes_only_if_nothing_changed(
    gallery, people, probes, tmp_path, monkeypatch, change
):
    append = ScoreWriter.append

    def stop_at_the_fifth(writer, *row):
        if writer.done == 4:
            raise KeyboardInterrupt
        append(writer, *row)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ScoreWriter, "append", stop_at_the_fifth)
        score_list(gallery, probes, tmp_path / "s.csv", workers=HERE)
    if change == "gallery":
        gallery.add("grace", people["eileen"], replace=True, allow_duplicate=True)
    if change == "engine":
        gallery = relit.Gallery(
            gallery.path, engine=relit.Engine(gallery.engine.order.embeddings, tmp_path)
        )
    norm = "z" if change == "option" else "none"
    result = score_list(gallery, probes, tmp_path / "s.csv", norm=norm, workers=HERE)
    assert (result.resumed, result.not_acquired, result.bad_rows) == (0 if change else 4, 1, 1)
    if not change:
        score_list(gallery, probes, tmp_path / "whole.csv", workers=HERE)
        assert (tmp_path / "s.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


def test_processes_give_the_same_file(gallery, probes, tmp_path):
    for jobs in (1, 2):
        score_list(gallery, probes, tmp_path / f"{jobs}.csv", workers=Workers(jobs))
    assert (tmp_path / "1.csv").read_bytes() == (tmp_path / "2.csv").read_bytes()


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_killed_dask_worker_gives_the_same_file(gallery, renders, tmp_path):
    distributed = pytest.importorskip("distributed")
    probes = write_list(tmp_path / "p.csv", [*renders.items()] * 6)
    score_list(gallery, probes, tmp_path / "here.csv", workers=HERE)
    output = tmp_path / "there.csv"
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "silence_logs": 50}
    with (
        distributed.LocalCluster(dashboard_address="127.0.0.1:0", **options) as cluster,
        ThreadPoolExecutor(1) as background,
    ):
        workers = Workers(scheduler=cluster.scheduler_address)
        running = background.submit(score_list, gallery, probes, output, workers=workers)
        while not running.done() and not (output.exists() and read(output)):
            time.sleep(0.005)
        os.kill(cluster.workers[0].pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        assert not running.done()
        running.result(timeout=120)
    assert output.read_bytes() == (tmp_path / "here.csv").read_bytes()


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_lost_scheduler_is_named():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "silence_logs": 50}
    with distributed.LocalCluster(dashboard_address="127.0.0.1:0", **options) as cluster:
        results = Workers(scheduler=cluster.scheduler_address).map(time.sleep, [0.2] * 50)
        next(results)
        cluster.sync(cluster.scheduler.close)
        with pytest.raises(relit.RelitError, match="Lost the Dask scheduler"):
            list(results)


def test_a_scheduler_off_loopback_needs_tls():
    """Only the text of the address is checked here; nothing connects."""
    for address in ("127.0.0.1:8786", "tcp://localhost:8786", "[::1]:1", "tls://a.invalid:8786"):
        check_scheduler(address)
    for address in ("a.invalid:8786", "tcp://127.0.0.1.invalid:8786", "ws://a.invalid:80"):
        with pytest.raises(InputError, match="TLS"):
            check_scheduler(address)
    with pytest.raises(InputError, match="not like"):
        check_scheduler("localhost")


def test_a_bad_row_is_named_and_the_rest_are_enrolled(gallery, portraits, renders, tmp_path):
    rows = [("001", portraits["grace"]), ("b", "absent.png"), ("", "x.png"), ("grace", "x.png")]
    result = enroll_list(
        gallery, write_list(tmp_path / "e.csv", rows), allow_duplicate=True, workers=HERE
    )
    assert [entry.subject for entry in result.entries] == ["001"]
    assert sorted(problem.split("line ")[1][0] for problem in result.problems) == ["3", "4", "5"]
    scores = {gallery.verify(name, renders["grace"]).score for name in ("001", "grace")}
    assert len(scores) == 1
