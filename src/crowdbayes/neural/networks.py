"""The two networks that come with BCCNet."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from crowdbayes._errors import InputError


class Standardise(nn.Module):
    """Shifts and scales each feature, or each channel of an image. A fit sets it from the training features."""

    mean: Tensor
    scale: Tensor

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(*shape))
        self.register_buffer("scale", torch.ones(*shape))

    def adapt(self, sample: Tensor) -> None:
        sample = sample.reshape(len(sample), len(self.mean), -1).double()
        deviation = sample.std(dim=(0, 2), correction=0)
        usual = deviation[deviation > 0].median() if deviation.any() else 1.0
        self.mean.copy_(sample.mean(dim=(0, 2)).reshape(self.mean.shape))
        self.scale.copy_(torch.where(deviation > 0, deviation, usual).reshape(self.scale.shape))

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.mean) / self.scale).clamp(-10, 10)


class MLP(nn.Sequential):
    """One hidden layer, for features of any shape."""

    def __init__(self, shape: int | Sequence[int], n_classes: int, *, hidden: int = 256, dropout: float = 0.5) -> None:
        width = shape if isinstance(shape, int) else math.prod(shape)
        super().__init__(
            nn.Flatten(),
            Standardise([width]),
            nn.Dropout(dropout / 2.5),
            nn.Linear(width, hidden),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(hidden, n_classes),
        )


class LeNet5(nn.Sequential):
    """LeCun's network with ReLU, max pooling and dropout, for (channels, height, width) from 12 pixels a side."""

    def __init__(self, shape: Sequence[int], n_classes: int, *, dropout: float = 0.3) -> None:
        if len(shape) != 3 or min(shape[1:]) < 12:
            raise InputError(f"LeNet5 takes images of (channels, height, width), 12 × 12 or more, not {tuple(shape)}")
        sides = [(side // 2 - 4) // 2 for side in shape[1:]]
        pooled = min(sides[0], 14), min(sides[1], 14)
        super().__init__(
            Standardise([shape[0], 1, 1]),
            nn.Conv2d(shape[0], 6, 5, padding=2),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(6, 16, 5),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.AdaptiveAvgPool2d(pooled) if list(pooled) != sides else nn.Identity(),
            nn.Flatten(),
            nn.Dropout(dropout),
            nn.Linear(16 * math.prod(pooled), 120),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(120, 84),
            nn.ReLU(),
            nn.Linear(84, n_classes),
        )


def built_in(name: str | None, shape: Sequence[int], n_classes: int) -> nn.Module:
    if name not in (None, "mlp", "lenet5"):
        raise InputError(f'network must be a torch.nn.Module, "mlp", "lenet5" or None, not {name!r}')
    is_image = len(shape) == 3 and min(shape[1:]) >= 12
    return LeNet5(shape, n_classes) if name == "lenet5" or (name is None and is_image) else MLP(shape, n_classes)
