"""A seeded training loop of several stages that survives being killed."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from time import monotonic

import numpy as np
import torch
from torch import Tensor, nn

from relit.arrays import Array
from relit.errors import InputError
from relit.io.archive import open_arrays, write_arrays
from relit.training.depth.batches import Batch, Feed
from relit.training.depth.settings import Settings
from relit.training.fitting import muon_step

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

    def stages(self) -> list[Stage]:
        raise NotImplementedError

    def validate(self, feed: Feed) -> dict[str, float]:
        raise NotImplementedError

    def export(self, folder: Path) -> None:
        raise NotImplementedError


class _Optimiser:
    """Muon for hidden convolutions and AdamW for the rest, as in `train_for`."""

    def __init__(self, player: nn.Module) -> None:
        kinds = nn.Conv2d, nn.ConvTranspose2d
        self.player = player
        self.hidden = [
            m.weight for m in player.modules() if isinstance(m, kinds) and m.bias is None
        ]
        self.others = [p for p in player.parameters() if all(p is not h for h in self.hidden)]
        self.momenta = [torch.zeros_like(each).reshape(len(each), -1) for each in self.hidden]
        self.adam = torch.optim.AdamW(self.others, betas=(0.9, 0.98), weight_decay=0.03, fused=True)
        for each in self.others:
            self.adam.state[each] = {
                "step": each.new_zeros(()),
                "exp_avg": torch.zeros_like(each),
                "exp_avg_sq": torch.zeros_like(each),
            }

    def state(self) -> list[Tensor]:
        return self.momenta + [v for each in self.others for v in self.adam.state[each].values()]

    def step(self, loss: Tensor, rate: float) -> None:
        self.player.zero_grad()
        loss.backward(inputs=self.hidden + self.others)
        nn.utils.clip_grad_norm_(self.player.parameters(), 1.0)
        self.adam.param_groups[0]["lr"] = rate
        self.adam.step()
        for weights, momentum in zip(self.hidden, self.momenta, strict=True):
            muon_step(weights, momentum, rate)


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
    optimisers = [[_Optimiser(player) for player in stage.players] for stage in stages]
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


def start_from(checkpoint: Path, learner: Learner) -> None:
    """Take the weights, and nothing else, from another run of the same network."""
    with open_arrays(checkpoint) as stored:
        _fill(list(learner.state_dict().values()), stored)


def _fill(state: list[Tensor], stored: Mapping[str, Array]) -> None:
    for index, tensor in enumerate(state):
        tensor.copy_(torch.from_numpy(stored[f"arr_{index}"]))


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
        _fill(state, stored)
        return _Place(**notes["place"])
