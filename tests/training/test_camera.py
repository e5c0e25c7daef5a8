from io import BytesIO

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from shadowed import portrait

from relit.training import camera


def faces(count, size=64):
    face = cv2.resize(portrait(), (size, size), interpolation=cv2.INTER_AREA)
    return torch.from_numpy(face / np.float32(255)).permute(2, 0, 1).expand(count, -1, -1, -1)


def each(value, count):
    return torch.full((count, 1, 1, 1), float(value))


@given(st.integers(0, 10**6), st.sampled_from([0, 0.5, 1]), st.sampled_from([40, 64]))
def test_a_batch_keeps_its_size_and_range(seed, harshness, size):
    torch.manual_seed(seed)
    scenes = faces(6, size) * torch.tensor([0, 1, 1, 1, 1, 9]).view(-1, 1, 1, 1)
    photos, blur = camera.photograph(scenes, each(3, 6), each(harshness, 6))
    assert photos.shape == scenes.shape
    assert 0 <= photos.min() <= photos.max() <= 1
    assert blur.max() < 1.2 or harshness


def test_a_blur_moves_nothing_and_has_the_spread_that_it_reports():
    torch.manual_seed(0)
    dot = torch.zeros(20, 1, 64, 64)
    dot[..., 32, 32] = 1
    blurred, spread = camera._blurred(camera.softened(dot, each(1.5, 20)), each(3, 20))
    places = np.indices((64, 64)).reshape(2, -1)
    for picture, stated in zip(blurred.flatten(1).numpy(), spread.flatten(), strict=True):
        assert places @ picture == pytest.approx([32, 32], abs=0.02)
        widest = np.linalg.eigvalsh(np.cov(places, aweights=picture, bias=True)).max()
        assert np.sqrt(widest - 1.5**2) == pytest.approx(stated.item(), abs=0.02)


@pytest.mark.parametrize("pitch", [1, 1.7, 4.3])
def test_sampling_and_enlarging_leaves_a_slope_in_place(pitch):
    torch.manual_seed(0)
    there, back = camera._sampling(each(pitch, 5), 64, aliased=each(0, 5))
    slope = torch.arange(64.0)
    # OpenCV's cubic bends a slope by up to a twentieth of its step, and so does a box of pixels.
    assert (back @ there @ slope - slope)[..., 10:-10].abs().max() < (pitch + 1) / 20


def test_the_codec_loses_what_libjpeg_loses(monkeypatch):
    monkeypatch.setattr(camera, "uniform", lambda like, *_: each(30, len(like)))
    clean = (faces(1) * 255).round()
    pixels = clean[0].permute(1, 2, 0).byte().numpy()
    Image.fromarray(pixels).save(file := BytesIO(), "JPEG", quality=30)
    ours = camera._coded(clean / 255, each(0, 1))[0].permute(1, 2, 0).numpy().clip(0, 1) * 255
    theirs = np.asarray(Image.open(file), float)
    assert np.abs(ours - theirs).mean() < 0.2 * np.abs(pixels - theirs).mean()
