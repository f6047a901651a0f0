"""Batch normalization."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from harness.autodiff.arithmetic import ROUNDOFF
from harness.autodiff.primitives import rsqrt, substitute
from harness.autodiff.tape import Value
from harness.layers.base import POSITIVE, SHARE, Kind, Pass, feature, tensor
from harness.worker.graph import Layer, Shape

LONG_SUM = 512  # terms, from which a float32 running total can drift beyond its random error


@dataclass(frozen=True)
class BatchNorm(Kind):
    """Standardizes over all axes but the last, by the biased variance, then scales and shifts.

    At inference it uses running statistics, which keep `momentum` of their old value in each step.
    With `unbiased`, the running variance follows the unbiased one, as in PyTorch. A frozen batch
    norm works as at inference.
    """

    type = "batch_norm"
    epsilon: float = field(default=1e-5, metadata=POSITIVE)
    momentum: float = field(default=0.9, metadata=SHARE)
    unbiased: bool = feature(False)

    def resolve(self, layer: Layer, *shapes: Shape) -> Layer:
        axes = {"out": layer.input[-1]}
        specs = (
            tensor(layer, "scale", "ones", axes),
            tensor(layer, "bias", "zeros", axes),
            tensor(layer, "mean", "zeros", axes, trained=False),
            tensor(layer, "variance", "ones", axes, trained=False),
        )
        layer = replace(layer, epsilon=self.epsilon, momentum=self.momentum, specs=specs)
        return replace(layer, settings={"unbiased": self.unbiased})

    @staticmethod
    def forward(run: Pass, layer: Layer, x: Value) -> Value:
        if run.training and not layer.frozen:
            mean = _batch_statistic(run, layer, "mean", x)
            centred = x - mean
            # The variance's exact gradient through the mean is zero. Fused kernels leave that path
            # out, and so keep a rounding error that it would cancel.
            spread = x - mean.data
            variance = _batch_statistic(run, layer, "variance", spread * spread)
        else:
            centred = x - run.tensor(layer, "mean")
            variance = run.tensor(layer, "variance")
        factor = rsqrt(variance + layer.epsilon) * run.tensor(layer, "scale")
        return run.add_bias(layer, centred * factor)


def _batch_statistic(run: Pass, layer: Layer, part: str, terms: Value) -> Value:
    """The batch's mean of `terms`, which also goes into the running statistic `part`.

    An image's plain background gives thousands of equal terms. A float32 running total rounds each
    of them the same way, so its error grows with their number rather than with its root. PyTorch
    sums so when channels are last. That error is legitimate, but it moves many ReLUs across zero.
    So the statistic is held to the bound on any order of summation, and the pass goes on with the
    backend's own value, which its running statistic gives away.
    """
    key = layer.key(part)
    statistic = terms.batch_mean()
    kept = layer.momentum * run.weights[key].astype(np.float64)
    count = run.tape.batch_size * math.prod(layer.input[:-1])
    new_share = 1 - layer.momentum
    if part == "variance" and layer.settings["unbiased"]:
        new_share *= count / max(1, count - 1)
    run.statistics[key] = run.tape.arithmetic.round(kept + new_share * statistic.data, kept)

    if count < LONG_SUM or key not in run.observed:
        return statistic
    size_by_row = np.abs(terms.data).reshape(terms.shape[0], -1, terms.shape[-1]).mean(1)
    bound = count * ROUNDOFF * (run.tape.shares @ size_by_row)
    run.allowances[key] = new_share * bound

    observed = run.observed[key]
    shown = (observed - kept) / new_share
    reading_error = 2 * ROUNDOFF * (np.abs(kept) + np.abs(observed)) / new_share
    is_legible = reading_error < bound
    value = np.where(is_legible, shown, statistic.data)
    return substitute(statistic, value, np.minimum(reading_error, bound))
