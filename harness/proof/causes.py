"""Known mistakes, each made in the reference, so that the one that fits a difference can be named.

These are generators, which compute nothing until there is a difference to explain.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from harness.autodiff.arithmetic import Exact
from harness.proof.optimizers import State, build_optimizer
from harness.proof.reference import differentiate, infer
from harness.proof.steps import Step, sample
from harness.worker import Array, Layer, Optimizer, Setup, Weights, walk
from harness.worker.graph import map_layers

Guesses = Iterator[tuple[str, Array]]

SUMMED = "the loss is summed, not averaged"
MAX_GUESSED_ROWS = 64  # a guess at another batch costs a pass over all its rows


def for_outputs(layers: Sequence[Layer], weights: Weights, x: Array) -> Guesses:
    """Mistakes in the model's forward pass."""

    def outputs_with(**fields: float) -> Array:
        return infer(map_layers(layers, lambda layer: replace(layer, **fields)), weights, x)  # type: ignore[arg-type]

    swapped = map_layers(layers, _with_pads_swapped)
    yield '"same" padding puts the odd pixel first, not last', infer(swapped, weights, x)
    by_channel = _flattened_by_channel(layers, weights)
    yield "flatten in C, H, W order, not H, W, C", infer(layers, by_channel, x)
    for slope in (0.2, 0.3):
        yield f"leaky_relu has the slope {slope}, not 0.01", outputs_with(slope=slope)
    for epsilon in (1e-3, 2e-5, 1e-6):
        yield f"a norm has its framework's epsilon of {epsilon:g}", outputs_with(epsilon=epsilon)
    for name, bits in (("bfloat16", 8), ("float16 or TF32", 11)):
        yield f"products are in {name}", _outputs_with_short_products(layers, weights, x, bits)


def for_statistic(setup: Setup, step: Step, key: str) -> Guesses:
    """Mistakes in a tensor that a layer updates itself."""
    old = step.old_statistics[key]
    (layer,) = (layer for layer in walk(setup.layers) if key in layer.tensors)
    if layer.frozen:
        return
    yield "the model is in its inference mode, as after an evaluation with no train()", old
    if key == layer.key("variance") and not layer.settings["unbiased"]:
        count = len(step.batch) * math.prod(layer.input[:-1])
        expected = step.statistics[key].value
        added = expected - layer.momentum * old
        yield "batch norm keeps the unbiased variance", expected + added / max(1, count - 1)


def for_loss(setup: Setup, step: Step) -> Guesses:
    """Mistakes in the loss that a backend reports."""
    for factor in _summing_factors(setup, step):
        yield SUMMED, factor * step.loss.value


def for_update(setup: Setup, steps: list[Step], key: str, before: Weights) -> Guesses:
    """Mistakes in one tensor's update, at the last of these steps, which began from `before`."""
    step = steps[-1]
    settings = step.settings
    if key not in step.decaying:
        settings = replace(settings, weight_decay=0.0)
    tensor = step.weights[key]
    gradients = [earlier.gradients[key].value for earlier in steps]

    nothing = np.zeros_like(tensor)
    if any(change.any() for change in step.changes.values()):
        yield f"{key} is never updated", nothing
    elif len(step.batch) < setup.batch_size:
        yield "the short last batch is dropped", nothing
    else:
        yield "the step is skipped", nothing

    if len(step.batch) <= MAX_GUESSED_ROWS:
        other_batches = {"the shuffle is ignored": np.arange(len(step.batch))}
        if len(steps) > 1:
            other_batches["an earlier epoch's order is used again"] = steps[-2].batch
        for cause, batch in other_batches.items():
            gradient = sample(differentiate(setup, before, batch).gradients[key])
            yield cause, _update(settings, [*gradients[:-1], gradient], tensor)

    lost = "the optimizer's state is lost between steps or epochs"
    yield lost, _update(settings, gradients[-1:], tensor)
    yield from _for_optimizer(settings, gradients, tensor)
    for factor in _summing_factors(setup, step):
        yield SUMMED, _update(settings, [factor * gradient for gradient in gradients], tensor)

    expected = _update(settings, gradients, tensor)
    factor = expected @ step.changes[key] / (expected @ expected)
    yield f"a wrong rate or gradient, as the whole update is {factor:.4g} times", factor * expected


def _for_optimizer(settings: Optimizer, gradients: list[Array], tensor: Array) -> Guesses:
    """The ways in which frameworks' optimizers differ from the task's."""
    if settings.nesterov:
        plain = _update(replace(settings, nesterov=False), gradients, tensor)
        push = settings.learning_rate * (1 + settings.momentum) * gradients[-1]
        cause = "Nesterov momentum uses the velocity after its update, as Chainer's NesterovAG does"
        yield cause, settings.momentum**2 * plain - push
    if settings.type in ("adam", "adamw"):
        moved = settings.epsilon * math.sqrt(1 - settings.beta2 ** len(gradients))
        epsilons = {
            "Adam's epsilon is added after the bias correction, as in PyTorch and optax": moved,
            "Adam's epsilon is its framework's 1e-8": 1e-8,
        }
        for cause, epsilon in epsilons.items():
            yield cause, _update(replace(settings, epsilon=epsilon), gradients, tensor)
    if settings.weight_decay:
        no_decay = replace(settings, weight_decay=0.0)
        penalty = settings.weight_decay * tensor
        penalized = [gradient + penalty for gradient in gradients]
        yield "weight decay is an L2 penalty, not decoupled", _update(no_decay, penalized, tensor)
        unscaled = _update(no_decay, gradients, tensor) - penalty
        yield "weight decay is not scaled by the learning rate", unscaled


def _update(settings: Optimizer, gradients: list[Array], tensor: Array) -> Array:
    """What is added to a tensor at the last of these steps, given its gradient at each."""
    optimizer = build_optimizer(settings)
    state = State()
    for gradient in gradients:
        updates, state = optimizer({"tensor": gradient}, state, {"tensor": tensor})
    return updates["tensor"]


def _summing_factors(setup: Setup, step: Step) -> tuple[float, ...]:
    rows = len(step.batch)
    outputs = setup.layers[-1].output[-1]
    return rows, outputs, rows * outputs


def _with_pads_swapped(layer: Layer) -> Layer:
    if layer.window is None:
        return layer
    pads = tuple((after, before) for before, after in layer.window.pads)
    return replace(layer, window=replace(layer.window, pads=pads))


def _flattened_by_channel(layers: Sequence[Layer], weights: Weights) -> Weights:
    """Weights with which the reference computes what flattening in C, H, W order would."""
    images = [layer.input for layer in layers if layer.type == "flatten" and len(layer.input) == 3]
    kernels = [layer.key("kernel") for layer in layers if layer.type == "dense" and not layer.tied]
    if not images or not kernels or len(weights[kernels[0]]) != math.prod(images[0]):
        return weights
    height, width, channels = images[0]
    kernel = weights[kernels[0]]
    reordered = kernel.reshape(channels, height, width, -1).transpose(1, 2, 0, 3)
    return {**weights, kernels[0]: reordered.reshape(kernel.shape)}


def _outputs_with_short_products(
    layers: Sequence[Layer], weights: Weights, x: Array, bits: int
) -> Array:
    return infer(layers, weights, x, _ShortProducts(bits))


class _ShortProducts(Exact):
    """Rounds the factors of every matrix product to so many significant bits."""

    def __init__(self, bits: int) -> None:
        super().__init__()
        self._bits = bits

    def multiply(self, left: Array, right: Array) -> Array:
        return self._shortened(left) @ self._shortened(right)

    def _shortened(self, values: Array) -> Array:
        fractions, exponents = np.frexp(values)
        return np.ldexp(np.round(np.ldexp(fractions, self._bits)), exponents - self._bits)
