"""Adapt a stock embedding's first layers to damaged faces. Only the changes are kept.

From a damaged face, as it is or restored, the model learns to give its own embedding of the clean
twin. Its later layers, which know faces, stay as they are.

    python -m relit.training.adapter HEADS FACES NAME-adapter.npz [--start EARLIER.npz]
"""

from collections import deque
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from relit.arrays import Array
from relit.io.archive import write_arrays
from relit.matching.engine.engine import Engine
from relit.networks.embedding import STOCK, Embedder
from relit.networks.exposure import lift_shadows
from relit.networks.restorer import restore
from relit.networks.runtime import read_graph
from relit.training.fitting import train_for
from relit.training.recipe import recipe_options
from relit.training.stock_graph import StockGraph
from relit.training.twins import Twin, Twins

LAST_ADAPTED = {"sface": "conv_7_conv2d", "intel": "Multiply_8308"}
_RIVALS = 4000
_CONTRAST_SCALE = 18
"""Cosines times this are the logits of telling a face from its rivals."""


class Lessons:
    """The losses of an adapted model: of its embeddings, and of telling who is who."""

    def __init__(self, student: StockGraph, teacher: Embedder, twins: Twins, count: int) -> None:
        self.student, self.teacher, self.twins, self.count = student, teacher, twins, count
        self._known: WeakKeyDictionary[Twin, Array] = WeakKeyDictionary()
        self._rivals: deque[Array] = deque(maxlen=_RIVALS)

    def __call__(self) -> dict[str, Tensor]:
        assert self.teacher.stock
        twins, prepare = self.twins.draw(self.count), self.teacher.stock.prepare
        photos = [twin.damaged(self.twins.random)[0] for twin in twins]
        photos = [x if i % 4 else restore(x, exact=False) for i, x in enumerate(photos)]
        faces, wanted, rivals = (
            torch.from_numpy(np.stack(each)).to(next(self.student.parameters()).device)
            for each in (
                [prepare(lift_shadows(each)) for each in photos],
                [self._vector(twin) for twin in twins],
                self._rivals,
            )
        )
        vectors = functional.normalize(self.student(faces))
        own = (vectors * wanted).sum(1)
        logits = _CONTRAST_SCALE * torch.cat([own[:, None], vectors @ rivals.T], 1)
        return {"cosine": 3 * (1 - own).mean(), "who": -0.2 * logits.log_softmax(1)[:, 0].mean()}

    def _vector(self, twin: Twin) -> Array:
        if twin not in self._known:
            self._known[twin] = self.teacher(twin.portrait)
            self._rivals.append(self._known[twin])
        return self._known[twin]


def main() -> None:
    options, studio, device = recipe_options(__doc__, batch=21, pool=8000, photo_share=0.7)
    (stock,) = (each for each in STOCK if options.out.name == each.adapter.name)
    (teacher,) = Engine([stock.name]).embedders
    student = StockGraph(read_graph(teacher.path), LAST_ADAPTED[stock.name], device)
    if options.start:
        with np.load(options.start) as earlier:
            student.take_up(earlier)
    twins = Twins(studio, options.pool, options.photo_share, options.seed)

    def keep() -> None:
        write_arrays(options.out, student.changes())

    lessons = Lessons(student, teacher, twins, options.batch)
    train_for(options.seconds, student, lessons, rate=options.rate, keep=keep)
    keep()


if __name__ == "__main__":
    main()
