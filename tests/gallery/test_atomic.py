"""Every change, stopped at many places by a kill or by a full disk, happens whole or not at all.

A limit on the size of files stops the first write that passes it: with a signal that kills, or
with an error. Low limits stop the journal, and higher ones the gallery itself, half written.
"""

import os
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from stored import add, contents, in_a_fresh_process

from relit.errors import RelitError
from relit.gallery.backup import write_backup
from relit.gallery.log import Log
from relit.gallery.store import Store
from relit.gallery.tokens import Tokens

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals and limits")
FORMAT_1 = Path(__file__).parents[1] / "pinned" / "format-1-plain.db"
STOPS = 14


def improve(store):
    card = store.card("bob")
    assert store.improve(card, card, b"better" * 9000, {"cd": "another model"})


def move_decisions(store):
    Log(store).tidy()
    if Path(f"{store.database.path}-log-taken").exists():
        raise RelitError("Tidying gave up quietly.")


CHANGES = {
    "enroll": lambda store: add(store, "cy"),
    "replace": lambda store: add(store, "ann", size=40_000, replacing=True),
    "add": improve,
    "edit": lambda store: store.edit("bob", lambda x: replace(x, subject="rob", consent="é" * 999)),
    "remove": lambda store: store.remove("ann"),
    "calibrate": lambda store: store.calibrate({"engine": list(range(2000))}),
    "token add": lambda store: Tokens(store.database).add("back door"),
    "token revoke": lambda store: Tokens(store.database).revoke("front door"),
    "log keep": lambda store: Log(store).keep(30),
    "log move": move_decisions,
    "migration": lambda store: store.edit("grace", lambda x: replace(x, subject="hopper")),
    "backup": lambda store: write_backup(store, store.database.path.with_name("copy.db"), None),
}


def start(folder, change):
    folder.mkdir()
    if change == "migration":
        shutil.copyfile(FORMAT_1, folder / "people.db")
        return
    store = Store(folder / "people.db")
    for name, size in (("big", 100_000), ("ann", 10_000), ("bob", 10_000)):
        add(store, name, size=size)
    Tokens(store.database).add("front door")
    for _ in range(100 if change in ("log move", "backup") else 0):
        Log(store).record("verify", "ann", "match")
    store.database.close()


def run(change, folder, limit, killed):
    """The exit status of a process that makes the change: 0 if it confirms it."""
    import resource

    if (child := os.fork()) == 0:
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        try:
            CHANGES[change](Store(folder / "people.db"))
        except BaseException as error:
            os._exit(2 if isinstance(error, RelitError) else 1)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def held(path):
    store = Store(path)
    found = contents(store)
    store.database.close()
    return found


def stop_everywhere(scratch, how):
    for change in CHANGES:
        first, whole = (Path(scratch, f"{change} {x}") for x in ("first", "whole"))
        start(first, change)
        assert run(change, shutil.copytree(first, whole), 10**9, False) == 0, change
        before, after = held(first / "people.db"), held(whole / "people.db")
        assert (before == after) == (change in ("log move", "backup")), change
        size = max(each.stat().st_size for folder in (first, whole) for each in folder.iterdir())
        stopped = half_written = 0
        for limit in map(int, np.geomspace(1000, size - 1, STOPS)):
            folder = shutil.copytree(first, Path(scratch, f"{change} {limit}"))
            path, original = folder / "people.db", (first / "people.db").read_bytes()
            status = run(change, folder, limit, how == "killed")
            assert status in (0, -signal.SIGXFSZ if how == "killed" else 2), (change, limit)
            stopped += status != 0
            half_written += status != 0 and path.read_bytes() != original
            assert held(path) == (before if status else after), (change, limit)
            if status:
                assert path.read_bytes() == original, (change, limit)
                assert not (folder / "copy.db").exists()
                assert run(change, folder, 10**9, False) == 0
                assert held(path) == after, (change, limit)
            if change == "backup":
                assert held(folder / "copy.db") == before
                assert not list(folder.glob(".*"))
        assert stopped >= 2, change
        assert half_written or change == "backup" or how != "killed", change


@pytest.mark.parametrize("how", ["killed", "with the disk full"])
def test_a_stopped_change_leaves_the_file_as_it_was_and_can_be_made_again(how, tmp_path):
    assert in_a_fresh_process(stop_everywhere, tmp_path, how).wait() == 0
