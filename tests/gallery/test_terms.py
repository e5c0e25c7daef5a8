"""Consent, expiry, and clocks that are wrong."""

import json
from datetime import UTC, datetime, timedelta

import pytest

import relit
from relit.errors import GalleryError, InputError
from relit.gallery.database import Database
from relit.gallery.entries import AlreadyEnrolledError

SOON = datetime.now(UTC).replace(microsecond=0) + timedelta(days=100)


@pytest.fixture
def expiring(gallery, people):
    gallery.add("eileen", people["eileen"], replace=True, consent="form 3", expires=SOON)
    return gallery


def listed(gallery):
    return [entry.subject for entry in relit.Gallery(gallery.path).list()]


def test_replacing_keeps_the_terms_unless_others_are_given(expiring, people):
    def again(**terms):
        entry = expiring.add("eileen", people["eileen"], replace=True, **terms)
        assert entry in expiring.list()
        return entry.consent, entry.expires

    assert again() == ("form 3", SOON)
    assert again(consent="form 4") == ("form 4", SOON)
    assert again(expires="Never") == ("form 4", None)


def test_a_lists_terms_are_stored_and_echoed(cli, portraits, tmp_path):
    rows = [f"a,{portraits['eileen']},form 1,2999-01-02T01:00+01:00", f"b,{portraits['grace']},,"]
    rows += ["c,x.png,,02/01/2999", "d,x.png,one,", "d,y.png,other,"]
    (tmp_path / "list.csv").write_text("\n".join(["subject,path,Consent,Expires", *rows]))
    path, usual = tmp_path / "new.db", ("--consent", "usual", "--jobs", 1)
    run = cli("enroll", path, "--list", tmp_path / "list.csv", *usual)
    assert "a: expires 2999-01-02 00:00 UTC" in run.out
    assert (run.status, "02/01/2999" in run.err, "disagree" in run.err) == (2, True, True)
    stored = [json.loads(line) for line in cli("list", path, "--json").out.splitlines()]
    assert [(x["consent"], bool(x["expires"])) for x in stored] == [
        ("form 1", True),
        ("usual", False),
    ]
    run = cli("enroll", path, "a", portraits["eileen"], "--replace")
    assert "expires 2999-01-02 00:00 UTC; consent: form 1" in run.out


def test_one_run_with_a_wrong_clock_loses_nobody(expiring, clock, people, caplog):
    clock(730)
    assert listed(expiring) == listed(expiring) == ["grace"]
    assert "will be erased a day from now" in caplog.text
    with pytest.raises(AlreadyEnrolledError, match="not yet erased"):
        expiring.add("eileen", people["eileen"])
    with pytest.raises(InputError, match="new date"):
        expiring.add("eileen", people["eileen"], replace=True)
    for days in (0, 740, 0):
        clock(days)
        assert ("eileen" in listed(expiring)) == (days == 0)


def test_a_second_sighting_a_day_later_erases_and_says_so(expiring, clock, renders, caplog):
    assert expiring.identify(renders["eileen"])
    for days, is_kept in ((101, True), (101.9, True), (102.1, False)):
        clock(days)
        assert not expiring.identify(renders["eileen"])
        assert (b"eileen" in expiring.path.read_bytes()) == is_kept
    assert caplog.text.count("Erased 'eileen'") == 1


def test_a_read_only_gallery_says_that_it_cannot_erase(expiring, clock, monkeypatch, caplog):
    transaction = Database.transaction

    def read_only(database, *, write=False, patient=True):
        if write:
            raise GalleryError("It is read-only.")
        return transaction(database)

    monkeypatch.setattr(Database, "transaction", read_only)
    clock(101)
    assert listed(expiring) == ["grace"]
    assert caplog.text.count("cannot be erased") == 1
