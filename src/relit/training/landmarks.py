"""The dense landmark network: for dark, small, noisy, blurred, covered and fully turned faces.

python -m relit.training.landmarks HEADS FACES OUT.onnx [--start EARLIER.onnx]
"""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from relit.networks.landmarks import SIZE
from relit.shape.pose import FACE_WINDOW_MM
from relit.shape.template import layout
from relit.training import degrade
from relit.training.camera import photograph
from relit.training.fitting import (
    Residual,
    convolution,
    half_precision,
    joined,
    local_contrast,
    log_exposure,
)
from relit.training.pool import Pool
from relit.training.portraits import SIDE_MM
from relit.training.recipe import learn, recipe_options

_CELLS = 8
_SHARE_COVERED = 0.14


class LandmarkNetwork(nn.Module):
    """Each of 8 by 8 cells votes for each landmark's place and error.

    Returns (B, N, 4): x and y from -1 to 1, the log of the error's scale, and the logit that
    something covers the landmark; and (B, 2): the logit that the window shows a face, and the log
    of its blur in millimetres.
    """

    def __init__(self) -> None:
        super().__init__()
        self.count = len(layout("dense").uv)
        self.fine = nn.Sequential(
            nn.PixelUnshuffle(2),
            convolution(16, 32),
            convolution(32, 48, stride=2),
            Residual(48),
            convolution(48, 96, stride=2),
            Residual(96),
        )
        self.coarse = nn.Sequential(convolution(96, 160, stride=2), Residual(160))
        self.merge = nn.Sequential(convolution(96 + 160, 96, size=1), convolution(96, 128))
        self.votes = nn.Conv2d(128, 4 * self.count, 1)
        self.covers = nn.Conv2d(128, 1, 1)
        self.overall = nn.Linear(160, 2)
        nn.init.normal_(self.votes.weight, std=0.003)
        line = (torch.arange(_CELLS) + 0.5) / _CELLS * 2 - 1
        self.cells = nn.Buffer(
            torch.stack(torch.meshgrid(line, line, indexing="xy")).view(2, -1, 1)
        )

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        seen = torch.cat([log_exposure(images), local_contrast(images, 7)], 1)
        with half_precision(images):
            fine = self.fine(seen.contiguous(memory_format=torch.channels_last))
            coarse = self.coarse(fine)
            merged = self.merge(joined(fine, coarse))
            votes, covered = self.votes(merged), self.covers(merged).flatten(1)[..., None].float()
        weight, x, y, error = votes.permute(0, 2, 3, 1).flatten(1, 2).float().chunk(4, 2)
        weight = weight.softmax(1)
        places = self.cells[0] + x / 4, self.cells[1] + y / 4
        points = torch.stack([(weight * part).sum(1) for part in (*places, error - 2)], -1)
        gaps = (self.cells[:, None] - points[..., :2].detach().permute(2, 0, 1)[:, :, None]) ** 2
        covered = ((-gaps.sum(0) * _CELLS**2 / 2).softmax(1) * covered).sum(1)
        overall = self.overall(coarse.float().mean((2, 3)))
        return torch.cat([points, covered[..., None]], -1), overall


def examples(pool: Pool, count: int) -> tuple[Tensor, ...]:
    """Windows, their landmarks, which are covered, whether each shows a face, and its blur."""
    batch = pool.draw(count)

    def spread(limit: Tensor | float, channels: int = 1) -> Tensor:
        return (torch.rand(count, channels, device=batch.lit.device) * 2 - 1) * limit

    # A first guess may be far off; later passes are close. Some windows miss the face.
    rough, aimed, present = spread(1) > 0.3, spread(1) > -0.92, spread(1) > -0.85
    side = FACE_WINDOW_MM / SIDE_MM * torch.exp(spread(0.1 + 0.5 * rough) + 0.15 * rough)
    angle = spread(0.15 + 0.55 * rough)
    shift = spread(0.08 + 0.34 * rough, 2) * side
    away = functional.normalize(spread(1, 2)) * (0.5 + side) * (1.25 + spread(0.15))
    sides = side * torch.exp(spread(0.03, 2))
    turn = torch.cat([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    windows = torch.cat([turn * sides[:, None], torch.where(aimed, shift, away)[..., None]], 2)
    batch = batch.seen_through(windows, SIZE)

    drawn = present.view(-1, 1, 1, 1)
    behind = degrade.backgrounds(batch.lit, pool.scenery)
    images = batch.lit * drawn + behind * (1 - batch.alpha * drawn)
    harshness = (degrade.uniform(images, 0, 1) * 4 + 0.2).floor().clamp(max=2) / 2
    pixel_mm = side.view(-1, 1, 1, 1) * SIDE_MM / SIZE
    images, blur = photograph(images, pixel_mm, harshness)
    frame = _frame(batch.lit, windows)
    padding = degrade.uniform(frame, 0, 1) * degrade.chance(frame, 0.2)
    images = images * frame + padding * (1 - frame)
    return images, batch.landmarks, batch.hidden, (aimed & present)[:, 0], blur


def _frame(like: Tensor, windows: Tensor) -> Tensor:
    """A photo's edge, laid out about the face and seen through each window."""
    about_face = degrade.frame_mask(like, 0.3)
    to_face = windows * (SIDE_MM / FACE_WINDOW_MM)
    grid = functional.affine_grid(to_face, list(like.shape), align_corners=False)
    return functional.grid_sample(about_face, grid, padding_mode="border", align_corners=False)


def losses(network: nn.Module, pool: Pool, count: int) -> dict[str, Tensor]:
    """The negative log likelihood of a heavy-tailed error, and the errors of the other answers."""
    with torch.no_grad():
        images, truth, covered, is_face, blur = examples(pool, count)
    points, overall = network(images)
    distance = ((points[..., :2] - truth).square().sum(-1) + 1e-6).sqrt()
    log_error = points[..., 2].clamp(-6, 1)
    surprise = functional.binary_cross_entropy_with_logits
    of_faces = {
        "landmarks": (distance * torch.exp(-log_error) + 2 * log_error).mean(1),
        "covered": 2 * surprise(points[..., 3], covered, reduction="none").mean(1),
        "blur": 0.5 * (overall[:, 1] - blur.log()).abs(),
    }
    faces = is_face.sum().clamp(min=1)
    return {name: (each * is_face).sum() / faces for name, each in of_faces.items()} | {
        "face": 2 * surprise(overall[:, 0], is_face.float())
    }


def main() -> None:
    options, studio, device = recipe_options(__doc__, batch=64, pool=40_000, photo_share=0.35)
    pool = Pool(
        studio,
        device,
        size=112,
        capacity=options.pool,
        photo_share=options.photo_share,
        seed=options.seed,
        share_covered=_SHARE_COVERED,
    )
    network = LandmarkNetwork()
    learn(network, SIZE, partial(losses, network, pool, options.batch), options, device)
    pool.close()


if __name__ == "__main__":
    main()
