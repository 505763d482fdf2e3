"""Training the CNN of Islam et al. (2021), section 3.2, on a GPU if there is one.

The paper gives no padding or pool size. Same padding and two 4x4 pools are assumed, since they turn
64x64x3 into its 4x4x16 = 256 features.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from earsight_models.gaze.quality.embedding import POOL, Layer, Network
from earsight_models.gaze.quality.tasks import EMBEDDING
from earsight_models.kernel import Bools, Bytes

_MOMENTUM = 0.9
_MAX_GRADIENT_NORM = 2.0


@dataclass(frozen=True)
class Schedule:
    """SGD with momentum, at a learning rate that falls linearly to zero."""

    epochs: int
    learning_rate: float
    batch: int = 16


PRETRAINING = Schedule(epochs=2, learning_rate=0.02)
FINE_TUNING = Schedule(epochs=4, learning_rate=0.02)


class GazeCnn:
    """Call `pretrain`, then `fine_tune`. Images are count x 64 x 64 x 3, drawn on white."""

    def __init__(self, seed: int = 0, device: str | None = None) -> None:
        self.device = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        self._random = torch.Generator().manual_seed(seed)
        self.base = self._initialised(*_block(3, 8), *_block(8, 16), nn.Flatten())
        self._pretext_head = self._initialised(*_dense(EMBEDDING, 36), *_dense(36, 36), nn.Linear(36, 4))
        self._correctness_head = self._initialised(*_dense(EMBEDDING, 64), nn.Linear(64, 2))
        cos = sin = math.sqrt(0.5)
        turn = torch.tensor([[[cos, -sin, 0], [sin, cos, 0]]], device=self.device)
        self._turn = functional.affine_grid(turn, [1, 3, 64, 64], align_corners=False)

    def pretrain(self, images: Bytes, schedule: Schedule = PRETRAINING) -> float:
        """Stage one: tell which of four transformations was applied. Returns the last epoch's accuracy."""
        pixels = torch.tensor(images, device=self.device)
        return self._descend(
            self._pretext_head, len(images), lambda rows: self.transformed(_ink(pixels[rows])), schedule
        )

    def fine_tune(self, images: Bytes, correct: Bools, schedule: Schedule = FINE_TUNING) -> Network:
        """Stage two: tell correct answers from wrong ones, with a new head."""
        pixels = torch.tensor(images, device=self.device)
        labels = torch.tensor(correct, dtype=torch.long, device=self.device)
        self._descend(self._correctness_head, len(images), lambda rows: (_ink(pixels[rows]), labels[rows]), schedule)
        hidden, output = _layers(self._correctness_head)
        return Network(tuple(_layers(self.base)), (hidden, output))

    def transformed(self, ink: Tensor) -> tuple[Tensor, Tensor]:
        """A shuffled batch in quarters: as it is, reflected about y, about x, and turned 45° anticlockwise."""
        same, about_y, about_x, turned = ink.tensor_split(4)
        turned = functional.grid_sample(turned, self._turn.expand(len(turned), -1, -1, -1), align_corners=False)
        parts = [same, about_y.flip(3), about_x.flip(2), turned]
        labels = torch.cat([torch.full((len(part),), kind, device=self.device) for kind, part in enumerate(parts)])
        return torch.cat(parts).contiguous(memory_format=torch.channels_last), labels

    def _descend(
        self, head: nn.Module, count: int, examples: Callable[[Tensor], tuple[Tensor, Tensor]], schedule: Schedule
    ) -> float:
        # The update is written out because the first use of torch.optim imports a compiler, for seconds.
        weights = [*self.base.parameters(), *head.parameters()]
        velocities = [torch.zeros_like(weight) for weight in weights]
        right = torch.zeros((), device=self.device)
        for epoch in range(schedule.epochs):
            right.zero_()
            batches = torch.randperm(count, generator=self._random).to(self.device).split(schedule.batch)
            for step, rows in enumerate(batches if count else ()):
                inputs, labels = examples(rows)
                logits = head(self.base(inputs))
                gradients = torch.autograd.grad(functional.cross_entropy(logits, labels), weights)
                rate = schedule.learning_rate * (1 - (epoch + step / len(batches)) / schedule.epochs)
                with torch.no_grad():
                    norm = torch.stack(torch._foreach_norm(gradients)).norm()
                    torch._foreach_mul_(gradients, (_MAX_GRADIENT_NORM / norm).clamp(max=1))
                    torch._foreach_mul_(velocities, _MOMENTUM)
                    torch._foreach_add_(velocities, gradients)
                    torch._foreach_add_(list[Tensor](weights), velocities, alpha=-rate)
                    right += (logits.argmax(1) == labels).sum()
        return float(right / count)

    def _initialised(self, *modules: nn.Module) -> nn.Module:
        for module in modules:
            if isinstance(module, nn.Conv2d | nn.Linear) and module.bias is not None:
                nn.init.kaiming_normal_(module.weight, nonlinearity="relu", generator=self._random)
                nn.init.zeros_(module.bias)
        return nn.Sequential(*modules).to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]


def _block(inputs: int, units: int) -> list[nn.Module]:
    # Pooling before the ReLU gives the same result as after it, for a sixteenth of the work.
    first, second = nn.Conv2d(inputs, units, 3, padding=1), nn.Conv2d(units, units, 3, padding=1)
    return [first, nn.ReLU(inplace=True), second, nn.MaxPool2d(POOL), nn.ReLU()]


def _dense(inputs: int, units: int) -> list[nn.Module]:
    return [nn.Linear(inputs, units), nn.ReLU()]


def _ink(pixels: Tensor) -> Tensor:
    return 1 - pixels.permute(0, 3, 1, 2) / 255


def _layers(network: nn.Module) -> Iterator[Layer]:
    arrays = [np.array(weight.detach().cpu().numpy(), order="C") for weight in network.parameters()]
    return map(Layer, arrays[::2], arrays[1::2])
