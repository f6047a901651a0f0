"""What tuned mode does to the gradients before its optimizer sees them.

Nothing is changed in place, since autograd may give two parameters the same tensor.
"""

from collections.abc import Sequence

import torch
from harness.worker import Optimizer
from torch import Tensor


def prepared(
    spec: Optimizer, gradients: Sequence[Tensor], parameters: dict[Tensor, bool]
) -> Sequence[Tensor]:
    """The gradients, clipped and with L2. `parameters` says of each whether it decays."""
    if spec.clip_value:
        gradients = [gradient.clamp(-spec.clip_value, spec.clip_value) for gradient in gradients]
    if spec.clip_norm:
        gradients = _clipped_by_norm(gradients, spec.clip_norm)
    if spec.l2:
        gradients = [
            gradient.add(parameter.detach(), alpha=spec.l2) if decays else gradient
            for gradient, (parameter, decays) in zip(gradients, parameters.items(), strict=True)
        ]
    return gradients


def _clipped_by_norm(gradients: Sequence[Tensor], limit: float) -> list[Tensor]:
    norms = torch.stack([torch.linalg.vector_norm(gradient) for gradient in gradients])
    factor = limit / torch.linalg.vector_norm(norms).clamp(min=limit)
    return [gradient * factor for gradient in gradients]
