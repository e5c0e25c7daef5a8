import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from stored import all_bytes, contents

import relit
from relit.errors import InputError
from relit.gallery.entries import AlreadyEnrolledError, UnknownSubjectError

PINNED = Path(__file__).parents[1] / "pinned"


def test_a_rename_moves_no_score_and_leaves_no_old_name(cli, gallery, renders, tmp_path):
    def scores(*names):
        return [gallery.verify(name, renders["eileen"]).score for name in names]

    before, ids, entry = scores("eileen", "grace"), list(gallery.store.ids()), gallery.list()[0]
    assert gallery.identify(renders["eileen"]).subject == "eileen"
    run = cli("edit", gallery.path, "eileen", "--name", "Zoë", "--expires", "2999-01-01")
    assert run.out == "Renamed eileen to Zoë; expires 2999-01-01 00:00 UTC\n"
    assert (scores("Zoë", "grace"), list(gallery.store.ids())) == (before, ids)
    assert gallery.identify(renders["eileen"]).subject == "Zoë"
    assert gallery.store.entry("Zoë").enrolled == entry.enrolled
    assert b"eileen" not in all_bytes(tmp_path)
    with pytest.raises(UnknownSubjectError):
        gallery.verify("eileen", renders["eileen"])


def test_only_what_is_given_changes(gallery):
    def edited(**given):
        entry = gallery.edit("grace", **given)
        assert entry in gallery.list()
        return entry.consent, entry.expires and entry.expires.year

    assert edited(consent="form 1") == ("form 1", None)
    assert edited(expires="2999-01-01") == ("form 1", 2999)
    assert edited(name="grace", consent="form 2") == ("form 2", 2999)
    assert edited(expires="never") == ("form 2", None)
    assert [x.detail for x in gallery.log.read(action="edit")] == ["consent", "expiry"] * 2


def test_a_refused_edit_changes_nothing(gallery):
    before = gallery.path.read_bytes()
    with pytest.raises(AlreadyEnrolledError, match="taken"):
        gallery.edit("grace", name=" eileen", consent="form 1")
    with pytest.raises(UnknownSubjectError):
        gallery.edit("nobody", name="somebody")
    for bad in ({}, {"name": ""}, {"name": "a", "expires": "2001-01-01"}, {"consent": "a\nb"}):
        with pytest.raises(InputError):
            gallery.edit("grace", **bad)
    assert gallery.path.read_bytes() == before


def test_an_edited_expiry_counts_and_can_be_put_off_until_erasure(gallery, portraits, clock):
    gallery.edit("grace", expires=datetime.now(UTC) + timedelta(days=1))
    clock(2)
    assert not gallery.identify(portraits["grace"])
    with pytest.raises(InputError, match="new date"):
        gallery.edit("grace", consent="form 1")
    gallery.edit("grace", expires=datetime.now(UTC) + timedelta(days=9))
    for days, is_known in ((4, True), (10, False), (12, False)):
        clock(days)
        assert bool(gallery.identify(portraits["grace"])) == is_known
    assert gallery.store.entry("grace") is None


def test_a_new_signature_does_not_undo_a_rename(gallery):
    stale = gallery.store.card("grace")
    gallery.edit("grace", name="hopper")
    gallery.store.update(stale)
    assert gallery.store.card("hopper").id == stale.id


@pytest.mark.parametrize("key", [None, "the key of the pinned gallery"])
def test_format_1_becomes_format_2_at_its_first_change_and_loses_nothing(key, tmp_path):
    path = Path(shutil.copy(PINNED / f"format-1-{'encrypted' if key else 'plain'}.db", tmp_path))
    original, gallery, other = path.read_bytes(), *(relit.Gallery(path, key=key) for _ in "ab")
    before, entries, version = contents(gallery.store), other.list(), other.store.version()
    with pytest.raises(UnknownSubjectError):
        gallery.remove("nobody")
    assert (gallery.tokens.list(), gallery.log.read(), path.read_bytes()) == ([], [], original)
    secret = gallery.tokens.add("door")
    after = contents(other.store)
    assert (after["people"], after["settings"]) == (before["people"], before["settings"])
    assert (other.list(), other.tokens.find(secret).name) == (entries, "door")
    gallery.remove("bare")
    assert other.store.version() != version


@pytest.mark.parametrize("name", [":memory:", Path(":memory:"), "file::memory:?cache=shared"])
def test_a_gallery_in_memory_is_refused_and_no_file_is_made(name, people, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="is a file"):
        relit.Gallery(name).add("grace", people["grace"])
    assert not list(tmp_path.iterdir())
