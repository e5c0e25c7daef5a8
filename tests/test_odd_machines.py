"""Installs that lack a home folder, a decoder or the models, and limits on threads."""

import os
import pickle
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from relit import cache
from relit.errors import InputError, ModelError, Option, worded
from relit.gallery.database import sqlite_address
from relit.io.photo import read_photo, write_photo
from relit.threads import one_thread

posix = pytest.mark.skipif(os.name != "posix", reason="needs modes and owners")


@posix
def test_with_no_home_the_cache_is_a_private_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "no home"))
    monkeypatch.setattr(os, "access", lambda path, mode: mode == os.F_OK and path.exists())
    folder = cache.cache_folder()
    assert (folder.parent, folder.stat().st_mode & 0o777) == (tmp_path, 0o700)
    folder.chmod(0o777)
    with pytest.raises(ModelError, match="not private"):
        cache.cache_folder()


@posix
def test_kernels_compile_where_numba_finds_no_folder_of_its_own(tmp_path):
    (tmp_path / "__pycache__").touch()
    (tmp_path / "mine.py").write_text(
        "from relit.arrays import kernel\n@kernel\ndef twice(x):\n    return 2 * x\nprint(twice(4))"
    )
    nowhere = {"HOME": os.devnull, "XDG_CACHE_HOME": os.devnull, "TMPDIR": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, tmp_path / "mine.py"], env=os.environ | nowhere, capture_output=True
    )
    assert run.stdout == b"8\n"
    assert list(tmp_path.glob("relit-*/kernels/*/*.nbi"))


def test_without_the_heif_decoder_only_such_photos_are_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match=r"pillow_heif.*JPEG"):
        read_photo(b"\0\0\0\x18ftypheic" + bytes(40))


def test_normalize_needs_no_model(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("RELIT_MODELS", str(tmp_path / "models"))
    write_photo(tmp_path / "a.png", np.random.default_rng(0).random((32, 32)))
    assert (
        cli("normalize", tmp_path / "a.png", "-o", tmp_path / "out", "--method", "tt").status == 0
    )
    assert not (tmp_path / "models").exists()


def test_sqlite_takes_the_address_of_a_windows_share():
    address = sqlite_address("file://office/faces/my%20people.db", "mode=memory")
    assert address == "file:////office/faces/my%20people.db?mode=memory"
    with closing(sqlite3.connect(address, uri=True)):
        pass


def test_the_limit_on_threads_lasts_until_the_last_caller_leaves():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if "numpy" in each["filepath"]}

    with threadpool_limits(2):
        before = threads()
        with one_thread():
            with one_thread():
                pass
            assert threads() == {1}
        assert threads() == before


def test_an_error_carries_its_options_between_processes_and_leaves_names_alone():
    error = pickle.loads(pickle.dumps(InputError("a --face.png needs ", Option("shape_only"))))
    assert str(error) == "a --face.png needs --shape-only"
    assert worded(error.message, lambda option: option.name) == "a --face.png needs shape_only"
