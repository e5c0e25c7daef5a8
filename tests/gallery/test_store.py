import os
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from stored import KEY, add, all_bytes, in_a_fresh_process, names, record, signature, traces

from relit.errors import GalleryError, InputError
from relit.gallery.entries import (
    AlreadyEnrolledError,
    UnknownSubjectError,
    expiry_time,
    subject_name,
)
from relit.gallery.seal import find_key
from relit.gallery.store import Store

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals and modes")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "café #1?.db"


@pytest.mark.parametrize("key", [None, KEY])
def test_a_person_comes_back_as_stored(path, key):
    add(Store(path, key), "김민준")
    store = Store(path, key)
    card = store.card("김민준")
    assert (card.entry.consent, card.kind) == ("signed form", "k")
    assert np.array_equal(card.signature, signature("김민준"))
    assert store.record(card) == record("김민준")
    assert store.setting("models") == {"ab": "a model"}


def test_a_taken_name_is_refused_unless_replaced(path):
    store = Store(path)
    add(store, "001")
    add(store, "1")
    first = store.card("001")
    with pytest.raises(AlreadyEnrolledError, match="--replace"):
        add(store, "001", size=99)
    assert store.record(first) == record("001")
    add(store, "001", size=99, replacing=True)
    assert store.card("001").id != first.id
    assert len(store.record(store.card("001"))) == 99
    assert names(store) == {"001", "1"}


@posix
def test_the_file_and_its_journal_are_the_owners_alone(path):
    path.touch()
    path.chmod(0o666)
    store = Store(path)
    add(store, "ann")
    with store.database.transaction(write=True) as connection:
        connection.execute("DELETE FROM templates")
        assert [file.stat().st_mode & 0o777 for file in path.parent.iterdir()] == [0o600, 0o600]


def test_reading_makes_no_file(path):
    for read in (Store(path).ids, lambda: Store(path).remove("ann")):
        with pytest.raises(GalleryError, match="no gallery"):
            read()
    assert not path.exists()


@pytest.mark.parametrize("kind", ["text", "one byte", "sqlite", "sqlite with a log", "newer"])
def test_a_foreign_or_newer_file_is_refused_untouched(path, kind):
    if kind == "newer":
        add(Store(path), "ann")
    if kind in ("text", "one byte"):
        path.write_text("subject,path\n" * 100 if kind == "text" else "\n")
    else:
        journal = "WAL" if "log" in kind else "DELETE"
        script = f"PRAGMA journal_mode = {journal}; PRAGMA user_version = 3; CREATE TABLE t (x)"
        leave_open = f"import os, sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.executescript('{script}'); os._exit(0)"  # noqa: E501
        subprocess.run([sys.executable, "-c", leave_open, path], check=True)
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    for use in (Store(path).ids, lambda: add(Store(path), "bob")):
        with pytest.raises(GalleryError, match="Upgrade" if kind == "newer" else "not a relit"):
            use()
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_removal_leaves_no_trace_however_the_trees_were_balanced(path):
    store, everyone = Store(path), [f"person-{number:03}-x" for number in range(120)]
    for name in everyone:
        add(store, name, size=3000)
    reader = Store(path)
    assert len(traces(everyone[0], all_bytes(path.parent), 3000)) > 4
    random.Random(0).shuffle(everyone)
    for name in everyone[:100]:
        store.remove(name)
        assert not traces(name, all_bytes(path.parent), 3000)
    assert names(reader) == set(everyone[100:])


def test_an_expired_person_is_unknown_and_a_day_later_erased(path, monkeypatch):
    store = Store(path)
    add(store, "stays-here", expires=datetime.now(UTC) + timedelta(days=2))
    add(store, "has-expired", expires=datetime.now(UTC))
    assert names(store) == {"stays-here"}
    with pytest.raises(UnknownSubjectError):
        store.card("has-expired")
    tomorrow = time.time() + 86_401
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    store.purge()
    assert not traces("has-expired", all_bytes(path.parent))


def test_encryption_hides_names_signatures_and_templates(path):
    add(Store(path, KEY), "Ada Lovelace")
    assert not traces("Ada Lovelace", path.read_bytes())
    assert b"signed form" not in path.read_bytes()
    before = path.read_bytes()
    for key, message in ((None, "is encrypted"), (b"another key entirely", "Wrong key")):
        with pytest.raises(GalleryError, match=message):
            add(Store(path, key), "bob")
    assert path.read_bytes() == before


def test_a_key_is_refused_for_a_plain_gallery(path):
    add(Store(path), "ann")
    with pytest.raises(GalleryError, match="not encrypted"):
        Store(path, KEY).ids()


@pytest.mark.parametrize("key", [None, KEY])
def test_a_changed_byte_fails_cleanly_or_changes_nothing(path, key):
    store = Store(path, key)
    add(store, "ann", size=2000)
    original, failures = path.read_bytes(), 0
    used = np.flatnonzero(np.frombuffer(original, np.uint8))
    for at in np.random.default_rng(0).choice(used, 300, replace=False):
        store.database.close()
        path.write_bytes(original[:at] + bytes([original[at] ^ 1 << at % 8]) + original[at + 1 :])
        try:
            card = store.card("ann")
            assert store.record(card) == record("ann", 2000)
            assert np.array_equal(card.signature, signature("ann"))
            assert names(store) <= {"ann"}
        except GalleryError:
            failures += 1
    assert failures > 200


def test_templates_cannot_be_swapped_between_people(path):
    store = Store(path, KEY)
    add(store, "ann")
    add(store, "bob")
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE templates SET template = (SELECT template FROM templates)")
    with pytest.raises(GalleryError, match="damaged"):
        store.record(store.card("bob"))


def test_a_gallery_that_was_replaced_is_followed(path):
    store = Store(path)
    add(store, "ann")
    add(Store(path.with_name("new")), "bob")
    path.with_name("new").replace(path)
    assert names(store) == {"bob"}


def killed_again_and_again(file):
    from pathlib import Path

    path, present, rng, interrupted = Path(file), set(), random.Random(0), 0
    for turn in range(100):
        # Each step enrols someone new or removes someone, and is confirmed by one byte.
        steps = [name for k in range(40) for name in (f"p{turn}-{k}-x", f"p{turn}-{k - 1}-x")]
        steps = [*sorted(present), steps[0], *steps[2:]]
        confirmations, confirm = os.pipe()
        if (child := os.fork()) == 0:
            store = Store(path)
            os.write(confirm, b"!")
            for name in steps:
                store.remove(name) if name in present else add(store, name, size=100_000)
                present ^= {name}
                os.write(confirm, b".")
            os._exit(0)
        os.close(confirm)
        with os.fdopen(confirmations, "rb") as pipe:
            pipe.read(1)
            time.sleep(rng.uniform(0, 0.02))
            os.kill(child, 9)
            os.waitpid(child, 0)
            done = len(pipe.read())
        interrupted += Path(f"{path}-journal").exists()
        for name in steps[:done]:
            present ^= {name}
        store = Store(path)
        found = names(store) if store.database.exists() else set()
        assert found ^ present <= set(steps[done : done + 1])
        for name in found:
            assert store.record(store.card(name)) == record(name, 100_000)
        if found:
            with store.database.transaction() as connection:
                assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
                assert len(connection.execute("SELECT id FROM templates").fetchall()) == len(found)
        store.database.close()
        present = found
    assert interrupted >= 5


@posix
def test_100_kills_keep_every_confirmed_change_and_no_half_person(path):
    assert in_a_fresh_process(killed_again_and_again, path).wait() == 0


def enrol_and_read(file, who):
    from pathlib import Path

    store = Store(Path(file))
    for number in range(20):
        add(store, f"{who}{number}")
        with suppress(AlreadyEnrolledError):
            add(store, f"shared{number}")
        for card in store.cards(store.ids()[-3:]):
            assert store.record(card) == record(card.entry.subject)


def test_processes_make_fill_and_read_one_gallery_at_once(path):
    running = [in_a_fresh_process(enrol_and_read, path, who) for who in "abc"]
    assert [process.wait() for process in running] == [0, 0, 0]
    assert len(names(Store(path))) == 80


def fill_the_disk(file):
    import resource
    from pathlib import Path

    store = Store(Path(file))
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
    with pytest.raises(GalleryError, match="free space"):
        for number in range(10):
            add(store, f"p{number}")
    assert names(store) == {f"p{each}" for each in range(number)}


@posix
def test_a_full_disk_loses_nothing_confirmed(path):
    assert in_a_fresh_process(fill_the_disk, path).wait() == 0
    store = Store(path)
    assert 3 < len(names(store)) < 10
    assert all(store.record(store.card(name)) == record(name) for name in names(store))
    add(store, "with room again")


def test_names_are_text_in_one_unicode_form():
    assert subject_name(" Jose\u0301 ") == "Jos\u00e9"
    for bad in ("", " ", "a\nb", "\x1b[2J", "\ud800", "x" * 201, 1):
        with pytest.raises(InputError):
            subject_name(bad)


def test_an_expiry_is_a_moment_to_come():
    assert expiry_time("2999-01-02") == datetime(2999, 1, 2, tzinfo=UTC)
    assert expiry_time("2999-01-02T01:00+01:00") == datetime(2999, 1, 2, tzinfo=UTC)
    for bad in ("02/01/2999", "2001-01-01"):
        with pytest.raises(InputError, match=bad):
            expiry_time(bad)


def test_a_key_is_the_same_from_a_file_or_the_environment(tmp_path, monkeypatch):
    (file := tmp_path / "key").write_bytes(b"\xef\xbb\xbf" + KEY + b"\r\n")
    assert find_key() is None
    assert find_key(key_file=file) == KEY
    monkeypatch.setenv("RELIT_KEY", KEY.decode())
    assert find_key() == KEY
    monkeypatch.setenv("RELIT_KEY", "")
    with pytest.raises(InputError):
        find_key()
