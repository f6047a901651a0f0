"""One observed training step beside the reference's, from the weights that the backend held.

Correct float32 runs drift apart within tens of steps, so the reference never runs on by itself.
"""

from dataclasses import dataclass, replace

import numpy as np

from harness.autodiff.arithmetic import Exact
from harness.proof.gradients import prepared
from harness.proof.reference import differentiate
from harness.proof.tolerance import Expected, expect
from harness.worker import Array, Optimizer, Setup, Weights, tensor_specs

COMPARED_VALUES = 2**16  # of a larger tensor, a fixed random sample of this size is compared
OVERFLOW = 1e18  # float32 cannot hold the square of more
LOSS = "loss"


@dataclass(frozen=True)
class Step:
    """A step as the backend took it, and as the reference expects. Tensors are flat samples."""

    batch: Array
    settings: Optimizer  # with this step's rate
    weights: Weights  # the trained tensors before the step
    decaying: Weights  # those of them that decay
    changes: Weights  # what the backend added to them
    gradients: dict[str, Expected]
    old_statistics: Weights
    new_statistics: Weights  # the backend's
    statistics: dict[str, Expected]
    reported_loss: float | None
    loss: Expected

    @property
    def has_diverged(self) -> bool:
        """Whether the right values are too large for float32, so that there is no right answer."""
        expected = [self.loss, *self.gradients.values(), *self.statistics.values()]
        return not all(np.all(np.abs(item.value) + item.slack < OVERFLOW) for item in expected)


def sample(tensor: Array) -> Array:
    """The values of a tensor that are compared, in float64."""
    if tensor.size > COMPARED_VALUES:
        places = np.random.RandomState(0).randint(tensor.size, size=COMPARED_VALUES)
        tensor = tensor[np.unravel_index(places, tensor.shape)]
    return tensor.astype(np.float64).ravel()


def follow_step(
    setup: Setup,
    settings: Optimizer,
    batch: Array,
    before: Weights,
    after: Weights,
    reported_loss: float | None,
) -> Step:
    """Work out what the step from `before` should have computed."""
    exact_weights = {key: np.asarray(tensor, np.float64) for key, tensor in before.items()}
    allowances: Weights = {}

    def compute(arithmetic: Exact) -> Weights:
        result = differentiate(setup, exact_weights, batch, arithmetic, observed=after)
        allowances.update(result.allowances)
        gradients = prepared(setup, result.gradients, exact_weights, arithmetic)
        tensors = {LOSS: result.loss, **gradients, **result.statistics}
        return {key: sample(tensor) for key, tensor in tensors.items()}

    expected = expect(compute)
    for key, allowance in allowances.items():
        expected[key] = replace(expected[key], slack=expected[key].slack + sample(allowance))

    specs = tensor_specs(setup.layers)
    trained = [spec.key for spec in specs if spec.trained]
    statistics = [spec.key for spec in specs if not spec.trained]
    for key in statistics:  # a tensor that no layer has updated is frozen
        expected.setdefault(key, Expected(sample(before[key]), 0.0))
    weights = {key: sample(before[key]) for key in trained}
    return Step(
        batch=batch,
        settings=settings,
        weights=weights,
        decaying={spec.key: weights[spec.key] for spec in specs if settings.decays(spec)},
        changes={key: sample(after[key]) - weights[key] for key in trained},
        gradients={key: expected[key] for key in trained},
        old_statistics={key: sample(before[key]) for key in statistics},
        new_statistics={key: sample(after[key]) for key in statistics},
        statistics={key: expected[key] for key in statistics},
        reported_loss=reported_loss,
        loss=expected[LOSS],
    )
