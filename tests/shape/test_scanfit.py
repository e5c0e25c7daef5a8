from dataclasses import replace

import numpy as np
import pytest
import trimesh
from rooms import in_room
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from relit import Engine
from relit.errors import InputError
from relit.gallery.enrolment import person_from_depth, person_from_scan
from relit.io.colour import to_integers
from relit.io.depth import Camera, scan_from_depth
from relit.io.photo import read_photo
from relit.io.scan import Scan, read_scan
from relit.shape.face import Face
from relit.shape.grid import resample, sample_uv
from relit.shape.landmarks import View
from relit.shape.picture import render
from relit.shape.pose import Pose
from relit.shape.scanfit import fit_scan
from relit.shape.template import face_mask, template

MIDDLE = np.s_[30:100, 34:94]


@pytest.fixture(scope="module")
def face(people):
    shape = template().shape(np.random.default_rng(3).normal(size=80))
    return Face(shape, people["eileen"].face.texture, np.ones((256, 256), np.float32))


def placed(scan, seed, unit):
    random = np.random.default_rng(seed)
    turn, shift = Rotation.random(rng=random).as_matrix() * unit, random.normal(size=3) * 99 * unit
    moved = replace(scan, vertices=np.float32(scan.vertices @ turn + shift))
    return moved, lambda points: (points - shift) @ np.linalg.inv(turn)


def as_cloud(scan):
    colours = sample_uv(scan.texture / np.float32(255), scan.uv)
    return Scan(scan.vertices, np.empty((0, 3), np.int32), colours)


FORMS = {
    "textured": lambda scan: scan,
    "bare": lambda scan: Scan(scan.vertices, scan.triangles),
    "flipped": lambda scan: replace(scan, triangles=scan.triangles[:, ::-1].copy()),
    "point cloud": as_cloud,
}


@pytest.mark.parametrize(("seed", "form"), list(enumerate(FORMS)))
def test_a_known_face_is_recovered_in_any_pose_and_unit(seed, form, face):
    scan, back = placed(FORMS[form](face.to_scan()), seed, [1e-3, 1, 0.1, 1 / 25.4][seed])
    fit = fit_scan(scan)
    surface = KDTree(resample(face.shape, 512).reshape(-1, 3))
    assert np.median(surface.query(back(fit.in_scan(fit.face.shape[MIDDLE])))[0]) < 0.35
    marks = back(fit.in_scan(fit.face.landmarks("multipie"))) - face.landmarks("multipie")
    assert np.linalg.norm(marks, axis=1).mean() < 3
    sizes = [np.ptp(each.shape[MIDDLE][..., 0]) for each in (fit.face, face)]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.04)
    assert (fit.face.texture is None) == (form == "bare")


def test_noise_spikes_and_holes_leave_the_surface_in_place(face):
    random, scan = np.random.default_rng(0), face.to_scan()
    vertices = scan.vertices + random.normal(0, 0.3, scan.vertices.shape)
    vertices[random.choice(len(vertices), 30), 2] += 40
    kept = (np.linalg.norm(scan.vertices - face.shape[70, 40], axis=1) > 9)[scan.triangles].all(1)
    fit = fit_scan(replace(scan, vertices=np.float32(vertices), triangles=scan.triangles[kept]))
    surface = KDTree(resample(face.shape, 512).reshape(-1, 3))
    gaps = surface.query(fit.in_scan(fit.face.shape[MIDDLE]))[0]
    assert np.median(gaps) < 0.35
    assert np.quantile(gaps, 0.97) < 2


def test_a_coarse_depth_frame_gives_the_shape_and_texture(face, people):
    # The mean skin alone would be refused as blurred.
    face = replace(face, texture=0.55 * face.colours() + 0.45 * people["grace"].face.texture)
    pose = replace(Pose.looking(160, side_mm=320), nearness=1 / 800)
    raster = face.surface.draw(View(pose), (160, 160), 128)
    depth = np.float32(np.where(raster.covered, np.round((raster.depth + 800) / 4) * 4, 0))
    camera = Camera(400, 400, 79.5, 79.5)
    found = person_from_depth(
        depth, camera, Engine([]), to_integers(render(face, View(pose), (160, 160)))
    ).face
    gaps = (found.shape - face.shape)[MIDDLE]
    assert np.linalg.norm(gaps - gaps.mean((0, 1)), axis=2).mean() < 3
    assert np.average(np.abs(found.texture - face.texture).mean(2), weights=found.weights()) < 0.06


@pytest.mark.parametrize("form", ["textured", "point cloud"])
def test_a_face_is_found_in_a_scan_of_a_whole_room(form, face, people):
    face = replace(face, texture=people["grace"].face.texture)
    pose = replace(Pose.looking(140, side_mm=280), nearness=1 / 800)
    raster = face.surface.draw(View(pose), (140, 140), 128)
    depth = np.where(raster.covered, raster.depth + 800, 0)
    photo = to_integers(render(face, View(pose), (140, 140)))
    depth, photo, camera = in_room(depth, photo, Camera(400, 400, 69.5, 69.5), wall=700)
    fit = fit_scan(FORMS[form](scan_from_depth(depth, camera, read_photo(photo))))
    truth = face.landmarks("multipie")[17:] @ pose.rotation.T + (0, 0, 800)
    assert (
        np.linalg.norm(fit.in_scan(fit.face.landmarks("multipie")[17:]) - truth, axis=1).mean() < 3
    )


@pytest.mark.parametrize(
    ("field", "spoil"),
    [
        ("vertices", lambda values: values[:, :2]),
        ("vertices", lambda values: values * np.nan),
        ("triangles", lambda values: values + 1),
        ("triangles", lambda values: values.tolist()),
        ("uv", lambda values: values[1:]),
        ("texture", lambda values: values[..., 0]),
    ],
)
def test_a_scan_whose_arrays_do_not_fit_is_refused(face, field, spoil):
    scan = face.to_scan()
    with pytest.raises(InputError, match=f"The {field} of the scan must"):
        fit_scan(replace(scan, **{field: spoil(getattr(scan, field))}))


def test_a_mesh_that_is_no_face_is_refused():
    ball = trimesh.creation.icosphere(4, 90)
    with pytest.raises(InputError, match="no face found in ball"):
        fit_scan(Scan(np.float32(ball.vertices), np.int32(ball.faces), name="ball"))


def test_a_flat_picture_of_a_face_is_no_scan(face):
    scan = face.to_scan()
    with pytest.raises(InputError, match="no face"):
        fit_scan(replace(scan, vertices=scan.vertices * np.float32([1, 1, 0])))


def test_a_real_scan_enrols_in_150_kb_and_a_bottle_does_not(data):
    person = person_from_scan(read_scan(data / "scans" / "james" / "james.obj"), Engine([]))
    assert len(person.to_bytes()) < 150_000
    assert np.average(person.face.visibility, weights=face_mask(256)) > 0.8
    with pytest.raises(InputError, match="no face"):
        person_from_scan(read_scan(data / "formats" / "fuze.obj"), Engine([]))
