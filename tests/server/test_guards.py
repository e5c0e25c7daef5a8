"""What a door may learn, other sites, and the limits on uploads."""

import asyncio
import signal
import tempfile

import numpy as np
import pytest

from relit import Gallery
from relit.errors import RelitError
from relit.matching.matchers import MATCHERS
from relit.server.private_verify import decide


def status_of(connection):
    return int(connection.recv(4096).split()[1])


@pytest.mark.parametrize("photo", ["grace", "blank", "both", "junk"])
def test_the_verifying_token_cannot_tell_who_is_enrolled(service, send, people, photo):
    service.gallery.add("bare", people["eileen"].bare())
    answers = [send(service.door, "verify", photo, subject=s) for s in ("eileen", "bare", "nobody")]
    seen = {(a.status_code, a.text, tuple(a.headers.keys())) for a in answers}
    assert len(seen) == 1 and answers[0].json().get("decision") != "match"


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


def test_a_record_that_cannot_be_compared_looks_like_an_unknown_name(gallery, photos, monkeypatch):
    grace = gallery.person("grace").digest
    monkeypatch.setitem(MATCHERS, "fusion", lambda x: np.nan if x.person.digest == grace else 99)
    for subject in ("grace", "nobody"):
        answer = decide(gallery, subject, [photos["grace"]], fmr=1e-3, matcher="fusion", face=None)
        assert (answer.decision, answer.reason) == ("no_match", None)


def test_a_full_queue_refuses_until_stalled_uploads_time_out(start):
    service = start(queue=1, upload_seconds=2)
    with service.announce(100) as first, service.announce(100) as second:
        assert (status_of(first), status_of(second)) == (100, 100)
        busy = service.admin.get("/v1/subjects")
        assert (busy.status_code, busy.json()["error"]) == (429, "busy")
        assert service.stranger.get("/v1/health").status_code == 200
        assert "\nrelit_requests_in_hand 2.0\n" in service.admin.get("/metrics").text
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


def test_only_the_service_s_own_option_names_code_to_run(start, send, photos):
    service = start()
    described = service.stranger.get("/openapi.json").json()["components"]["schemas"]
    forms = {name for name, each in described.items() if "matcher" in each.get("properties", {})}
    assert forms == {"VerifyForm", "IdentifyForm", "CompareForm"}
    named = {"matcher": "no_such_module:score"}
    for route, fields in (("verify", {"subject": "grace"}), ("explain", {"subject": "grace"})):
        answer = send(service.admin, route, "grace", **fields, **named)
        assert answer.status_code == 422 and "runs code" in answer.json()["detail"]
    assert "runs code" in send(service.admin, "identify", "grace", **named).json()["detail"]
    pair = dict.fromkeys("ab", photos["grace"])
    assert "runs code" in service.admin.post("/v1/compare", data=named, files=pair).text
    own = send(start(**named).admin, "verify", "grace", subject="grace")
    assert "cannot be imported" in own.json()["detail"]
