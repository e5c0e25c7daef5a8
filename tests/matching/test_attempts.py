import json
from itertools import count, repeat

import cv2
import numpy as np
import pytest
from clips_for_tests import SIDE, dark, encoded, head, sheet

import relit
from relit.errors import InputError
from relit.io.files import Upload
from relit.io.photo import encode_png, read_photo, write_photo
from relit.matching.attempts.attempt import Attempt
from relit.matching.attempts.footage import files_in
from relit.server.private_verify import decide

BLANK = np.full((SIDE, SIDE, 3), 120, np.uint8)


@pytest.fixture(scope="module")
def turn(people):
    return [head(people["grace"], yaw) for yaw in range(0, 36, 5)]


@pytest.fixture(scope="module")
def other(people):
    return [head(people["eileen"], yaw) for yaw in range(0, 36, 5)]


def beside(left, right, zoom):
    small = cv2.resize(right, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    margin = len(left) - len(small)
    return np.hstack([left, np.pad(small, [(0, margin), (0, margin), (0, 0)], mode="edge")])


def test_a_clip_is_the_same_attempt_however_it_is_given(gallery, turn, tmp_path):
    for index, frame in enumerate(turn):
        write_photo(tmp_path / "frames" / f"{index + 8}.png", frame)
    (tmp_path / "frames/Thumbs.db").write_text("no frame")
    assert [each.stem for each in files_in(tmp_path / "frames")][:3] == ["8", "9", "10"]
    expected = gallery.verify("grace", *turn)
    assert expected and expected.frames > 1
    for footage in (tmp_path / "frames", iter(turn), np.stack(turn), [*map(encode_png, turn)]):
        assert gallery.verify("grace", footage) == expected
    assert gallery.identify(turn).candidates[0].score == expected.score
    assert gallery.verify("grace", encoded(turn))
    assert not gallery.verify("eileen", encoded(turn))
    json.dumps(expected.to_dict(), allow_nan=False)


def test_a_repeated_frame_is_worth_one(gallery, turn):
    frame = dark(turn[0], 0)
    assert gallery.verify("grace", repeat(frame, 100)) == gallery.verify("grace", frame)


def test_pooled_dark_frames_are_liker_the_clear_face_than_any_of_them(gallery, engine, turn):
    frames = [dark(frame, seed) for seed, frame in enumerate(turn[:5])]
    clear, pooled, *alone = (
        Attempt([each]).probe(engine).embedding(engine.embedders[0])
        for each in (turn[0], frames, *frames)
    )
    assert pooled @ clear > max(alone @ clear)
    assert gallery.verify("grace", frames) and not gallery.verify("eileen", frames)


@pytest.mark.parametrize("claimed", ["grace", "eileen"])
def test_an_endless_camera_that_reuses_its_buffer_is_read_briefly(gallery, turn, claimed):
    numbers, buffer = count(), turn[0].copy()

    def camera():
        for number in numbers:
            buffer[:] = turn[number % len(turn)]
            yield buffer

    result = gallery.verify(claimed, camera())
    assert next(numbers) < 25
    assert result == gallery.verify(claimed, turn * 4)


def test_empty_frames_are_passed_over(gallery, turn):
    assert gallery.verify("grace", [BLANK] * 20 + turn)
    nobody = gallery.verify("grace", repeat(BLANK))
    assert (nobody.decision, nobody.frames, nobody.faces) == ("not_acquired", 0, ())


def test_footage_with_no_frames_is_an_error(gallery, tmp_path):
    (tmp_path / "empty").mkdir()
    for footage in ([], tmp_path / "empty"):
        with pytest.raises(InputError, match=r"no (frames|photos)"):
            gallery.verify("grace", footage)


def test_two_people_are_never_pooled(gallery, engine, turn, other):
    frames = [other[0], turn[1], turn[3]]
    assert Attempt(frames).probe(engine).views[0].photo.name != "frame 1"
    assert gallery.verify("grace", frames).frames == 2
    assert not gallery.verify("eileen", frames)
    assert "more than one person" in gallery.verify("grace", turn[0], other[0]).reason


@pytest.mark.parametrize("zoom", [0.4, 0.25])
def test_the_face_at_the_camera_is_checked_and_the_other_reported(gallery, turn, other, zoom):
    photo = beside(*(cv2.resize(each[0], None, fx=3, fy=3) for each in (turn, other)), zoom)
    result = gallery.verify("grace", photo)
    assert result and len(result.faces) == 2 and result.box == result.faces[0]
    assert not gallery.verify("eileen", photo)


def test_someone_behind_does_not_take_over_from_the_person_at_the_camera(gallery, turn, other):
    near = [turn[0], BLANK, BLANK, BLANK]
    pairs = (
        (cv2.resize(x, None, fx=2, fy=2) for x in pair)
        for pair in zip(near, other[::2], strict=True)
    )
    result = gallery.verify("grace", [beside(*pair, 0.4) for pair in pairs])
    assert result and result.frames == 1


def test_of_like_faces_the_caller_picks_one_and_it_is_followed(gallery, turn, other):
    frames = [beside(*pair, 0.8) for pair in zip(turn, other, strict=True)]
    refused = gallery.verify("eileen", frames)
    assert (refused.decision, refused.box, len(refused.faces)) == ("not_acquired", None, 2)
    frames[1][:, :SIDE] = 120
    picked = gallery.verify("eileen", frames, face=1)
    assert picked and picked.box[0] > SIDE


def test_the_box_is_in_the_pixels_of_the_whole_file(gallery, turn):
    small = gallery.verify("grace", turn[0])
    large = cv2.imencode(".jpg", cv2.resize(turn[0][..., ::-1], None, fx=16, fy=16))[1].tobytes()
    assert np.divide(gallery.verify("grace", large).box, 16) == pytest.approx(small.box, abs=3)


def test_the_pose_is_that_of_the_render(people):
    tilt = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), -10, 1)
    (face,) = relit.inspect(cv2.warpAffine(head(people["grace"], 25, 15), tilt, (SIDE,) * 2)).faces
    assert (face.pose.yaw, face.pose.pitch, face.pose.roll) == pytest.approx((25, 15, 10), abs=6)


def test_advice_names_the_fault_and_no_other(gallery, people, portraits):
    photo = read_photo(portraits["grace"]).pixels
    faults = {
        None: photo,
        "move closer": cv2.resize(photo, None, fx=0.2, fy=0.2, interpolation=cv2.INTER_AREA),
        "add more light from the front": photo // 6,
        "hold still": cv2.blur(photo, (21, 1)),
        "face the camera": head(people["grace"], 50),
    }
    assert [gallery.verify("eileen", each).advice for each in faults.values()] == list(faults)


def test_a_turning_head_is_live_and_must_still_match(gallery, turn):
    result, stranger = (gallery.verify(name, turn, live=True) for name in ("grace", "eileen"))
    assert result and result.live
    assert (stranger.decision, stranger.live) == ("no_match", True)
    assert gallery.verify("grace", turn).live is None


@pytest.mark.parametrize("shape", [{}, {"radius": 90}, {"fold": 25}])
def test_a_turned_picture_is_no_match(gallery, turn, shape):
    frames = [sheet(turn[0], yaw, **shape) for yaw in range(-40, 41, 10)]
    assert gallery.verify("grace", frames)
    result, search = gallery.verify("grace", frames, live=True), gallery.identify(frames, live=True)
    assert (result.decision, result.live) == ("no_match", False)
    assert (search.decision, search.live, search.candidates) == ("unknown", False, ())


@pytest.mark.parametrize("frames", [1, 3])
def test_too_little_turn_is_not_acquired(gallery, turn, frames):
    result = gallery.verify("grace", turn[:frames], live=True)
    assert (result.decision, result.live) == ("not_acquired", None)
    assert "turn your head" in result.advice


def test_two_pictures_or_a_borrowed_turn_do_not_pass(gallery, people, turn, other):
    swapped = [sheet(each, yaw, radius=90) for each in (turn[0], turn[4]) for yaw in (-15, 0, 15)]
    jump = [turn[0], head(people["grace"], 45)]
    for frames in (swapped, jump, other + turn[:1] * 5, [other[0], turn[3], other[6]]):
        assert not gallery.verify("grace", frames, live=True)


@pytest.mark.parametrize("live", [False, True])
def test_a_door_cannot_tell_an_unknown_name_from_a_wrong_one(gallery, turn, live):
    clip = [Upload("blob", encoded(turn))]
    true, wrong, unknown = (
        decide(gallery, name, clip, fmr=1e-3, matcher="fusion", face=None, live=live)
        for name in ("grace", "eileen", "nobody")
    )
    assert true and wrong.decision == "no_match" and wrong == unknown


def test_a_clip_enrols_the_picked_face_from_spread_views(gallery, engine, turn, other, portraits):
    gallery.remove("grace")
    frames = [beside(*pair, 1) for pair in zip(other, turn, strict=True)]
    with pytest.raises(InputError, match="2 faces"):
        gallery.enroll("grace", frames)
    gallery.enroll("grace", encoded(frames), face=1)
    assert 3 <= len(gallery.person("grace").embeddings[engine.embedders[0].identity].photos) <= 4
    assert gallery.verify("grace", portraits["grace"])


def test_an_enrolment_s_error_names_its_photos(gallery, turn, other):
    with pytest.raises(InputError, match="photo 1 and photo 2 do not"):
        gallery.enroll("new", encode_png(turn[0]), encode_png(other[4]))


def test_the_commands_take_clips(cli, gallery, portraits, turn, tmp_path):
    (clip := tmp_path / "door.mp4").write_bytes(encoded(turn))
    write_photo(blank := tmp_path / "blank.png", BLANK)
    run = cli(
        "verify", gallery.path, "grace", clip, "--live", "--json", "--camera", "820,820,96,96"
    )
    assert (run.status, json.loads(run.out)["live"]) == (0, True)
    assert cli("verify", gallery.path, "grace", blank, portraits["grace"]).status == 0
    assert "match, grace" in cli("identify", gallery.path, clip).out
    statuses = [
        cli("compare", portraits["grace"], x).status for x in (clip, portraits["eileen"], blank)
    ]
    assert statuses == [0, 1, 3]
    run = cli("inspect", clip, blank, "--json")
    assert run.status == 3
    assert [json.loads(line)["enrols"] for line in run.out.splitlines()] == [True, False]
    assert cli("inspect", tmp_path / "absent.png").status == 2
