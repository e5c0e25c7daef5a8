"""Tokens, other sites, and the limits."""

import asyncio
import os
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from relit import Gallery
from relit.errors import InputError, RelitError
from relit.matching.matchers import MATCHERS
from relit.server.attempts import Attempts
from relit.server.private_verify import Decision, decide
from relit.server.problems import Refusal
from relit.server.tokens import Role, Tokens


def status_of(connection):
    return int(connection.recv(4096).split()[1])


def test_every_route_needs_its_token(service):
    for path, operations in service.stranger.get("/openapi.json").json()["paths"].items():
        for method in operations:
            callers = service.stranger, service.door
            statuses = [each.request(method, path).status_code for each in callers]
            exceptions = {"/v1/health": [200, 200], "/v1/verify": [401, 422]}
            assert statuses == exceptions.get(path, [401, 403]), (method, path)


def test_only_the_whole_token_in_its_header_will_do(service):
    token = service.tokens[Role.ADMIN]
    for wrong in (f"Bearer {token[:-1]}", f"Bearer {token}0", f"Basic {token}", token, "Bearer é"):
        answer = service.stranger.get("/v1/subjects", headers={"Authorization": wrong.encode()})
        assert answer.status_code == 401


def test_tokens_are_made_once_for_their_owner_alone(tmp_path):
    first = Tokens(tmp_path / "people.db")
    written = {role: path.read_text().strip() for role, path in first.paths.items()}
    again = Tokens(tmp_path / "people.db")
    assert [again.role_of(written[role]) for role in Role] == list(Role)
    assert os.name != "posix" or {p.stat().st_mode & 0o777 for p in first.paths.values()} == {0o600}
    first.paths[Role.VERIFY].unlink()
    renewed = Tokens(tmp_path / "people.db")
    assert [renewed.role_of(written[role]) for role in Role] == [Role.ADMIN, None]


@pytest.mark.parametrize("fault", ["empty", "short", "shared", "readable"])
def test_an_unsafe_token_file_is_refused(tmp_path, fault):
    admin, verify = Tokens(tmp_path / "people.db").paths.values()
    if fault == "readable":
        verify.chmod(0o644)
    else:
        verify.write_text({"empty": "", "short": "secret", "shared": admin.read_text()}[fault])
    with pytest.raises(InputError, match=r"verify-token.*Delete it"):
        Tokens(tmp_path / "people.db")


def test_the_verifying_token_gets_the_decision_and_cannot_move_the_threshold(service, send):
    answer = send(service.door, "verify", "grace", subject="grace")
    assert answer.json() == {"decision": "match", "reason": None}
    for option in ({"fmr": 0.5}, {"matcher": "image-gs"}):
        assert send(service.door, "verify", "grace", subject="grace", **option).status_code == 403


@pytest.mark.parametrize("photo", ["grace", "blank", "both", "junk"])
def test_the_verifying_token_cannot_tell_who_is_enrolled(service, send, people, photo):
    service.gallery.add("bare", people["eileen"].bare())
    answers = [send(service.door, "verify", photo, subject=s) for s in ("eileen", "bare", "nobody")]
    seen = {(a.status_code, a.text, tuple(a.headers.keys())) for a in answers}
    assert len(seen) == 1 and answers[0].json().get("decision") != "match"


@pytest.mark.parametrize("subject", ["eileen", "nobody"])
def test_failures_sent_at_once_stop_at_the_limit(start, send, subject):
    service = start(attempts=2)
    with ThreadPoolExecutor(6) as threads:
        spellings = [subject + " " * count for count in range(6)]
        answers = threads.map(lambda s: send(service.door, "verify", "grace", subject=s), spellings)
        assert sorted(answer.status_code for answer in answers) == [200, 200, 429, 429, 429, 429]
    locked = send(service.door, "verify", "eileen", subject=subject)
    assert locked.json()["error"] == "too_many_attempts"
    assert 0 < int(locked.headers["retry-after"]) <= 300
    assert send(service.door, "verify", "grace", subject="grace").status_code == 200
    assert send(service.admin, "verify", "eileen", subject="eileen").status_code == 200


def test_matches_and_empty_frames_are_not_failures(start, send):
    service = start(attempts=1)
    with ThreadPoolExecutor(6) as threads:
        photos = ["grace", "blank"] * 3
        answers = threads.map(lambda p: send(service.door, "verify", p, subject="grace"), photos)
        assert [answer.json()["decision"] for answer in answers] == ["match", "not_acquired"] * 3


def test_each_failure_is_forgotten_in_its_own_time():
    async def wait_after_trying_at(times):
        waits = []
        attempts = Attempts(2, 60, lambda: times[len(waits)])
        for _ in times:
            try:
                async with attempts.turn("ada"):
                    attempts.fail("ada")
                waits.append(0)
            except Refusal as refusal:
                waits.append(int(refusal.headers["Retry-After"]))
        return waits

    times = [0, 40, 50, 61, 70, 500, 500, 500]
    assert asyncio.run(wait_after_trying_at(times)) == [0, 0, 10, 0, 30, 0, 0, 60]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "elsewhere.example"}, 403),
        ({"Host": "localhost.elsewhere.example"}, 403),
        ({"Host": "[::1"}, 403),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:3000"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "door.example", "Origin": "https://door.example"}, 200),
    ],
)
def test_only_the_service_s_own_site_may_call(start, headers, status):
    answer = start(allowed_hosts=["Door.example"]).admin.get("/v1/subjects", headers=headers)
    assert answer.status_code == status
    assert not any(name.startswith("access-control") for name in answer.headers)
    assert answer.headers["content-security-policy"].startswith("default-src 'none'")
    assert answer.headers["cache-control"] == "no-store"


def test_an_upload_is_refused_before_its_body_is_sent(start):
    service = start(max_upload_mb=1)
    with service.announce(10**6 + 1) as large, service.announce(100, role=None) as anonymous:
        assert (status_of(large), status_of(anonymous)) == (413, 401)


def test_an_upload_that_states_no_size_is_cut_off_at_the_limit(start):
    head = b'--x\r\nContent-Disposition: form-data; name="photo"; filename="a"\r\n\r\n'
    answer = start(max_upload_mb=1).admin.post(
        "/v1/verify",
        content=iter([head, *[bytes(10**5)] * 11]),
        headers={"Content-Type": "multipart/form-data; boundary=x"},
    )
    assert answer.status_code == 413 and "1 MB" in answer.json()["detail"]


def test_a_large_upload_is_not_written_to_disk(service, send, photos, monkeypatch):
    spooled = []
    monkeypatch.setattr(
        tempfile.SpooledTemporaryFile, "rollover", lambda file: spooled.append(file)
    )
    answer = send(service.door, "verify", photos["grace"] + bytes(5 * 10**6), subject="grace")
    assert answer.json()["decision"] == "match" and not spooled


def test_a_doors_stalled_uploads_leave_the_administrator_a_place(start, send):
    service = start(queue=0)
    with service.announce(100, Role.VERIFY) as stalled:
        assert status_of(stalled) == 100
        assert send(service.door, "verify", "grace", subject="grace").status_code == 429
        assert service.admin.get("/v1/subjects").status_code == 200


def test_a_record_that_cannot_be_compared_looks_like_an_unknown_name(gallery, photos, monkeypatch):
    grace = gallery.person("grace").digest
    monkeypatch.setitem(MATCHERS, "fusion", lambda x: np.nan if x.person.digest == grace else 99)
    for subject in ("grace", "nobody"):
        answer = decide(gallery, subject, photos["grace"], fmr=1e-3, matcher="fusion", face=None)
        assert answer == Decision("no_match")


def test_a_full_queue_refuses_until_stalled_uploads_time_out(start):
    service = start(queue=1, upload_seconds=2)
    with service.announce(100) as first, service.announce(100) as second:
        assert (status_of(first), status_of(second)) == (100, 100)
        busy = service.admin.get("/v1/subjects")
        assert (busy.status_code, busy.json()["error"]) == (429, "busy")
        assert service.stranger.get("/v1/health").status_code == 200
        assert (status_of(first), status_of(second)) == (408, 408)
    assert service.admin.get("/v1/subjects").status_code == 200


def test_a_lost_gallery_is_explained_to_the_administrator_alone(service, send):
    path = service.gallery.path
    away = path.rename(path.with_suffix(".away"))
    try:
        admin, door = (
            send(c, "verify", "grace", subject="grace") for c in (service.admin, service.door)
        )
        health = service.stranger.get("/v1/health")
    finally:
        away.rename(path)
    assert admin.status_code == door.status_code == health.status_code == 503
    assert path.name in admin.text and path.name not in door.text + health.text


def test_a_worker_that_dies_fails_its_request_and_is_replaced(pool):
    class Exit:
        def __reduce__(self):
            return signal.raise_signal, (signal.SIGTERM,)

    with pytest.raises(RelitError, match="worker died"):
        asyncio.run(pool.run(Gallery.list, Exit()))
    assert len(asyncio.run(pool.run(Gallery.list))) == 2


def test_only_the_service_s_own_option_names_code_to_run(start, send):
    service = start()
    described = service.stranger.get("/openapi.json").json()["components"]["schemas"]
    forms = {name for name, each in described.items() if "matcher" in each.get("properties", {})}
    assert forms == {"VerifyForm", "IdentifyForm"}
    named = {"matcher": "no_such_module:score"}
    for route, fields in (("verify", {"subject": "grace"}), ("explain", {"subject": "grace"})):
        answer = send(service.admin, route, "grace", **fields, **named)
        assert answer.status_code == 422 and "runs code" in answer.json()["detail"]
    assert "runs code" in send(service.admin, "identify", "grace", **named).json()["detail"]
    own = send(start(**named).admin, "verify", "grace", subject="grace")
    assert "cannot be imported" in own.json()["detail"]
