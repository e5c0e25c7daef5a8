import json
import sqlite3
from contextlib import closing

import pytest
from stored import KEY, add, all_bytes

from relit.errors import GalleryError, InputError
from relit.gallery.log import Log
from relit.gallery.store import Store
from relit.gallery.tokens import RIGHTS, TokenExistsError, Tokens, UnknownTokenError


def tokens_of(path, key=None):
    return Tokens(Store(path, key).database)


@pytest.fixture
def path(tmp_path):
    add(Store(tmp_path / "people.db"), "ann")
    return tmp_path / "people.db"


@pytest.mark.parametrize(
    ("rights", "live", "allowed", "demands_live"),
    [
        ("verify", None, ["verify"], True),
        ("Identify, verify", None, ["verify", "identify"], True),
        (["identify"], False, ["identify"], False),
        ("monitor", None, ["monitor"], False),
        ("administer", None, list(RIGHTS), False),
        ("administer", True, list(RIGHTS), True),
    ],
)
def test_a_token_has_its_rights_and_a_doors_demands_live(path, rights, live, allowed, demands_live):
    token = tokens_of(path).find(tokens_of(path).add("door", rights, live=live))
    assert ([x for x in RIGHTS if token.allows(x)], token.live) == (allowed, demands_live)


def test_only_the_secret_opens_and_only_until_another_process_revokes_it(path):
    service, administrator = tokens_of(path), tokens_of(path)
    east, west = administrator.add("east"), administrator.add("west")
    assert bytes.fromhex(east[-32:]) not in (stored := all_bytes(path.parent))
    assert east[-32:].encode() not in stored
    for wrong in ("", "east", east[:-1], east.upper(), east + " ", "\ud800"):
        assert service.find(wrong) is None
    assert service.find(east).name == "east"
    administrator.revoke("east")
    assert (service.find(east), service.find(west).name) == (None, "west")
    assert administrator.add("east") != east
    assert service.find(east) is None
    assert [x.detail for x in Log(Store(path)).read(action="token_revoke")] == ["east"]


def test_bad_names_and_rights_change_nothing(path):
    tokens = tokens_of(path)
    tokens.add("José")
    before = path.read_bytes()
    with pytest.raises(TokenExistsError):
        tokens.add(" Jose\u0301")
    with pytest.raises(UnknownTokenError):
        tokens.revoke("west")
    for bad in (("",), ("a\nb",), ("x" * 65,), ("admin-token",), ("a", "admin"), ("a", [])):
        with pytest.raises(InputError):
            tokens.add(*bad)
    assert path.read_bytes() == before


def test_without_the_key_no_token_is_read_or_given_anothers_rights(tmp_path):
    add(Store(path := tmp_path / "locked.db", KEY), "ann")
    tokens = tokens_of(path, KEY)
    tokens.add("the boss", "administer")
    with closing(sqlite3.connect(path)) as connection, connection:
        (boss,) = connection.execute("SELECT token FROM tokens").fetchone()
        door = tokens.add("door")
        connection.execute("UPDATE tokens SET token = ?", [boss])
    assert b"the boss" not in path.read_bytes()
    with pytest.raises(GalleryError, match="altered"):
        tokens.find(door)


def test_the_command_prints_the_secret_alone_and_once(cli, path):
    made = cli("token", "add", path, "lobby", "--rights", "verify,identify")
    assert tokens_of(path).find(secret := made.out.strip()).rights == ("verify", "identify")
    assert "live check" in made.err
    assert cli("token", "add", path, "kiosk", "--no-live").status == 0
    listed = cli("token", "list", path, "--json").out
    assert [json.loads(line)["live"] for line in listed.splitlines()] == [False, True]
    assert secret not in listed + cli("token", "list", path).out + cli("log", path).out
    assert [cli("token", "revoke", path, "lobby").status for _ in range(2)] == [0, 2]
    assert "no gallery" in cli("token", "add", path.with_name("typo.db"), "lobby").err
