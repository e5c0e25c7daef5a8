import csv
import gc
import io
import json
import os
import random
import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stored import KEY, add, all_bytes, in_a_fresh_process

import relit
from relit.errors import GalleryError, InputError
from relit.gallery import spool
from relit.gallery.entries import UnknownSubjectError
from relit.gallery.log import Event, Log, csv_lines
from relit.gallery.store import Store
from relit.io.score_writer import from_text

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals and modes")
PINNED = Path(__file__).parents[1] / "pinned"


@pytest.fixture
def store(tmp_path):
    made = Store(tmp_path / "people.db")
    add(made, "Ada Lovelace")
    return made


def brief(events):
    return [(each.action, each.outcome, each.subject, each.token) for each in events]


def test_decisions_exports_and_changes_are_logged_with_their_token(gallery, portraits, tmp_path):
    with gallery.log.by("door"):
        gallery.verify("grace", portraits["grace"])
        gallery.verify("grace", portraits["eileen"])
        gallery.verify("grace", np.zeros((99, 99, 3), np.uint8))
        with pytest.raises(UnknownSubjectError):
            gallery.verify("hunter2", portraits["grace"])
        gallery.edit("grace", consent="form 9")
    with gallery.log.paused():
        gallery.identify(portraits["grace"])
    gallery.identify(portraits["eileen"])
    gallery.explain("eileen", portraits["eileen"])
    gallery.export("grace")
    assert brief(relit.Gallery(gallery.path).log.read())[2:] == [
        ("verify", "match", "grace", "door"),
        ("verify", "no_match", "grace", "door"),
        ("verify", "not_acquired", "grace", "door"),
        ("verify", "not_enrolled", None, "door"),
        ("edit", "done", "grace", "door"),
        ("identify", "match", "eileen", None),
        ("verify", "match", "eileen", None),
        ("export", "done", "grace", None),
    ]
    assert b"hunter2" not in all_bytes(tmp_path)


def test_the_command_line_logs_and_leaves_one_file(cli, gallery, portraits, tmp_path):
    assert cli("verify", gallery.path, "grace", portraits["grace"]).status == 0
    gc.collect()  # As the end of the process would.
    assert list(tmp_path.iterdir()) == [gallery.path]
    gallery.edit("grace", name="=1+1; é")
    only = ("--action", "verify", "--outcome", "match", "--subject", "=1+1; é")
    (row,) = csv.DictReader(io.StringIO(cli("log", gallery.path, *only, "--csv").out))
    fields = json.loads(cli("log", gallery.path, *only, "--json").out)
    assert (row["subject"], fields["subject"]) == ("'=1+1; é", "=1+1; é")
    assert row["time"] == fields["time"]
    assert cli("log", gallery.path, "--limit", 1).out.split("\t")[1:3] == ["edit", "done"]
    for bad in (("--csv", "--json"), ("--outcome", "matched"), ("--since", "today")):
        assert cli("log", gallery.path, *bad).status == 2
    assert cli("log", gallery.path, "--keep-days", 30).status == 0
    assert gallery.log.days == 30


def test_scoring_a_list_is_no_decision(cli, gallery, portraits, tmp_path):
    (listed := tmp_path / "list.csv").write_text(f"subject,path\ngrace,{portraits['grace']}\n")
    assert cli("score", gallery.path, listed, "-o", tmp_path / "s.csv", "-j", 1).status == 0
    assert {each.action for each in gallery.log.read()} == {"enroll"}


def test_filters_agree_with_a_plain_search(store, clock, monkeypatch):
    monkeypatch.setattr(spool, "_MOVE_EVERY_BYTES", 200_000)
    add(store, "bob")
    log, rng = Log(store), random.Random(0)
    for count in range(2500):
        clock(count / 1000)
        with log.by(rng.choice(["east", "west", None])):
            name = rng.choice(["Ada Lovelace", "bob", "nobody"])
            log.record(rng.choice(["verify", "identify"]), name, rng.choice(["match", "no_match"]))
    unmoved, events = list(log.rows()), log.read()
    assert (len(events), unmoved) == (2502, list(log.rows()))
    assert events == sorted(events, key=lambda each: each.time)
    assert log.read(since=events[700].time, until=events[2400].time) == events[700:2400]
    assert log.read(since="0001-01-01", until="9999-01-01", limit=3) == events[-3:]
    wanted = {"subject": "bob", "token": "east", "action": "verify", "outcome": "match"}
    for given_ in (*({name: x} for name, x in wanted.items()), wanted):
        found = [x for x in events if all(getattr(x, k) == v for k, v in given_.items())]
        assert log.read(**given_) == found != []
    assert log.read(subject="nobody") == []
    with pytest.raises(InputError):
        log.read(limit=0)


def test_a_rename_or_replacement_keeps_a_persons_events_and_erasure_takes_the_name(store, tmp_path):
    log = Log(store)
    log.record("verify", "Ada Lovelace", "match")
    add(store, "Ada Lovelace", replacing=True)
    store.edit("Ada Lovelace", lambda entry: replace(entry, subject="Ada King"))
    assert [x.action for x in log.read(subject="Ada King")] == [
        "enroll",
        "verify",
        "replace",
        "edit",
    ]
    log.record("verify", "Ada King", "no_match")
    store.remove("Ada King")
    log.record("verify", "Ada King", "not_enrolled")
    assert [x.subject for x in log.read()] == [None] * 7
    assert b"Ada " not in all_bytes(tmp_path)
    add(store, "Ada King")
    assert [x.action for x in log.read(subject="Ada King")] == ["enroll"]


def test_erasure_by_expiry_takes_the_name_and_is_no_tokens_doing(store, clock, tmp_path):
    add(store, "Bob Visitor", expires=datetime.now(UTC) + timedelta(days=1))
    log = Log(store)
    log.record("verify", "Bob Visitor", "match")
    for days in (2, 4):
        clock(days)
        with log.by("door"):
            store.purge()
    assert brief(log.read())[2:] == [
        ("verify", "match", None, None),
        ("expire", "done", None, None),
    ]
    assert b"Visitor" not in all_bytes(tmp_path)


def test_old_events_go_but_one_wrong_clock_loses_none(store, clock):
    log = Log(store)
    with log.by("an old door"):
        log.record("verify", "Ada Lovelace", "match")
    for days, count in ((89, 2), (900, 0), (0, 2), (950, 0), (1, 2), (91, 0)):
        clock(days)
        assert len(log.read()) == count
        assert b"an old door" in store.database.path.read_bytes()
    clock(92.1)
    log.tidy()
    assert b"an old door" not in store.database.path.read_bytes()
    log.keep(2)
    clock(95)
    assert log.read() == []
    for bad in (0, 1.5, 10**9):
        with pytest.raises(InputError):
            log.keep(bad)


def test_an_encrypted_log_shows_nothing_and_notices_a_change(tmp_path):
    store = Store(tmp_path / "locked.db", KEY)
    add(store, "Ada Lovelace")
    log = Log(store)
    with log.by("front door"):
        for outcome in ("match", "not_acquired"):
            log.record("verify", "Ada Lovelace", outcome)
    seen = b"".join(sealed for _, sealed in spool.Spool(store.database.path).waiting())
    assert len(log.read()) == 3
    seen += all_bytes(tmp_path)
    assert not [each for each in (b"Ada L", b"front door", b"verify", b"match") if each in seen]
    with closing(sqlite3.connect(store.database.path)) as connection, connection:
        assert len(connection.execute("SELECT DISTINCT length(event) FROM log").fetchall()) == 1
        connection.execute("UPDATE log SET time = time - 1")
    with pytest.raises(GalleryError, match="altered"):
        log.read()


def test_logging_leaves_the_caches_be_in_every_process(store):
    other = Store(store.database.path)
    before = store.version(), other.version()
    Log(store).record("verify", "Ada Lovelace", "match")
    Log(store).tidy()
    assert (store.version(), other.version()) == before
    add(store, "bob")
    assert store.version() != before[0]
    assert other.version() != before[1]


def test_a_decision_does_not_wait_for_a_writer(store, monkeypatch):
    monkeypatch.setattr(spool, "_MOVE_EVERY_BYTES", 1)
    with closing(sqlite3.connect(store.database.path, isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        Log(store).record("verify", "Ada Lovelace", "match")
        assert len(Log(store).read(action="verify")) == 1


def test_a_cut_line_costs_only_itself_and_another_gallerys_lines_are_dropped(store, tmp_path):
    log, waiting = Log(store), tmp_path / "people.db-log"
    log.record("verify", "Ada Lovelace", "match")
    line = waiting.read_bytes()
    for cut in range(len(line) - 5):
        waiting.write_bytes(line[:cut] + b"\0\xff" * (cut % 2))
        log.record("verify", "Ada Lovelace", "no_match")
        assert [row.outcome for row in log.rows()] == ["no_match", "done"]
    store.database.path.unlink()
    add(Store(store.database.path), "bob")
    assert brief(Log(Store(store.database.path)).read()) == [("enroll", "done", "bob", None)]


def decide_and_be_killed(file):
    """Three processes log, and move what is logged, until each is killed in the midst of it."""
    spool._MOVE_EVERY_BYTES, rng, confirmed = 4000, random.Random(0), {}
    for turn in range(5):
        children = {}
        for token in (f"{turn} {each}" for each in "abc"):
            confirmations, confirm = os.pipe()
            if (child := os.fork()) == 0:
                log = Log(Store(Path(file)))
                with log.by(token):
                    for number in range(10**4):
                        log.record("verify", "Ada Lovelace", "match", str(number))
                        os.write(confirm, b".")
                os._exit(0)
            os.close(confirm)
            children[token] = child, confirmations
        for token, (child, confirmations) in children.items():
            with os.fdopen(confirmations, "rb") as pipe:
                pipe.read(20)
                time.sleep(rng.uniform(0, 0.01))
                os.kill(child, 9)
                os.waitpid(child, 0)
                confirmed[token] = 20 + len(pipe.read())
    events = Log(Store(Path(file))).read()
    for token, count in confirmed.items():
        logged = [int(each.detail) for each in events if each.token == token]
        assert logged in (list(range(count)), list(range(count + 1)))


@posix
def test_kills_among_several_writers_neither_lose_nor_repeat_a_decision(store, tmp_path):
    assert in_a_fresh_process(decide_and_be_killed, store.database.path).wait() == 0
    assert not list(tmp_path.glob("*-log*"))


@posix
def test_waiting_decisions_are_the_owners_alone_and_follow_a_link(store, tmp_path):
    (link := tmp_path / "link.db").symlink_to(store.database.path)
    Log(Store(link)).record("verify", "Ada Lovelace", "match")
    assert (tmp_path / "people.db-log").stat().st_mode & 0o777 == 0o600
    assert len(Log(store).read()) == 2


def test_doors_work_when_the_log_cannot_be_written(gallery, portraits, caplog):
    Path(f"{gallery.path}-log").mkdir()
    assert all(gallery.verify("grace", portraits["grace"]) for _ in range(2))
    assert caplog.text.count("not being logged") == 1


@pytest.mark.parametrize("version", [1, 2])
def test_a_read_only_gallery_decides_and_stays_untouched(
    version, portraits, tmp_path, monkeypatch, caplog
):
    """SQLite itself is told, since file modes do not hold root back."""
    path = Path(shutil.copyfile(PINNED / "format-1-plain.db", tmp_path / "people.db"))
    if version == 2:
        relit.Gallery(path).edit("bare", consent="a change")
    before, connect = path.read_bytes(), sqlite3.connect
    assert before[63] == version
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", lambda x, **k: connect(x.replace("=rw", "=ro"), **k))
        patch.setattr(os, "access", lambda file, mode, **_: Path(file) != path)
        with relit.Gallery(path) as gallery:
            assert gallery.verify("grace", portraits["grace"])
            assert gallery.identify(portraits["eileen"]).subject == "eileen"
            assert (len(gallery.log.read()), gallery.tokens.find("x")) == (version - 1, None)
            with pytest.raises(GalleryError, match="permissions"):
                gallery.tokens.add("door")
            assert all_bytes(tmp_path) == before
            patch.undo()
            gallery.backup(tmp_path / "copy.db")
    assert caplog.text.count("not being logged") == 1
    assert len(relit.Gallery(tmp_path / "copy.db").list()) == 3


@given(st.text(st.sampled_from("=+-@'\",; \t1aé"), min_size=1))
def test_any_name_is_one_harmless_cell(name):
    event = Event(datetime.now(UTC), "verify", "match", name, name, None)
    (row,) = csv.DictReader(io.StringIO(b"".join(csv_lines([event])).decode()))
    assert from_text(row["subject"]) == from_text(row["token"]) == name
    assert not row["subject"].lstrip().startswith(("=", "@"))
