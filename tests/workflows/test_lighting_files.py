import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image
from shadowed import error, portrait, with_bar

import relit
from relit.errors import InputError, NotAcquiredError
from relit.io.photo import read_photo, write_photo
from relit.lighting.normalisers import NORMALISERS

PHOTO = with_bar(portrait())


@pytest.fixture
def run(cli):
    return lambda *arguments, jobs=1: cli(*arguments, "--jobs", jobs).status


def saved(folder, name="face.png", pixels=PHOTO, **options):
    write_photo(folder / name, pixels, **options)
    return folder / name


@pytest.mark.parametrize(
    "image",
    [
        PHOTO,
        PHOTO * np.uint16(257),
        PHOTO / 255,
        PHOTO[..., 1],
        np.dstack([PHOTO, PHOTO[..., 0]]),
    ],
    ids=["8 bits", "16 bits", "float", "grey", "alpha"],
)
def test_an_array_comes_back_with_its_shape_and_type(image):
    result = relit.deshadow(image)
    assert (result.shape, result.dtype) == (image.shape, image.dtype)
    assert 1.002 < result.mean() / image.mean() < 1.1
    assert np.array_equal(result[230:], image[230:]) or np.allclose(result[230:], image[230:])
    assert np.array_equal(np.atleast_3d(result)[..., 3:], np.atleast_3d(image)[..., 3:])


def test_every_face_is_treated():
    for half in np.hsplit(relit.deshadow(np.hstack([PHOTO, PHOTO])), 2):
        assert error(half, portrait()) < error(PHOTO, portrait()) / 3


def test_refusals_name_their_cause():
    with pytest.raises(NotAcquiredError, match="no face"):
        relit.deshadow(np.zeros((64, 64, 3), np.uint8))
    with pytest.raises(InputError, match="grey"):
        relit.deshadow(PHOTO[..., 1], method="chromaticity")
    with pytest.raises(InputError, match="network, chromaticity"):
        relit.deshadow(PHOTO, method="magic")


def test_a_file_keeps_its_depth_and_alpha(run, tmp_path):
    deep = PHOTO * np.uint16(256) + np.uint16(7)
    assert (
        run("deshadow", saved(tmp_path, pixels=deep, alpha=deep[..., 0]), "-o", tmp_path / "o") == 0
    )
    result = read_photo(tmp_path / "o" / "face.png")
    assert np.array_equal(result.pixels, relit.deshadow(deep))
    assert np.array_equal(result.alpha, deep[..., 0])


def test_a_phone_photo_comes_out_upright_and_without_its_location(run, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitude: (51.0, 30.0, 0.0)}
    Image.fromarray(np.rot90(PHOTO[:240])).save(tmp_path / "phone.jpg", exif=exif, quality=95)
    assert run("deshadow", tmp_path / "phone.jpg", "-o", tmp_path / "o", "--format", "jpg") == 0
    with Image.open(tmp_path / "o" / "phone.jpg") as result:
        assert (result.size, dict(result.getexif())) == ((256, 240), {})
        assert error(np.asarray(result), portrait()) < error(PHOTO, portrait()) / 3


def test_photos_that_fail_are_named_and_the_rest_are_written(cli, run, tmp_path):
    wall, face = saved(tmp_path, "wall.png", np.full((90, 90, 3), 99, np.uint8)), saved(tmp_path)
    assert run("deshadow", wall, face, "-o", tmp_path / "o") == 3
    status, _, messages = cli(
        "deshadow", tmp_path / "gone.png", wall, "-o", tmp_path / "o", "-j", 1
    )
    assert status == 2
    assert [path.name for path in (tmp_path / "o").iterdir()] == ["face.png"]
    assert f"no face found in {wall}" in messages
    assert "gone.png" in messages


@pytest.mark.parametrize("command", [["deshadow"], ["normalize", "--method", "tt"]])
def test_no_input_or_other_output_is_overwritten(run, tmp_path, command):
    face = saved(tmp_path)
    before = face.read_bytes()
    assert run(*command, face, "-o", tmp_path) == 2
    assert run(*command, face, saved(tmp_path, "FACE.tif"), "-o", tmp_path / "o") == 2
    assert face.read_bytes() == before
    assert not (tmp_path / "o").exists()


@pytest.mark.parametrize(("method", "height"), [("network", 440), ("chromaticity", 700)])
def test_explaining_draws_the_stages_and_spares_the_inputs(run, tmp_path, method, height):
    options = "-o", tmp_path / "o", "--explain", "--method", method
    assert run("deshadow", saved(tmp_path), *options) == 0
    picture = tmp_path / "o" / "explain" / "face.png"
    assert read_photo(picture).pixels.shape == (height, 1300, 3)
    assert run("deshadow", picture, *options) == 2


@pytest.mark.parametrize("method", NORMALISERS)
def test_each_normaliser_writes_a_grey_picture_of_the_same_depth(run, tmp_path, method):
    photo = saved(tmp_path, pixels=PHOTO[:101, :150] * np.uint16(257))
    assert run("normalize", photo, "-o", tmp_path / "o", "--method", method.upper()) == 0
    result = cv2.imread(str(tmp_path / "o" / "face.png"), cv2.IMREAD_UNCHANGED)
    assert (result.shape, result.dtype) == ((101, 150), np.uint16)
    assert (result.min(), result.max()) == (0, 65535)


def test_processes_give_what_opencv_gives_for_equalisation(run, tmp_path):
    greys = {f"{channel}.png": PHOTO[..., channel].copy() for channel in range(2)}
    photos = [saved(tmp_path, name, grey) for name, grey in greys.items()]
    assert run("normalize", *photos, "-o", tmp_path / "o", "--method", "he", jobs=2) == 0
    for name, grey in greys.items():
        assert np.array_equal(
            read_photo(tmp_path / "o" / name).pixels[..., 0], cv2.equalizeHist(grey)
        )


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_dask_cluster_gives_the_same_pixels(run, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "silence_logs": 50}
    with distributed.LocalCluster(dashboard_address="127.0.0.1:0", **options) as cluster:
        there = "--scheduler", cluster.scheduler_address
        assert run("deshadow", saved(tmp_path), "-o", tmp_path / "o", *there) == 0
    assert np.array_equal(read_photo(tmp_path / "o" / "face.png").pixels, relit.deshadow(PHOTO))
