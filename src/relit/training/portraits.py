"""Synthetic portraits with known landmarks: random heads, textures, hair, poses and lights."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.random import Generator

from relit.arrays import Array, floats, unit
from relit.geometry.window import Window, transform_points
from relit.io.colour import to_integers, to_unit_range
from relit.lighting.poor_camera import smooth_noise
from relit.shape.grid import fill_gaps, grid_uv, resample, sample, sample_uv
from relit.shape.landmarks import Landmarks, fit_identity, fit_view
from relit.shape.pose import FACE_WINDOW_MM, Pose, rotation_from
from relit.shape.raster import light_reaches, rasterise, vertex_normals
from relit.shape.template import EXPRESSIONS, layout, template
from relit.training.heads import UV_CENTRE, Heads
from relit.training.real_faces import HEAD_MARGIN, PHOTO_REACH, PHOTO_SIZE, RealFaces
from relit.training.unwrap import uv_of

SIZE, SIDE_MM = 224, 320.0
_EXPRESSION_RANGE = np.array([0.7, 0.35, 0.4, 0.4, 0.6, 0.8, 0.5, 1.0])
_WEARING_GLASSES, _SIDE_LIT = 0.2, 0.35
_NEAREST_POSES = 60
_PHOTO_WINDOW = Window(
    (PHOTO_SIZE - 1) / 2,
    (PHOTO_SIZE - 1) / 2,
    PHOTO_SIZE * SIDE_MM / (PHOTO_REACH * FACE_WINDOW_MM),
)
_HAIR = np.array([(8, 7, 7), (22, 15, 11), (40, 27, 18), (72, 58, 38), (50, 25, 12), (65, 64, 62)])


@dataclass(frozen=True)
class Portrait:
    """Upright and 320 mm wide. `lit` and `even` are (224, 224, 3) uint8: the head under random
    light and under soft studio light. `alpha` is its cover and `landmarks` (N, 2)
    the dense ones."""

    lit: Array
    even: Array
    alpha: Array
    landmarks: Array


@dataclass(frozen=True)
class Character:
    """Someone made up: identity weights, a head texture, and the expression that it shows."""

    identity: Array
    texture: Array
    expression: Array


@dataclass(frozen=True)
class _Head:
    """A mesh, the pixels that it has `covered`, and its `points` and `normals` at each of those."""

    vertices: Array
    triangles: Array
    covered: Array
    points: Array
    normals: Array
    to_camera: Array

    def under_lamps(self, colour: Array, random: Generator) -> Array:
        """(N, 3) colours under one or two random lamps, which cast shadows."""
        gamma = random.uniform(1, 2.2)
        shading: Array = np.full(len(colour), 10 ** random.uniform(-2.5, -0.2), "f")
        gloss: Array = floats(0)
        for _ in range(random.choice([1, 1, 2])):
            direction = random.normal(size=3) * [1.3, 0.8, 0.55] + [0, 0.3, 0.35]
            diffuse, specular = self._lamp(floats(unit(direction)), random)
            shading, gloss = shading + diffuse, gloss + specular[:, None]
        shading /= max(float(np.quantile(shading[::7], 0.97)), 0.05)
        return (colour**gamma * shading[:, None] * random.uniform(0.7, 1.5) + gloss) ** (1 / gamma)

    def _lamp(self, direction: Array, random: Generator) -> tuple[Array, Array]:
        cosine, facing = self.normals @ direction, self.normals @ self.to_camera
        lifted = self.points + 2 * self.normals
        reached = light_reaches(lifted, self.vertices, self.triangles, direction)
        diffuse = _soften(np.maximum(cosine, 0) * reached, self.covered, random.uniform(0.6, 2.5))
        mirrored = np.maximum(2 * cosine * facing - float(direction @ self.to_camera), 0)
        shine = random.uniform(0, 0.25)
        return diffuse, shine * mirrored ** random.uniform(6, 30) * (diffuse > 0.02)


def random_pose(random: Generator, *, most_yaw: float = 100, most_pitch: float = 55) -> Pose:
    yaw = random.uniform(-1, 1) * most_yaw * (0.2 if random.random() < 0.35 else 1)
    pitch = random.uniform(-1, 1) * most_pitch * (0.3 if random.random() < 0.65 else 1)
    pose = Pose.looking(SIZE, yaw=yaw, pitch=pitch, side_mm=SIDE_MM)
    upright = rotation_from([0, 0, -pose.window().angle]) @ pose.rotation
    return replace(pose, rotation=upright, nearness=1 / random.choice([400, 700, 1200, 3000]))


@dataclass(frozen=True, eq=False)
class Studio:
    heads: Heads
    real: RealFaces

    def character(self, random: Generator) -> Character:
        """Patch a new face together from three real ones with a like expression."""
        real, size = self.real, 256
        first = int(random.integers(len(real.textures)))
        alike = np.flatnonzero(np.abs(real.expressions - real.expressions[first])[:, 0] < 0.2)
        texture = self._texture(first, random, size)
        tone = cv2.blur(texture, (31, 31))[size // 2, size // 2]
        for other in random.choice(alike, 2):
            patch = self._texture(other, random, size)
            patch *= tone / cv2.blur(patch, (31, 31))[size // 2, size // 2]
            share = smooth_noise(random, 7, size)
            share = np.clip(0.4 + 0.9 * (share + share[:, ::-1]), 0, 1)
            texture = cv2.blendLinear(patch, texture, share, 1 - share)
        blotches = 1 + 0.02 * smooth_noise(random, 40, size)[..., None]
        texture = np.clip(texture * _skin_tint(random) * blotches, 0, 1)
        identity = random.normal(0, random.uniform(0.7, 1.15), int(template().identity.shape[2]))
        return Character(identity, texture, real.expressions[first])

    def render(self, who: Character, pose: Pose, random: Generator, *, bare: bool) -> Portrait:
        """Draw a character. A `bare` head is grey, as an untextured scan is drawn."""
        extra = random.random(len(EXPRESSIONS)) * (random.random(len(EXPRESSIONS)) < 0.15)
        expression = who.expression * random.uniform(0.8, 1.2) + extra * _EXPRESSION_RANGE
        vertices, triangles = self.heads.vertices(who.identity, expression), self.heads.triangles
        hair = self._hairline(random)
        if not bare:
            outwards = unit(self.heads.mean - UV_CENTRE)
            vertices += outwards * np.clip(hair * 8, 0, 1)[:, None] * random.uniform(0, 22)
        normals = vertex_normals(vertices, triangles)
        raster = rasterise(pose.project(vertices), triangles, (SIZE, SIZE))
        covered = raster.covered
        at = raster.interpolate(np.column_stack([vertices, normals, self._uv, hair]))[covered]
        points, normals, uv = at[:, :3], unit(at[:, 3:6]), at[:, 6:8]
        colour = np.full_like(points, 0.8) if bare else _dress(who.texture, uv, at[:, 8], random)
        facing = normals @ floats(pose.to_camera)
        # The heads are hollow, so an open mouth shows the inside of the skull.
        colour[facing < -0.3] = random.choice([0.1, 0.2, 0.7]) * floats([1, 0.85, 0.8])

        even = colour * (0.8 + 0.2 * np.abs(facing))[:, None]
        if bare:
            lit = colour * (0.15 + 0.85 * np.abs(facing))[:, None] ** random.uniform(0.7, 1.5)
        elif random.random() < 0.3:
            lit = even
        else:
            head = _Head(vertices, triangles, covered, points, normals, floats(pose.to_camera))
            lit = head.under_lamps(colour, random)

        dense = layout("dense")
        marks = dense.of(who.identity) + floats(expression) @ dense.expression
        images = np.zeros((2, SIZE, SIZE, 3), np.uint8)
        images[0, covered], images[1, covered] = to_integers(lit), to_integers(even)
        alpha = covered.astype(np.uint8) * 255
        if not bare and random.random() < _WEARING_GLASSES:
            _draw_glasses([*images, alpha], marks, pose, random)
        soft = [cv2.GaussianBlur(each, (3, 3), 0.5) for each in (*images, alpha)]
        return Portrait(soft[0], soft[1], soft[2], pose.project(marks)[:, :2])

    def photograph(self, random: Generator) -> Portrait:
        """A real photo, mixed with another in a like pose and bent into someone else."""
        first = int(random.choice(len(self._marks), p=self._shares))
        marks = self._marks[first]
        # Small bends change the features, and broad ones the build of the face.
        broad, small = (
            np.dstack([smooth_noise(random, cells, 56) for _ in range(2)]) * random.uniform(0, most)
            for cells, most in ((6, 3.0), (13, 1.3))
        )
        bend = broad + small
        bend = resample(bend + bend[:, ::-1] * floats([-1, 1]) * random.random(), SIZE)
        places = grid_uv(SIZE) * SIZE - 0.5 + bend
        photo = self._photo_at(first, places)
        if random.random() < 0.75:
            gaps = np.abs(self._marks[:, :68] - marks[:68]).mean((1, 2))
            near = np.argsort(gaps)[1:_NEAREST_POSES]
            other = int(random.choice(near, p=self._shares[near] / self._shares[near].sum()))
            flow = sample(_flow(marks, self._marks[other] - marks), places / SIZE * 28 - 0.5)
            patch = self._photo_at(other, places + flow)
            inner = np.s_[SIZE // 2 - 20 : SIZE // 2 + 20, SIZE // 2 - 20 : SIZE // 2 + 20]
            tones = np.add([cv2.mean(photo[inner]), cv2.mean(patch[inner])], 1e-3)
            patch = cv2.transform(patch, np.diag(tones[0] / tones[1]))
            share = smooth_noise(random, 9, SIZE)
            share = np.clip(0.5 + 0.8 * (share + share[:, ::-1]), 0, 1) * _face_area(marks)
            photo = cv2.blendLinear(patch, photo, share, 1 - share)
        moved = marks
        for _ in range(3):
            moved = marks - sample(bend, moved)
        tinted = cv2.transform(photo, np.eye(3, 4) * _skin_tint(random)[:, None])
        colour = to_integers(tinted * cv2.merge([photo[..., 3]] * 3))
        alpha = to_integers(photo[..., 3])
        if random.random() < _WEARING_GLASSES:
            mean = layout("dense").mean
            pose = fit_view(Landmarks("dense", moved, np.ones(len(moved))), mean, steps=2).pose
            _draw_glasses([colour, alpha], mean, pose, random)
        return Portrait(colour, colour, alpha, floats(moved))

    def side_lit(self, photo: Portrait, random: Generator) -> Portrait:
        """A real photo under lamps, shaded by the head that its landmarks suggest."""
        marks = Landmarks("dense", photo.landmarks, np.ones(len(photo.landmarks)))
        identity, (view,) = fit_identity([marks], steps=3)
        vertices, triangles = self.heads.vertices(identity, view.expression), self.heads.triangles
        raster = rasterise(view.pose.project(vertices), triangles, (SIZE, SIZE))
        surface = np.column_stack([vertices, vertex_normals(vertices, triangles)])
        at, covered = raster.interpolate(surface)[raster.covered], raster.covered
        to_camera = floats(view.pose.to_camera)
        head = _Head(vertices, triangles, covered, at[:, :3], unit(at[:, 3:]), to_camera)
        even, gain = to_unit_range(photo.even) + np.float32(0.02), np.zeros((SIZE, SIZE, 3), "f")
        gain[covered] = head.under_lamps(even[covered], random) / even[covered]
        # Hair and clothes take the light of the skin beside them.
        gain = fill_gaps(gain, cv2.erode(floats(covered), np.ones((5, 5), np.uint8)))
        return replace(photo, lit=to_integers(to_unit_range(photo.even) * gain))

    def portrait(self, random: Generator, *, photo_share: float) -> Portrait:
        if random.random() < photo_share:
            photo = self.photograph(random)
            return self.side_lit(photo, random) if random.random() < _SIDE_LIT else photo
        who, pose = self.character(random), random_pose(random)
        return self.render(who, pose, random, bare=random.random() < 0.07)

    @cached_property
    def _uv(self) -> Array:
        return uv_of(self.heads.mean)

    @cached_property
    def _marks(self) -> Array:
        """The landmarks of each real photo and then of its mirror image, in a portrait."""
        marks = transform_points(_PHOTO_WINDOW.to_crop(SIZE), self.real.landmarks)
        mirrored = ([SIZE - 1, 0] + marks * [-1, 1])[:, layout("dense").twins]
        return floats(np.concatenate([marks, mirrored]))

    @cached_property
    def _shares(self) -> Array:
        """How often each of `_marks` is drawn: people about alike, and frontal photos the most."""
        owners, (plain, mirrored) = self.real.owners, np.split(self._marks, 2)
        frontal = np.abs(plain - mirrored).mean((1, 2)) < 6
        shares = np.tile((1 + 2 * frontal) * np.bincount(owners)[owners] ** -0.7, 2)
        return shares / shares.sum()

    def _photo_at(self, index: int, places: Array) -> Array:
        mirrored, index = divmod(index, len(self.real.photos))
        photo = self.real.photos[index]
        source = cv2.transform(floats(places), _PHOTO_WINDOW.to_photo(SIZE))
        photo = cv2.flip(photo, 1) if mirrored else photo
        return to_unit_range(cv2.remap(photo, source, None, cv2.INTER_CUBIC))

    def _texture(self, index: int, random: Generator, size: int) -> Array:
        texture = cv2.resize(self.real.textures[index], (size, size), interpolation=cv2.INTER_AREA)
        return to_unit_range(texture[:, :: random.choice([1, -1])])

    def _hairline(self, random: Generator) -> Array:
        """For each vertex, how far it lies inside a random head of hair (negative outside)."""
        side, height = np.abs(self._uv[:, 0] - 0.5), self._uv[:, 1]
        if random.random() < 0.35:
            return np.full(len(side), -1, np.float32)
        fringe, length = random.uniform(-0.08, 0.17), float(random.choice([0.3, 0.4, 0.8, 1.3]))
        temple = random.uniform(0.38, 0.47) if length > 0.5 else 0.47
        line = np.interp(side, [0, 0.3, temple, temple + 0.08], [fringe, fringe, 0.22, length])
        ragged = sample_uv(smooth_noise(random, 12, 32)[..., None], self._uv)[:, 0]
        return floats(line + 0.025 * ragged - height)


def _skin_tint(random: Generator) -> Array:
    """Most of the real people are pale, so nearly half of those made from them are darkened."""
    darkness = random.uniform(0.35, 1) if random.random() < 0.45 else random.uniform(0.9, 1.1)
    return floats(darkness ** np.array([0.85, 1.05, 1.2]) * np.exp(random.normal(0, 0.03, 3)))


def _flow(landmarks: Array, moves: Array) -> Array:
    """(28, 28, 2) over a portrait: the moves of the landmarks near each place."""
    across, down = ((grid_uv(28)[0, :, :1] * SIZE - axis) ** 2 for axis in landmarks.T)
    nearness = 1 / (across + down[:, None] + 30) ** 2
    return floats(nearness @ moves / nearness.sum(-1, keepdims=True))


def _face_area(landmarks: Array) -> Array:
    area = np.zeros((SIZE, SIZE), np.float32)
    cv2.fillConvexPoly(area, cv2.convexHull(landmarks.astype(np.int32)), 1.0)
    return np.clip(cv2.blur(area, (15, 15)) * 2 - 1, 0, 1)


def _soften(values: Array, covered: Array, sigma: float) -> Array:
    image = np.zeros((SIZE, SIZE, 2), np.float32)
    image[covered, 0], image[covered, 1] = values, 1
    blurred = cv2.GaussianBlur(image, (0, 0), sigma)[covered]
    return blurred[:, 0] / blurred[:, 1]


def _dress(texture: Array, uv: Array, in_hair: Array, random: Generator) -> Array:
    """The (N, 3) colours of a head's pixels, with hair or a hat, and perhaps a beard."""
    where = (uv + HEAD_MARGIN) / (1 + 2 * HEAD_MARGIN)
    colour = sample_uv(texture, where)
    hair = random.random(3) if random.random() < 0.1 else random.choice(_HAIR) / 100
    strands = sample_uv(smooth_noise(random, (12, 90), 128)[..., None], where)
    cover = np.clip(in_hair[:, None] * 40 + 0.5 * strands, 0, 1)
    if random.random() < 0.12:
        side = np.abs(uv[:, :1] - 0.5)
        below = uv[:, 1:] - np.interp(side, [0, 0.12, 0.25, 0.45], [0.585, 0.6, 0.62, 0.42])
        lips = np.hypot(side / 0.125, (uv[:, 1:] - 0.69) / 0.05)
        beard = np.clip(below * 25, 0, 1) * np.clip(lips * 3 - 3, 0, 1) * (uv[:, 1:] < 1.02)
        cover = np.maximum(cover, beard * random.uniform(0.4, 0.95))
    return floats(colour + cover * (hair * (1 + 0.25 * strands).clip(0.2) - colour))


def _draw_glasses(images: list[Array], marks: Array, pose: Pose, random: Generator) -> None:
    turn = np.linspace(0, 2 * np.pi, 24)
    outline = np.stack([np.cos(turn), np.sin(turn), 0 * turn], 1)
    outline = np.sign(outline) * np.abs(outline) ** random.uniform(0.5, 1)
    outline *= [random.uniform(22, 27), random.uniform(12, 21), 0]
    lenses = [marks[eye : eye + 6].mean(0) + outline + [0, -2, 20] for eye in (36, 42)]
    lines = [*lenses, np.stack([lenses[0][1], lenses[1][10]])]
    for hinge, ear, side in ((lenses[0][11], marks[0], -1), (lenses[1][1], marks[16], 1)):
        if side * pose.to_camera[0] > -0.1:
            lines.append(np.stack([hinge, ear + np.array([4 * side, 0, -20])]))
    pixels = [(pose.project(line)[:, :2] * 8).astype(np.int32) for line in lines]
    grey, thickness = int(random.choice([15, 30, 60, 170])), int(random.choice([1, 1, 2, 2, 3]))
    for image in images:
        colour = (grey,) * 3 if image.ndim == 3 else 255
        cv2.polylines(image, pixels, False, colour, thickness, cv2.LINE_AA, 3)
