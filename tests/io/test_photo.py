import struct
import zlib
from io import BytesIO

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps
from skimage import data as samples

from relit.errors import InputError
from relit.io.colour import to_integers, to_linear, to_srgb
from relit.io.outputs import check_not_inputs, output_paths
from relit.io.photo import encode_png, read_photo, read_texture, write_photo

PORTRAIT = cv2.resize(samples.astronaut()[:256, 128:320], (48, 64), interpolation=cv2.INTER_AREA)
GREY = PORTRAIT[..., 1].copy()
DEEP = PORTRAIT * np.uint16(256) + GREY[::-1, :, None]
# Linear Display P3 to XYZ under D50, and linear sRGB to linear Display P3.
P3_TO_XYZ = [[0.51512, 0.29198, 0.15710], [0.24120, 0.69225, 0.06657], [-0.00105, 0.04189, 0.78407]]
SRGB_TO_P3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])


def saved(image, kind, **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    file = BytesIO()
    if kind == "HEIF":
        pillow_heif.from_pillow(image).save(file, **options)
    else:
        image.save(file, kind, **options)
    return file.getvalue()


def tiff(pixels, **options):
    file = BytesIO()
    tifffile.imwrite(file, pixels, **options)
    return file.getvalue()


def with_chunk(png, kind, content):
    checksum = struct.pack(">I", zlib.crc32(kind + content))
    return png[:33] + struct.pack(">I", len(content)) + kind + content + checksum + png[33:]


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags.tobytes()


def srgb_profile():
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def p3_profile():
    profile = bytearray(srgb_profile())
    for tag, primary in zip((b"rXYZ", b"gXYZ", b"bXYZ"), np.transpose(P3_TO_XYZ), strict=True):
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *np.rint(primary * 65536).astype(int))
    return bytes(profile)


def error(pixels, expected):
    assert pixels.shape == expected.shape
    return np.abs(pixels.astype(float) - expected).mean()


@pytest.mark.parametrize(
    ("kind", "options", "tolerance"),
    [
        ("PNG", {}, 0),
        ("BMP", {}, 0),
        ("PPM", {}, 0),
        ("TGA", {}, 0),
        ("TIFF", {"compression": "tiff_lzw"}, 0),
        ("WEBP", {"lossless": True}, 0),
        ("JPEG", {"quality": 98, "subsampling": 0}, 2),
        ("JPEG", {"quality": 98, "subsampling": 0, "progressive": True}, 2),
        ("HEIF", {"quality": 95, "chroma": 444}, 2),
        ("AVIF", {"quality": 98, "subsampling": "4:4:4"}, 2),
        ("GIF", {}, 4),
    ],
)
def test_every_format_gives_the_pixels_and_is_refused_when_cut(tmp_path, kind, options, tolerance):
    content = saved(PORTRAIT, kind, **options)
    path = tmp_path / "사진 é 1.jpg"
    path.write_bytes(content)
    photo = read_photo(path)
    assert error(photo.pixels, PORTRAIT) <= tolerance
    assert photo.pixels.flags.c_contiguous and photo.pixels.flags.writeable
    assert (photo.name, photo.is_grey, photo.alpha) == (str(path), False, None)
    for share in (0.1, 0.5, 0.9):
        path.write_bytes(content[: int(len(content) * share)])
        with pytest.raises(InputError, match="사진 é 1"):
            read_photo(path)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_undone_in_every_format(orientation):
    png = saved(PORTRAIT, "PNG", exif=exif(orientation))
    upright = np.array(ImageOps.exif_transpose(Image.open(BytesIO(png))))
    tag = [(0x0112, "H", 1, orientation)]
    deep = PORTRAIT * np.uint16(257)
    for source in (
        png,
        Image.open(BytesIO(png)),
        ImageOps.exif_transpose(Image.open(BytesIO(png))),
        saved(PORTRAIT, "JPEG", exif=exif(orientation), quality=98, subsampling=0),
        saved(PORTRAIT, "WEBP", exif=exif(orientation), lossless=True),
        saved(PORTRAIT, "HEIF", exif=exif(orientation), quality=95, chroma=444),
        saved(PORTRAIT, "AVIF", exif=exif(orientation), quality=98, subsampling="4:4:4"),
        tiff(PORTRAIT, extratags=tag),
        Image.open(BytesIO(tiff(PORTRAIT, extratags=tag))),
        tiff(deep, extratags=tag),
        with_chunk(encode_png(deep), b"eXIf", exif(orientation)[6:]),
    ):
        assert error(read_texture(read_photo(source)), upright) < 2
    assert np.array_equal(read_texture(png), PORTRAIT)


def test_sixteen_bits_are_kept():
    ppm = b"P6 48 64 65535\n" + DEEP.astype(">u2").tobytes()
    for source in (
        encode_png(DEEP),
        tiff(DEEP),
        tiff(DEEP, byteorder=">"),
        ppm,
        DEEP.astype(">u2"),
    ):
        assert np.array_equal(read_photo(source).pixels, DEEP)
    for source in (saved(DEEP[..., 0], "PNG"), tiff(DEEP[..., 0], byteorder=">")):
        assert np.array_equal(read_photo(source).pixels[..., 2], DEEP[..., 0])
    with pytest.raises(InputError, match="interleaved"):
        read_photo(tiff(np.moveaxis(DEEP, 2, 0), photometric="rgb", planarconfig="separate"))


@pytest.mark.parametrize("darkening", [1, 20])
def test_twelve_bits_and_widened_eight_bits_give_the_same_photo(darkening):
    pixels = PORTRAIT // darkening
    twelve = np.rint(pixels / 255 * 4095).astype(np.uint16)
    ten = b"P6\n# ten bits\n48 64\n1023\n" + np.rint(pixels / 255 * 1023).astype(">u2").tobytes()
    for source in (
        encode_png(twelve),
        twelve,
        ten,
        pixels * np.uint16(257),
        pixels * np.uint16(256),
    ):
        assert np.abs(read_photo(source).pixels / 257 - pixels).max() < 1


def test_a_dark_photo_that_states_its_range_is_not_brightened():
    dark = DEEP // 20
    assert np.array_equal(read_photo(tiff(dark, iccprofile=srgb_profile())).pixels, dark)
    assert np.array_equal(read_photo(dark / 65535).pixels, dark)


def test_grey_is_recognised_however_it_is_stored():
    image = Image.fromarray(GREY)
    for mode, kind in [("L", "PPM"), ("L", "PNG"), ("LA", "PNG"), ("P", "PNG"), ("RGB", "BMP")]:
        photo = read_photo(saved(image.convert(mode), kind))
        assert photo.is_grey
        assert np.array_equal(photo.pixels, np.dstack([GREY] * 3))
    tinted = np.dstack([GREY] * 3)
    tinted[5, 5, 0] += 9
    assert not read_photo(tinted).is_grey


def test_alpha_is_kept_apart():
    rgba = np.dstack([PORTRAIT, GREY])
    for source in (saved(rgba, "PNG"), saved(rgba, "TIFF"), rgba):
        photo = read_photo(source)
        assert np.array_equal(photo.pixels, PORTRAIT) and np.array_equal(photo.alpha, GREY)
    palette = Image.fromarray(PORTRAIT).quantize(16)
    photo = read_photo(saved(palette, "PNG", transparency=3))
    assert np.array_equal(photo.alpha == 0, np.array(palette) == 3)


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_cmyk_becomes_rgb(kind):
    options = {"quality": 98} if kind == "JPEG" else {}
    content = saved(Image.fromarray(PORTRAIT).convert("CMYK"), kind, **options)
    assert error(read_photo(content).pixels, PORTRAIT) < 2


def test_wide_gamut_becomes_srgb():
    p3 = to_srgb(to_linear(PORTRAIT) @ SRGB_TO_P3.T)
    assert error(to_integers(p3), PORTRAIT) > 1.5
    png = saved(to_integers(p3), "PNG", icc_profile=p3_profile())
    assert error(read_photo(png).pixels, PORTRAIT) < 0.5
    heic = saved(to_integers(p3), "HEIF", icc_profile=p3_profile(), quality=-1, chroma=444)
    assert error(read_photo(heic).pixels, PORTRAIT) < 1
    deep = tiff(to_integers(p3, np.uint16), iccprofile=p3_profile())
    assert error(read_photo(deep).pixels / 257, PORTRAIT) < 0.5


@pytest.mark.parametrize("profile", [srgb_profile(), b"not a profile"], ids=["srgb", "damaged"])
def test_other_profiles_change_nothing(profile):
    assert np.array_equal(read_photo(saved(PORTRAIT, "PNG", icc_profile=profile)).pixels, PORTRAIT)


def test_arrays_of_any_layout_and_type():
    flipped = PORTRAIT[::-1, :, ::-1].copy()[::-1, :, ::-1]
    for source in (flipped, np.asfortranarray(PORTRAIT), PORTRAIT / 255, PORTRAIT.astype(int)):
        photo = read_photo(source)
        assert photo.pixels.flags.c_contiguous
        assert np.array_equal(read_texture(photo), PORTRAIT)
        assert read_photo(photo) is photo


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.moveaxis(PORTRAIT, 2, 0), "shape"),
        (PORTRAIT[:0], "shape"),
        (PORTRAIT.astype(float), "from 0 to 1"),
        (np.full((4, 4), np.nan), "nan"),
        (PORTRAIT > 9, "bool"),
        (None, "not NoneType"),
        (b"", "empty"),
        (b"%!PS-Adobe-3.0 EPSF-3.0", "not an image"),
        ("no such photo.jpg", "no such photo.jpg"),
        (b"P5 20000 20000 255\n", "400,000,000 pixels"),
    ],
)
def test_bad_input_is_refused_with_its_cause(source, cause):
    with pytest.raises(InputError, match=cause):
        read_photo(source)


@pytest.mark.parametrize(
    ("max_side", "reduction"), [(None, 1), (321, 1), (320, 2), (150, 4), (9, 8)]
)
def test_a_large_jpeg_is_decoded_smaller(max_side, reduction):
    large = cv2.resize(PORTRAIT, (480, 640), interpolation=cv2.INTER_CUBIC)
    photo = read_photo(saved(large, "JPEG", quality=95, exif=exif(6)), max_side=max_side)
    expected = cv2.resize(
        large, None, fx=1 / reduction, fy=1 / reduction, interpolation=cv2.INTER_AREA
    )
    assert photo.reduction == reduction
    assert error(photo.pixels, np.rot90(expected, -1)) < 2


@given(
    st.sampled_from(["JPEG", "PNG", "BMP", "WEBP", "GIF"]), st.integers(0, 700), st.integers(0, 255)
)
def test_a_changed_byte_gives_a_photo_or_a_refusal(kind, position, value):
    content = bytearray(saved(PORTRAIT, kind))
    content[position] = value
    try:
        assert read_photo(content).pixels.shape[2] == 3
    except InputError as refusal:
        assert "the photo" in str(refusal)


@pytest.mark.parametrize("suffix", [".png", ".TIF"])
@pytest.mark.parametrize("pixels", [PORTRAIT, GREY, DEEP, DEEP[..., 0]])
@pytest.mark.parametrize("has_alpha", [False, True])
def test_writing_keeps_depth_and_alpha(tmp_path, suffix, pixels, has_alpha):
    alpha = np.atleast_3d(pixels)[::-1, :, 0] if has_alpha else None
    path = tmp_path / "새 folder" / f"out{suffix}"
    write_photo(path, pixels, alpha=alpha)
    photo = read_photo(path)
    assert photo.pixels.dtype == pixels.dtype and (photo.pixels == np.atleast_3d(pixels)).all()
    assert np.array_equal(photo.alpha, alpha)
    assert list(path.parent.iterdir()) == [path]


def test_a_write_that_would_lose_something_leaves_the_old_file(tmp_path):
    for name, pixels, alpha in [
        ("a.jpg", DEEP, None),
        ("a.jpg", GREY, GREY),
        ("a.txt", GREY, None),
    ]:
        (tmp_path / name).write_bytes(b"old")
        with pytest.raises(InputError, match=name):
            write_photo(tmp_path / name, pixels, alpha=alpha)
        assert (tmp_path / name).read_bytes() == b"old"


def test_outputs_replace_no_input_and_no_other_output(tmp_path):
    assert output_paths(["x/a.b.jpg", "c.png"], tmp_path) == [
        tmp_path / "a.b.png",
        tmp_path / "c.png",
    ]
    with pytest.raises(InputError, match="both"):
        output_paths(["x/a.jpg", "y/A.png"], tmp_path)
    (tmp_path / "a.png").touch()
    (tmp_path / "link").symlink_to(tmp_path)
    with pytest.raises(InputError, match="replace the input"):
        output_paths([tmp_path / "a.png"], tmp_path / "link")
    check_not_inputs([tmp_path / "new.png"], [tmp_path / "a.png", tmp_path / "missing.png"])
