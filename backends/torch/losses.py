"""The losses. Each is the mean over all of a batch's targets."""

from collections.abc import Callable
from functools import partial

from harness.worker import Setup
from torch import Tensor
from torch.nn import functional

Loss = Callable[[Tensor, Tensor], Tensor]


def _cross_entropy(setup: Setup) -> Loss:
    of_rows = partial(functional.cross_entropy, label_smoothing=setup.label_smoothing)

    def of_positions(logits: Tensor, labels: Tensor) -> Tensor:
        return of_rows(logits.flatten(0, 1), labels.flatten())

    return of_positions if len(setup.layers[-1].output) > 1 else of_rows


def _binary_cross_entropy(setup: Setup) -> Loss:
    smoothing = setup.label_smoothing

    def smoothed(logits: Tensor, targets: Tensor) -> Tensor:
        targets = targets * (1 - smoothing) + smoothing / 2
        return functional.binary_cross_entropy_with_logits(logits, targets)

    return smoothed if smoothing else functional.binary_cross_entropy_with_logits


LOSSES: dict[str, Callable[[Setup], Loss]] = {
    "cross_entropy": _cross_entropy,
    "binary_cross_entropy": _binary_cross_entropy,
    "mse": lambda setup: functional.mse_loss,
    "mae": lambda setup: functional.l1_loss,
    "huber": lambda setup: partial(functional.huber_loss, delta=setup.huber_delta),
}
