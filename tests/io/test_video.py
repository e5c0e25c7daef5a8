from fractions import Fraction
from io import BytesIO

import av
import numpy as np
import pytest
from clips_for_tests import encoded
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from relit.errors import InputError
from relit.io import video
from relit.io.files import Upload
from relit.io.video import is_video, read_video

RED, BLUE = (200, 40, 40), (40, 40, 200)


def frames(count=3):
    """Blue, with a red corner at the top left, and a grey level that counts the frames."""
    pictures = np.full((count, 96, 128, 3), BLUE, np.uint8)
    pictures[:, :48, :64] = RED
    pictures[:, 64:, 80:] = (np.arange(count) * 8 % 256)[:, None, None, None]
    return pictures


def saved(pixels, kind, **options):
    Image.fromarray(pixels).save(file := BytesIO(), kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("container", "codec", "pixels"),
    [
        ("mp4", "libx264", "yuv420p"),
        ("mov", "libx265", "yuv420p10le"),
        ("3gp", "h263", "yuv420p"),
        ("webm", "libvpx", "yuv420p"),
        ("webm", "libvpx-vp9", "yuv420p"),
        ("avi", "mjpeg", "yuvj420p"),
        ("mjpeg", "mjpeg", "yuvj420p"),
        ("mpjpeg", "mjpeg", "yuvj420p"),
        ("mpegts", "libx264", "yuv420p"),
        ("h264", "libx264", "yuv420p"),
        ("hevc", "libx265", "yuv420p"),
    ],
)
def test_each_format_is_told_by_its_content_and_keeps_its_colours(container, codec, pixels):
    content = encoded(frames(), container, codec, pixels)
    assert is_video(content)
    read = list(read_video(Upload("blob", content)))
    assert [each.name[:7] for each in read] == ["blob at"] * 3
    assert read[-1].pixels[20, 20] == pytest.approx(RED, abs=12)
    assert read[-1].pixels[70, 20] == pytest.approx(BLUE, abs=12)


def test_a_gif_is_a_video_only_if_it_moves():
    first, *rest = frames()
    moving = saved(first, "GIF", save_all=True, append_images=[*map(Image.fromarray, rest)])
    assert len(list(read_video(moving))) == 3
    assert not is_video(saved(first, "GIF"))


def test_photos_that_hold_further_pictures_are_no_videos():
    first, *rest = frames()
    assert not is_video(
        saved(first, "MPO", save_all=True, append_images=[Image.fromarray(rest[0])])
    )
    assert not is_video(saved(first, "JPEG") + encoded(frames()))
    assert not is_video(saved(first, "AVIF"))


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_rotation_tag_is_followed(turns):
    stored = np.rot90(frames(), -turns, (1, 2))
    (first, *_) = read_video(encoded(stored, rotation=90 * turns))
    assert np.abs(first.pixels.astype(int) - frames()[0]).mean() < 6


def test_frames_are_sampled_by_their_times_not_their_count():
    times = [*range(40), *range(50, 250, 10)]
    content = encoded(frames(len(times)), times=[Fraction(x, 50) for x in times])
    seconds = [float(each.name.split()[-2]) for each in read_video(content, every=0.19)]
    assert seconds[:12] == pytest.approx(np.arange(12) / 50)
    assert 0.19 <= np.diff(seconds[11:]).min() <= np.diff(seconds[11:]).max() < 0.9
    assert seconds[-1] > 4


@pytest.mark.parametrize("container", ["mjpeg", "mpjpeg"])
def test_a_short_run_of_jpegs_is_read_whole_since_it_states_no_rate(container):
    content = encoded(frames(40), container, "mjpeg", "yuvj420p")
    assert len(list(read_video(content, every=0.2))) == 40


def test_what_comes_after_the_time_limit_is_not_read():
    assert len(list(read_video(encoded(frames(4), times=[0, 30, 59, 62])))) == 3


def test_a_large_frame_is_reduced_and_says_so(monkeypatch):
    monkeypatch.setattr(video, "LONGEST_SIDE", 64)
    (first, *_) = read_video(encoded(frames()))
    assert (first.pixels.shape, first.reduction) == ((48, 64, 3), 2)


def test_a_frame_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(video, "MAX_FRAME_PIXELS", 5000)
    with pytest.raises(InputError, match=r"big\.mp4"):
        list(read_video(Upload("big.mp4", encoded(frames()))))


@pytest.mark.parametrize("text", ["ffconcat version 1.0\nfile '{}'\n", "#EXTM3U\n#EXTINF:1,\n{}\n"])
@pytest.mark.parametrize("start", [b"", b"\0\0\0\x08free"])
def test_a_file_that_names_another_opens_nothing(text, start, tmp_path):
    (tmp_path / "real.ts").write_bytes(encoded(frames(), "mpegts"))
    (tmp_path / "list.mp4").write_bytes(start + text.format("real.ts").encode())
    with pytest.raises(InputError, match=r"list\.mp4"):
        list(read_video(tmp_path / "list.mp4"))


def test_sound_alone_is_refused():
    with av.open(file := BytesIO(), "w", "mp4") as container:
        stream = container.add_stream("aac", 8000)
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 1024), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        container.mux([*stream.encode(silence), *stream.encode()])
    with pytest.raises(InputError, match="no frame"):
        list(read_video(file.getvalue()))


WHOLE = encoded(frames(20), "webm", "libvpx")


def test_a_recording_that_breaks_off_gives_its_first_frames():
    assert 0 < len(list(read_video(WHOLE[: len(WHOLE) * 3 // 4]))) < 20


@given(st.integers(4, len(WHOLE)), st.binary(min_size=1, max_size=8))
def test_damage_gives_frames_or_an_error_that_names_the_file(at, junk):
    content = WHOLE[:at] + junk + WHOLE[at + len(junk) :]
    try:
        assert list(read_video(Upload("door.webm", content)))
    except InputError as error:
        assert "door.webm" in str(error)
