"""A seeded training loop of several stages that survives being killed."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from time import monotonic

import numpy as np
import torch
from torch import Tensor, nn

from relit.errors import InputError
from relit.io.archive import open_arrays, write_arrays
from relit.training.depth.batches import Batch, Feed
from relit.training.depth.settings import Settings
from relit.training.fitting import Optimiser

Turns = Iterator[dict[str, Tensor]]
_REPORTS_A_STAGE = 4


@dataclass(frozen=True)
class Stage:
    """`turns` yields, for a batch, the losses of each of the `players` in order.

    `share` is the stage's part of the budget, and `pace` scales the learning rate.
    """

    name: str
    share: float
    players: list[nn.Module]
    turns: Callable[[Batch], Turns]
    pace: float = 1.0
    begin: Callable[[Feed], None] = lambda _: None


class Learner(nn.Module):
    """All that is learned for one method, with how to train, validate and export it."""

    size: int

    def stages(self) -> list[Stage]:
        raise NotImplementedError

    def validate(self, feed: Feed) -> dict[str, float]:
        raise NotImplementedError

    def files(self) -> dict[str, tuple[nn.Module, int]]:
        """By the name of its file, each network to export and the channels that it takes."""
        raise NotImplementedError


@dataclass
class _Place:
    stage: int = 0
    step: int = 0
    seconds: float = 0.0


def fit(
    learner: Learner,
    training: Feed,
    validation: Feed,
    settings: Settings,
    *,
    checkpoint: Path,
    report: Callable[[str], None],
    saving_seconds: float = 30,
) -> dict[str, float]:
    """Train, or go on from `checkpoint`, and return the figures on the validation people.

    Each step seeds itself, so a run with a budget of steps ends the same however often it stops.
    """
    stages = learner.stages()
    optimisers = [[Optimiser(player, decay=0.03) for player in stage.players] for stage in stages]
    state = list(learner.state_dict().values())
    state += [tensor for players in optimisers for each in players for tensor in each.state()]
    place, run = _Place(), asdict(settings) | {"list": training.digest}
    if checkpoint.exists():
        place = _restore(checkpoint, state, run)
        report(f"resuming from {checkpoint}")

    def done() -> float:
        spent = (
            place.seconds / settings.seconds if settings.seconds else place.step / settings.steps
        )
        return spent / stages[place.stage].share

    saved = monotonic()
    while place.stage < len(stages):
        stage, reports = stages[place.stage], int(done() * _REPORTS_A_STAGE)
        if place.step == 0:
            torch.manual_seed(settings.seed)
            stage.begin(training)
        learner.train()
        while done() < 1:
            start = monotonic()
            seeds = np.random.SeedSequence([settings.seed, place.stage, place.step])
            torch.manual_seed(int(seeds.generate_state(1)[0]))
            ramp = min((place.step + 1) / 30, 0.05 + done() * 20, 1, (1 - done()) / 0.7)
            turns, losses = stage.turns(training.draw(settings.batch, settings.shift)), {}
            for optimiser, parts in zip(optimisers[place.stage], turns, strict=True):
                optimiser.step(
                    torch.stack([*parts.values()]).sum(), settings.rate * stage.pace * ramp
                )
                losses.update(parts)
            place.step, place.seconds = place.step + 1, place.seconds + monotonic() - start
            is_due = done() * _REPORTS_A_STAGE >= reports + 1
            if is_due or monotonic() - saved > saving_seconds:
                reports, saved = int(done() * _REPORTS_A_STAGE), monotonic()
                figures = {name: loss.item() for name, loss in losses.items()}
                if not np.isfinite([*figures.values()]).all():
                    raise InputError("Training diverged. Start again with a lower --rate.")
                _save(checkpoint, state, run, place)
                line = f"{stage.name} {min(done(), 1):.0%}, step {place.step}: {_listed(figures)}"
                if is_due:
                    line += f"; validation: {_listed(_validated(learner, validation))}"
                    learner.train()
                report(line)
        place = _Place(place.stage + 1)
    return _validated(learner, validation)


@torch.no_grad()
def _validated(learner: Learner, feed: Feed) -> dict[str, float]:
    return learner.eval().validate(feed)


def _listed(figures: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.3f}" for name, value in figures.items())


def _save(path: Path, state: list[Tensor], run: dict[str, float], place: _Place) -> None:
    notes = json.dumps({"run": run, "place": asdict(place)})
    arrays = {f"arr_{index}": each.cpu().numpy() for index, each in enumerate(state)}
    write_arrays(path, arrays | {"notes": np.array(notes)})


def _restore(path: Path, state: list[Tensor], run: dict[str, float]) -> _Place:
    with open_arrays(path) as stored:
        notes = json.loads(stored["notes"].item())
        changed = [k for k, value in run.items() if notes["run"][k] != value]
        if changed:
            raise InputError(
                f"{path} is from a run with another {', '.join(changed)}. "
                "Repeat that run's options, or delete the file to start again."
            )
        for index, tensor in enumerate(state):
            tensor.copy_(torch.from_numpy(stored[f"arr_{index}"]))
        return _Place(**notes["place"])
