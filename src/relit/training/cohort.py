"""Make the synthetic cohort: `python -m relit.training.cohort FACES`.

Each face has a random shape, and a texture drawn from the normal distribution of all the real
ones. So every real face has a small part in each, and none can be recovered.
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from relit.arrays import floats
from relit.io.archive import write_arrays
from relit.matching.engine.engine import COHORT_FILE, Engine
from relit.matching.engine.person import Person
from relit.shape.face import Face
from relit.shape.grid import TEXTURE_SIZE
from relit.shape.template import template
from relit.training.real_faces import HEAD_TEXTURE_SIZE, RealFaces

_COUNT = 24


def made_up_faces(real: RealFaces, count: int) -> list[Face]:
    random, margin = np.random.default_rng(0), (HEAD_TEXTURE_SIZE - TEXTURE_SIZE) // 2
    smiles = real.expressions[:, 0]
    textures = real.textures[smiles <= np.quantile(smiles, 0.6), margin:-margin, margin:-margin]
    logs = np.log(floats(np.concatenate([textures, textures[:, :, ::-1]])) / 255 + 0.1)
    mean, faces = logs.mean(0), []
    for _ in range(count):
        # A face and its mirror image get like shares, since real faces are nearly symmetric.
        shares = np.tile(random.normal(size=len(textures)), 2) + random.normal(0, 0.5, len(logs))
        mixed = np.tensordot(floats(shares), logs - mean, 1) / np.sqrt(2 * len(logs))
        texture = cv2.GaussianBlur(np.exp(mean + mixed) - 0.1, (0, 0), 0.6).clip(0, 0.95)
        shape = template().shape(random.normal(0, 0.6, int(template().identity.shape[2])))
        faces.append(Face(shape, floats(texture), Face.average().visibility))
    return faces


if __name__ == "__main__":
    engine = Engine(["intel", "sface"])
    people = [
        Person.of(face, engine) for face in made_up_faces(RealFaces.load(Path(sys.argv[1])), _COUNT)
    ]
    records = (np.frombuffer(person.to_bytes(), np.uint8) for person in people)
    write_arrays(COHORT_FILE, {f"{index:02}": record for index, record in enumerate(records)})
