import os
import shutil
import time
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest
from stored import KEY, add, all_bytes, contents, in_a_fresh_process, names, record, traces

import relit
from relit.errors import GalleryError, InputError
from relit.gallery import backup
from relit.gallery.backup import write_backup
from relit.gallery.log import Log
from relit.gallery.store import Store
from relit.gallery.tokens import Tokens

NEW_KEY = b"another key entirely"


@pytest.mark.parametrize(("old", "new"), [(None, None), (None, KEY), (KEY, NEW_KEY)])
def test_a_copy_holds_everything_and_opens_with_its_own_key_alone(old, new, tmp_path):
    store, path = Store(tmp_path / "people.db", old), tmp_path / "new folder" / "copy.db"
    for name in ("Ada Lovelace", "bob", "Gone Away"):
        add(store, name)
    add(store, "Ada Lovelace", replacing=True)
    add(store, "expired by this clock", expires=datetime.now(UTC))
    store.remove("Gone Away")
    store.calibrate({"engine": {"a": 1}})
    secret = Tokens(store.database).add("front door")
    Log(store).record("verify", "Ada Lovelace", "match")
    write_backup(store, path, new)
    copy = Store(path, new)
    assert contents(copy) == contents(store)
    assert list(copy.ids()) == list(store.ids())
    assert copy.card("bob").entry == store.card("bob").entry
    assert Tokens(copy.database).find(secret).name == "front door"
    assert os.name != "posix" or path.stat().st_mode & 0o777 == 0o600
    assert list(path.parent.iterdir()) == [path]
    assert not traces("Gone Away", content := path.read_bytes())
    assert bool(traces("Ada Lovelace", content)) == (b"front door" in content) == (new is None)
    if new:
        with pytest.raises(GalleryError, match="key"):
            Store(path, old).ids()


def test_the_command_encrypts_a_gallery_of_format_1_with_its_scores(cli, portraits, tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "pinned" / "format-1-plain.db", tmp_path)
    (key := tmp_path / "key").write_bytes(KEY)
    locked, again = tmp_path / "locked.db", tmp_path / "again.db"
    assert cli("backup", path, locked, "--new-key-file", key).status == 0
    assert cli("backup", locked, again, "--key-file", key).status == 0
    assert "is encrypted" in cli("list", again).err
    plain, copy = relit.Gallery(path), relit.Gallery(again, key=KEY)
    assert copy.list() == plain.list()
    assert copy.verify("grace", portraits["grace"]) == plain.verify("grace", portraits["grace"])
    assert [each.detail for each in plain.log.read(action="backup")] == ["new key"]


def test_nothing_is_replaced_and_a_refusal_leaves_nothing(gallery, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes.txt").write_text("mine")
    Path("crashed.db-journal").write_text("of an earlier file")
    before = all_bytes(tmp_path)
    for name in (gallery.path, "notes.txt", "crashed.db", ".", "notes.txt/a", ":memory:"):
        with pytest.raises(relit.RelitError):
            gallery.backup(name)
    with pytest.raises(InputError, match="12 to"):
        gallery.backup("copy.db", new_key="")
    with pytest.raises(GalleryError, match="no gallery"):
        relit.Gallery("typo.db").backup("copy.db")
    assert all_bytes(tmp_path) == before


def test_changes_during_the_copy_are_caught_up_with(tmp_path, monkeypatch):
    store, writer = (Store(tmp_path / "people.db") for _ in range(2))
    for name in ("Erased Meanwhile", "bob", "cy", "dee", "eve", "fay"):
        add(store, name)
    monkeypatch.setattr(backup, "_PEOPLE_A_TURN", 3)
    insert = Store.insert

    def insert_and_interfere(self, connection, card, content):
        insert(self, connection, card, content)
        if self is not writer and content == record("cy"):
            monkeypatch.setattr(Store, "insert", insert)
            writer.remove("Erased Meanwhile")
            writer.remove("eve")
            # A name that was copied already passes to someone who was not.
            writer.edit("bob", lambda entry: replace(entry, subject="rob"))
            writer.edit("dee", lambda entry: replace(entry, subject="bob"))
            add(writer, "cy", size=99, replacing=True)

    monkeypatch.setattr(Store, "insert", insert_and_interfere)
    write_backup(store, tmp_path / "copy.db", None)
    assert names(store) == {"rob", "bob", "cy", "fay"}
    assert contents(Store(tmp_path / "copy.db")) == contents(store)
    assert not traces("Erased Meanwhile", (tmp_path / "copy.db").read_bytes())


def write_until_stopped(file):
    store = Store(Path(file))
    for number in range(10**4):
        add(store, f"p{number}")
        Log(store).record("verify", f"p{number}", "match")
        if number > 3:
            store.remove(f"p{number - 4}")
        time.sleep(0.02)  # SQLite has no queue, so a writer that never rests starves the readers.


def test_each_copy_beside_a_busy_writer_is_of_one_moment(tmp_path):
    store, seen = Store(tmp_path / "people.db"), set()
    add(store, "ann")
    with in_a_fresh_process(write_until_stopped, store.database.path) as writer:
        try:
            while len(seen) < 8 and writer.poll() is None:
                write_backup(store, path := tmp_path / "copy.db", None)
                held = contents(Store(path))
                path.unlink()
                assert all(content == record(name) for name, _, content in held["people"])
                actions = [action for action, *_ in held["log"]]
                assert actions.count("enroll") - actions.count("remove") == len(held["people"])
                seen.add(len(actions))
        finally:
            writer.kill()
    assert len(seen) == 8
