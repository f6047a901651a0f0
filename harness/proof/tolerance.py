"""What the reference expects, and how far from it correct float32 code may land."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from harness.proof.arithmetic import ROUNDOFF, Exact, Noisy, Replayed
from harness.proof.optimizers import update
from harness.worker import Array, Optimizer, Weights

NOISY_PASSES = 4
MARGIN = 8  # times the largest error that any noisy pass made in the tensor
KINK_PASSES = 16
UNDERFLOW = 1e-30


@dataclass(frozen=True)
class Expected:
    value: Array
    slack: Array

    def excess(self, found: Array) -> Array:
        """Each error as a multiple of its slack. NaN counts as infinite."""
        return np.nan_to_num(np.abs(found - self.value) / (self.slack + UNDERFLOW), nan=np.inf)


def expect(compute: Callable[[Exact], Weights], *, kinks: bool = False) -> dict[str, Expected]:
    """Run `compute` exactly, then with float32's errors simulated, and with doubtful choices reversed if `kinks`."""
    exact = Exact()
    values = compute(exact)
    choices = [margin > 0 for margin in exact.margins]
    random = np.random.default_rng(0)
    errors, doubts = (
        dict.fromkeys(values, 0.0),
        [np.zeros(margin.shape, bool) for margin in exact.margins],
    )
    for _ in range(NOISY_PASSES):
        noisy = Noisy(choices, random)
        for key, value in compute(noisy).items():
            errors[key] = max(errors[key], float(np.abs(value - values[key]).max()))
        for doubt, margin, moved in (
            zip(doubts, exact.margins, noisy.margins, strict=True) if kinks else ()
        ):
            doubt |= (np.abs(margin) <= MARGIN * np.sqrt(np.mean(np.square(moved - margin)))) & (
                moved != margin
            )
    slack = {key: np.array(MARGIN * error) for key, error in errors.items()}
    for reversals in _groups(doubts, exact.margins):
        flipped = compute(
            Replayed([choice ^ reverse for choice, reverse in zip(choices, reversals, strict=True)])
        )
        slack = {key: slack[key] + 2 * np.abs(flipped[key] - values[key]) for key in values}
    return {key: Expected(values[key], slack[key]) for key in values}


def expect_update(optimizer: Optimizer, gradients: Sequence[Expected], tensor: Array) -> Expected:
    """Carries each gradient's slack through the optimizer. Adam magnifies it where the gradient is tiny."""
    tensor, exact = tensor.astype(np.float64), [gradient.value for gradient in gradients]
    change = update(optimizer, exact, tensor)
    # Storing the tensor rounds it. So does 1 − β in float32, by a share that grows as β nears 1.
    betas = 0 if optimizer.type == "sgd" else 2 / (1 - optimizer.beta1) + 2 / (1 - optimizer.beta2)
    slack = ROUNDOFF * (4 * np.abs(tensor) + (4 * MARGIN + betas) * np.abs(change))
    for step, gradient in enumerate(gradients):
        ends = [
            [*exact[:step], gradient.value + sign * gradient.slack, *exact[step + 1 :]]
            for sign in (-1, 1)
        ]
        slack = slack + np.maximum(
            *(np.abs(update(optimizer, end, tensor) - change) for end in ends)
        )
    return Expected(change, slack)


def _groups(doubts: list[Array], margins: list[Array]) -> list[list[Array]]:
    """Each doubtful choice alone, or in a few groups if there are many; then all at once. Equal margins stay close."""
    places = [
        (layer, index) for layer, doubt in enumerate(doubts) for index in np.flatnonzero(doubt)
    ]
    places.sort(key=lambda place: abs(margins[place[0]].flat[place[1]]))
    groups = []
    for members in (
        np.array_split(np.array(places), min(len(places), KINK_PASSES)) if places else ()
    ):
        groups.append([np.zeros_like(doubt) for doubt in doubts])
        for layer, index in members:
            groups[-1][layer].flat[index] = True
    return [*groups, doubts] if len(groups) > 1 else groups
