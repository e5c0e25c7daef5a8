"""Who may do what, and from when to when."""

import os

import pytest

from relit.errors import InputError
from relit.gallery.tokens import FILE_TOKENS, RIGHTS
from relit.server.tokens import Role, TokenFiles

FOR_RIGHT = {
    "verify": {"/v1/me", "/v1/verify", "/v1/inspect"},
    "identify": {"/v1/me", "/v1/identify", "/v1/inspect"},
    "monitor": {"/v1/me", "/metrics"},
}


def bearing(secret):
    return {"Authorization": f"Bearer {secret}"}


def test_every_route_needs_its_right(service):
    tokens = {right: service.named(right, right) for right in FOR_RIGHT}
    paths = service.stranger.get("/openapi.json").json()["paths"]
    assert service.stranger.get("/v1/health").is_success and paths.pop("/v1/health")
    for path, operations in paths.items():
        for method in operations:
            assert service.stranger.request(method, path).status_code == 401, (method, path)
            for right, headers in tokens.items():
                status = service.stranger.request(method, path, headers=headers).status_code
                assert status in ((200, 422) if path in FOR_RIGHT[right] else (403,)), (right, path)


def test_only_the_whole_token_in_its_header_will_do(service):
    token = service.tokens[Role.ADMIN]
    for wrong in (f"Bearer {token[:-1]}", f"Bearer {token}0", f"Basic {token}", token, "Bearer é"):
        answer = service.stranger.get("/v1/subjects", headers={"Authorization": wrong.encode()})
        assert answer.status_code == 401


def test_tokens_are_made_once_for_their_owner_alone(tmp_path):
    first = TokenFiles(tmp_path / "people.db")
    written = {role: path.read_text().strip() for role, path in first.paths.items()}
    again = TokenFiles(tmp_path / "people.db")
    assert [again.find(written[role]).name for role in Role] == list(FILE_TOKENS)
    assert os.name != "posix" or {p.stat().st_mode & 0o777 for p in first.paths.values()} == {0o600}
    first.paths[Role.VERIFY].unlink()
    renewed = TokenFiles(tmp_path / "people.db")
    assert [bool(renewed.find(written[role])) for role in Role] == [True, False]


@pytest.mark.parametrize("fault", ["empty", "short", "shared", "readable"])
def test_an_unsafe_token_file_is_refused(tmp_path, fault):
    admin, verify = TokenFiles(tmp_path / "people.db").paths.values()
    if fault == "readable":
        verify.chmod(0o644)
    else:
        verify.write_text({"empty": "", "short": "secret", "shared": admin.read_text()}[fault])
    with pytest.raises(InputError, match=r"verify-token.*Delete it"):
        TokenFiles(tmp_path / "people.db")


def test_a_token_file_that_is_replaced_counts_at_once(gallery, caplog):
    files = TokenFiles(gallery.path)
    admin, verify = files.paths.values()
    old, new = verify.read_text().strip(), "n" * 64
    verify.write_text(new)
    assert files.find(old) is None and files.find(new).rights == ("verify",)
    verify.chmod(0o644)
    assert files.find(new) is None and files.find(admin.read_text().strip())
    assert caplog.text.count("mode must be 600") == 1 and new not in caplog.text
    verify.unlink()
    assert files.find(new) is None and files.find("") is None


def test_a_named_token_works_from_its_making_until_it_is_revoked(service):
    form = {"name": "lobby/1", "rights": ["identify", "verify"]}
    made = service.admin.post("/v1/tokens", data=form)
    assert made.status_code == 201
    token = made.json()
    headers = bearing(token.pop("token"))
    assert service.admin.get("/v1/tokens").json() == [token]
    itself = service.stranger.get("/v1/me", headers=headers).json()
    assert itself == {"name": "lobby/1", "rights": ["verify", "identify"], "live": True}
    assert service.admin.post("/v1/tokens", data=form).json()["error"] == "name_taken"
    assert service.admin.delete("/v1/tokens", params={"name": "lobby/1"}).status_code == 204
    assert service.stranger.get("/v1/me", headers=headers).status_code == 401
    again = service.admin.delete("/v1/tokens", params={"name": "lobby/1"})
    assert again.json()["error"] == "unknown_token"


def test_an_upload_in_progress_does_not_outlast_its_token(service):
    def body():
        scrapes = (service.admin.get("/metrics").text for _ in range(1000))
        assert any("relit_requests_in_hand 1.0" in each for each in scrapes)
        service.gallery.tokens.revoke("leaving")
        yield b"name=successor&rights=administer"

    headers = service.named("leaving", "administer")
    headers["Content-Type"] = "application/x-www-form-urlencoded"
    assert service.stranger.post("/v1/tokens", content=body(), headers=headers).status_code == 401
    assert not service.gallery.tokens.list()


def test_the_token_files_know_themselves(service):
    admin, door = (each.get("/v1/me").json() for each in (service.admin, service.door))
    assert admin == {"name": "admin-token", "rights": list(RIGHTS), "live": False}
    assert door == {"name": "verify-token", "rights": ["verify"], "live": False}


@pytest.mark.parametrize("rights", [("verify", "identify"), ("administer",)])
def test_a_token_that_demands_the_live_check_always_gets_it(service, send, rights):
    strict, lax = service.named("strict", *rights, live=True), service.named("lax", *rights)
    for route, fields in (("verify", {"subject": "grace"}), ("identify", {})):
        for headers, live in ((strict, False), (lax, True)):
            answer = send(service.stranger, route, "grace", headers=headers, live=live, **fields)
            assert answer.json()["decision"] == "not_acquired"
            assert "turn your head" in answer.json()["advice"]
        answer = send(service.stranger, route, "grace", headers=lax, **fields).json()
        assert (answer["decision"], answer["live"]) == ("match", None)


def test_a_door_gets_no_score_and_cannot_move_the_threshold(service, send):
    door = service.named("door", "verify", "identify")
    answer = send(service.door, "verify", "grace", subject="grace").json()
    assert answer["decision"] == "match" and answer["faces"] == [answer["box"]]
    assert not {"score", "threshold", "subject"} & answer.keys()
    for option in ({"fmr": 0.5}, {"matcher": "image-gs"}):
        assert send(service.door, "verify", "grace", subject="grace", **option).status_code == 403
    for option in ({"fpir": 0.5}, {"matcher": "image-gs"}, {"top": 2}, {"shortlist": 1}):
        refused = send(service.stranger, "identify", "grace", headers=door, **option).json()
        assert (refused["error"], refused["field"]) == ("admin_only", *option)


def test_a_walk_up_door_learns_one_name_and_no_other(service, send, people):
    door = service.named("door", "identify")
    service.gallery.add("twin", people["grace"], allow_duplicate=True)
    full = send(service.admin, "identify", "grace").json()
    told = send(service.stranger, "identify", "grace", headers=door)
    assert told.json()["subject"] == full["subject"] and full["also"][0] in full["reason"]
    assert not any(word in told.text for word in (*full["also"], "eileen", "score", "threshold"))
    missed = send(service.stranger, "identify", "blank", headers=door).json()
    assert missed["reason"] and missed["advice"] and missed["subject"] is None


def test_one_door_s_stalled_uploads_shut_no_other(start, send):
    service = start(queue=0)
    other = service.named("other", "verify")
    try:
        with service.announce(100, Role.VERIFY) as stalled:
            assert b" 100 " in stalled.recv(4096)
            assert send(service.door, "verify", "grace", subject="grace").status_code == 429
            assert send(service.door, "verify", "grace", subject="grace", headers=other).is_success
            assert service.admin.get("/v1/subjects").is_success
    finally:
        service.gallery.tokens.revoke("other")
