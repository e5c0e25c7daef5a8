"""What a user may choose about a training run."""

from dataclasses import dataclass

from relit.errors import InputError


@dataclass(frozen=True)
class Settings:
    """The weights of the losses default to the thesis's (section 4.4.2).

    Attributes:
        width: Channels of a first layer; deeper layers have up to four times as many.
        size: Pixels a side. The cross-encoder always takes 98.
        features: Length of the feature vectors; 4,096 in the thesis.
        steps: The budget, unless `seconds` of wall clock are given.
        shift: How many pixels augmentation moves a pair by.
    """

    width: int = 16
    size: int = 128
    features: int = 256
    steps: int = 4000
    seconds: float = 0
    batch: int = 48
    rate: float = 4e-3
    shift: int = 1
    seed: int = 0
    gradient_weight: float = 1.0
    softmax_weight: float = 0.02
    centre_weight: float = 1e-4
    l1_weight: float = 500.0
    gan_weight: float = 1.0
    correlation_weight: float = 0.6

    def __post_init__(self) -> None:
        if self.size not in (32, 64, 128):
            raise InputError(f"The size must be 32, 64 or 128 pixels, not {self.size}.")
        least = {"width": 2, "features": 4, "steps": 1, "batch": 12, "rate": 1e-9}
        for name, value in vars(self).items():
            if not least.get(name, 0) <= value < float("inf"):
                raise InputError(f"The {name} must be at least {least.get(name, 0)}, not {value}.")
        if not self.l1_weight and not self.gan_weight:
            raise InputError("The L1 and GAN weights cannot both be zero.")
