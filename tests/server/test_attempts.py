"""A request is one attempt, and each name may fail only so often."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import av
import numpy as np
import pytest

from relit.io.photo import encode_png, read_photo
from relit.server.attempts import Attempts
from relit.server.problems import Refusal


@pytest.fixture(scope="module")
def frames(photos):
    """Grace in the noise of three exposures, with nobody in the first frame or the last."""
    pixels, random = read_photo(photos["grace"]).pixels[:400:2, ::2], np.random.default_rng(0)
    noisy = [np.uint8((pixels + random.normal(0, 4, pixels.shape)).clip(0, 255)) for _ in range(3)]
    return [np.zeros_like(pixels), *noisy, np.zeros_like(pixels)]


@pytest.fixture(scope="module")
def video(frames):
    with av.open(file := BytesIO(), "w", "matroska") as container:
        height, width = frames[0].shape[:2]
        stream = container.add_stream("ffv1", 25, width=width, height=height)
        for frame in (*(av.VideoFrame.from_ndarray(each, "rgb24") for each in frames), None):
            container.mux(stream.encode(frame))
    return file.getvalue()


@pytest.mark.parametrize("kind", ["burst", "video"])
def test_a_clip_is_one_attempt_as_in_the_library(service, send, frames, video, kind):
    sent = [video] if kind == "video" else [encode_png(each) for each in frames]
    expected = service.gallery.verify("grace", *sent)
    assert expected
    for route in ("verify", "explain"):
        answer = send(service.admin, route, *sent, subject="grace").json()
        assert (answer["score"], answer["frames"]) == (
            pytest.approx(expected.score),
            expected.frames,
        )
    found = send(service.admin, "identify", *sent).json()
    assert (found["subject"], found["frames"]) == ("grace", expected.frames)
    assert send(service.door, "verify", *sent, subject="grace").json()["decision"] == "match"


def test_a_person_is_enrolled_from_a_video_of_any_name(service, send, video):
    form = {"subject": "ada", "allow_duplicate": True}
    assert service.admin.post(
        "/v1/subjects", data=form, files={"files": ("blob", video)}
    ).is_success
    assert send(service.door, "verify", "grace", subject="ada").json()["decision"] == "match"


def test_the_camera_reaches_the_library(service, send, photos):
    camera = "300,300,100,100"
    expected = service.gallery.verify("grace", photos["grace"], camera=camera)
    answer = send(service.admin, "verify", "grace", subject="grace", camera=camera).json()
    assert answer["score"] == pytest.approx(expected.score)
    assert send(service.door, "verify", "grace", subject="grace", camera=camera).is_success
    assert send(service.door, "verify", "grace", subject="grace", camera="wide").status_code == 422


def test_a_frame_that_cannot_be_read_is_pointed_out(service, send):
    answer = send(service.door, "verify", "grace", "junk", "grace", subject="grace").json()
    assert answer["files"] == [{"field": "photo", "index": 1, "name": "photo.png"}]


def test_a_burst_counts_once_and_a_match_gives_no_guess_back(start, send, frames):
    service, burst = start(attempts=2), [encode_png(each) for each in frames]
    answers = [
        send(service.door, "verify", *sent, subject="eileen").json()
        for sent in (burst, ["eileen"], ["eileen"], burst, ["grace"])
    ]
    outcomes = [each.get("decision") or each["error"] for each in answers]
    assert outcomes == ["no_match", "match", "match", "no_match", "too_many_attempts"]
    assert [each.outcome for each in service.gallery.log.read(limit=5)] == outcomes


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
