"""What happens to the gradients before an optimizer sees them: clipping, and then L2."""

import math

import numpy as np

from harness.autodiff.arithmetic import Exact
from harness.worker import Setup, Weights, tensor_specs

# PyTorch adds this to the norm before it divides by it.
NORM_EPSILON = 1e-6


def prepared(
    setup: Setup, gradients: Weights, weights: Weights, arithmetic: Exact | None = None
) -> Weights:
    """The gradients as the optimizer takes them. These transformations need whole tensors."""
    settings = setup.optimizer
    arithmetic = arithmetic or Exact()
    if settings.clip_value:
        limit = settings.clip_value
        gradients = {key: np.clip(gradient, -limit, limit) for key, gradient in gradients.items()}
    if settings.clip_norm:
        factor = _clipping_factor(gradients, settings.clip_norm, arithmetic)
        gradients = {key: factor * gradient for key, gradient in gradients.items()}
    if settings.l2:
        gradients = dict(gradients)
        for spec in filter(settings.decays, tensor_specs(setup.layers)):
            penalty = settings.l2 * weights[spec.key]
            gradients[spec.key] = arithmetic.round(gradients[spec.key] + penalty, penalty)
    return gradients


def _clipping_factor(gradients: Weights, limit: float, arithmetic: Exact) -> float:
    norm = math.sqrt(sum(np.vdot(gradient, gradient) for gradient in gradients.values()))
    terms = max(gradient.size for gradient in gradients.values())
    rounded = arithmetic.round_sum(np.array([norm]), terms)
    return limit / max(limit, arithmetic.uncertain(rounded, NORM_EPSILON).item())
