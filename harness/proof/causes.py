"""Names the likely cause of a difference, by making each known mistake in the reference and seeing which fits."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from harness.proof.evidence import Evidence
from harness.proof.optimizers import decayed_sum, update
from harness.proof.reference import Pass, forward, loss_and_gradients
from harness.worker import Array, Layer, Weights, walk

Guesses = Iterator[tuple[str, Array]]


def likely_cause(evidence: Evidence) -> str | None:
    error = np.linalg.norm(evidence.found - evidence.expected.value)
    guess = (
        _for_update
        if evidence.is_update
        else _for_outputs
        if evidence.subject == "outputs"
        else _for_value
    )
    with np.errstate(all="ignore"):
        for cause, values in guess(evidence):
            if np.linalg.norm(evidence.found - values) < error / 20:
                return cause
    if error < np.linalg.norm(evidence.expected.value) / 50 and evidence.subject == "outputs":
        return "products in less than float32's precision (bfloat16, float16 or TF32), or an approximate function"
    return None


def _for_outputs(evidence: Evidence) -> Guesses:
    layers, weights, x = evidence.setup.layers, evidence.before, evidence.x
    assert x is not None

    def outputs(layers: Sequence[Layer], weights: Weights = weights) -> Array:
        return forward(layers, x, Pass(weights, training=False))[0]

    yield '"same" padding puts the odd pixel first, not last', outputs(_with(layers, pads=None))
    yield (
        "flatten in C, H, W order, not H, W, C",
        outputs(layers, _flattened_by_channel(layers, weights)),
    )
    for slope in (0.2, 0.3):
        yield f"leaky_relu has the slope {slope}, not 0.01", outputs(_with(layers, slope=slope))
    for epsilon in (1e-3, 2e-5, 1e-6):
        yield (
            f"a norm has its framework's epsilon of {epsilon:g}",
            outputs(_with(layers, epsilon=epsilon)),
        )


def _for_update(evidence: Evidence) -> Guesses:
    setup, step, key, gradients = (
        evidence.setup,
        evidence.step,
        evidence.subject,
        list(evidence.gradients),
    )
    optimizer, tensor = setup.optimizer, evidence.before[key].astype(np.float64)
    assert step is not None
    if any(
        not np.array_equal(evidence.after[name], value) for name, value in evidence.before.items()
    ):
        yield f"{key} is never updated", 0 * tensor
    short = len(step.rows) < setup.batch_size
    yield "the short last batch is dropped" if short else "the step is skipped", 0 * tensor

    in_order, run = (
        slice(step.start, step.start + len(step.rows)),
        Pass(evidence.before, training=True),
    )
    loss_and_gradients(setup.layers, setup.loss, setup.x[in_order], setup.y[in_order], run)
    yield "the shuffle is ignored", update(optimizer, [*gradients[:-1], run.gradients[key]], tensor)
    for factor in _summing_factors(evidence):
        yield (
            "the loss is summed, not averaged",
            update(optimizer, [factor * g for g in gradients], tensor),
        )
    yield (
        "the optimizer's state is lost between steps or epochs",
        update(optimizer, gradients[-1:], tensor),
    )

    if optimizer.nesterov:
        ahead = optimizer.momentum**2 * decayed_sum(gradients, optimizer.momentum)
        chainer = -optimizer.learning_rate * (ahead + (1 + optimizer.momentum) * gradients[-1])
        yield (
            "Nesterov momentum uses the velocity after its update, as Chainer's NesterovAG does",
            chainer,
        )
    if optimizer.type != "sgd":
        moved = replace(
            optimizer, epsilon=optimizer.epsilon * math.sqrt(1 - optimizer.beta2 ** len(gradients))
        )
        yield (
            "Adam's epsilon is added after the bias correction, as in PyTorch and optax",
            update(moved, gradients, tensor),
        )
        yield (
            "Adam's epsilon is its framework's 1e-8",
            update(replace(optimizer, epsilon=1e-8), gradients, tensor),
        )
    if optimizer.weight_decay:
        plain, penalty = replace(optimizer, weight_decay=0.0), optimizer.weight_decay * tensor
        yield (
            "weight decay is an L2 penalty, not decoupled",
            update(plain, [g + penalty for g in gradients], tensor),
        )
        yield (
            "weight decay is not scaled by the learning rate",
            update(plain, gradients, tensor) - penalty,
        )


def _for_value(evidence: Evidence) -> Guesses:
    assert evidence.step is not None
    if evidence.subject == "loss":
        for factor in _summing_factors(evidence):
            yield "the loss is summed, not averaged", factor * evidence.expected.value
    elif evidence.subject.endswith("variance"):
        layer = next(
            layer for layer in walk(evidence.setup.layers) if evidence.subject in layer.tensors
        )
        count = len(evidence.step.rows) * math.prod(layer.input[:-1])
        new = evidence.expected.value - layer.momentum * evidence.before[evidence.subject]
        yield (
            "batch norm keeps the unbiased variance",
            evidence.expected.value + new / max(1, count - 1),
        )


def _summing_factors(evidence: Evidence) -> tuple[int, ...]:
    assert evidence.step is not None
    rows, outputs = len(evidence.step.rows), evidence.setup.layers[-1].output[0]
    return rows, outputs, rows * outputs


def _with(layers: Sequence[Layer], **changes: Any) -> tuple[Layer, ...]:
    """Every layer with these fields changed; pads=None swaps each pair of pads."""

    def changed(layer: Layer) -> Layer:
        own = {"pads": tuple(pair[::-1] for pair in layer.pads)} if "pads" in changes else changes
        return replace(layer, layers=_with(layer.layers, **changes), **own)

    return tuple(map(changed, layers))


def _flattened_by_channel(layers: Sequence[Layer], weights: Weights) -> Weights:
    """Weights with which the reference computes what a model that flattens in C, H, W order would."""
    flatten = next(
        (layer for layer in layers if layer.type == "flatten" and len(layer.input) == 3), None
    )
    dense = next((layer for layer in layers if layer.type == "dense"), None)
    if flatten is None or dense is None:
        return weights
    (height, width, channels), key = flatten.input, f"{dense.name}.kernel"
    kernel = weights[key].reshape(channels, height, width, -1).transpose(1, 2, 0, 3)
    return {**weights, key: kernel.reshape(weights[key].shape)}
