"""Checks the gradient through dropout, and that each dropout layer has its own rate and mask.

A small model alternates dense layers with the task's dropout rates. Only one row of its batch is
not zero. The rows of a kernel that move are then just the units that dropout kept before it.
"""

from dataclasses import replace

import numpy as np

from harness.layers.dense import Dense
from harness.proof.dropout import linear_optimizer, targets_for
from harness.proof.findings import Findings
from harness.proof.masks import check_independent_layers
from harness.proof.optimizers import State, build_optimizer
from harness.proof.reference import differentiate
from harness.proof.tolerance import Expected
from harness.proof.trials import run_trial
from harness.worker import Backend, Layer, Setup, tensor_specs, walk

WIDTH = 256
CLASSES = 3
MAX_RATES = 4
ERROR = 1e-2  # of a kernel's largest update; a wrong mask or rate changes it by far more


def check_dropout_gradients(findings: Findings, backend_type: type[Backend], setup: Setup) -> None:
    """Take one step, read its masks, and compare its updates with the reference's under them."""
    findings.progress("proof: the gradient through dropout")
    trial = _trial_setup(setup)
    random = np.random.RandomState(0)
    start = {}
    for spec in tensor_specs(trial.layers):
        size = spec.shape[0] ** -0.5 if spec.initial == "random" else 0
        start[spec.key] = (size * random.standard_normal(spec.shape)).astype(np.float32)
    backend = backend_type(trial)
    run_trial(backend, start, [np.arange(trial.batch_size)])
    end = backend.weights()

    kernels = [layer.key("kernel") for layer in trial.layers if layer.type == "dense"]
    rates = [layer.rate for layer in trial.layers if layer.type == "dropout"]
    masks = [np.any(end[key] != start[key], axis=1) for key in kernels[1:]]
    check_independent_layers(masks)

    # Scaling a kernel's rows has the same effect as dropout on its input.
    factors = {kernels[0]: np.ones((1, 1))}
    for key, mask, rate in zip(kernels[1:], masks, rates, strict=True):
        factors[key] = mask[:, None] / (1 - rate)
    masked = {key: tensor * factors.get(key, 1) for key, tensor in start.items()}
    gradients = differentiate(trial, masked, np.zeros(1, int)).gradients
    by_kernel = {key: factors[key] * gradients[key] / trial.batch_size for key in kernels}
    updates, _ = build_optimizer(trial.optimizer)(by_kernel, State(), start)
    for key in reversed(kernels):
        rounding = np.spacing(np.abs(start[key]).max())
        expected = Expected(updates[key], ERROR * np.abs(updates[key]).max() + rounding)
        place = f"dropout: with the masks of its own forward pass, a trial model's {key}"
        findings.compare(place, expected, end[key] - start[key], noun="an update")


def _trial_setup(setup: Setup) -> Setup:
    rates = [layer.rate for layer in walk(setup.layers) if layer.rate]
    distinct = list(dict.fromkeys(rates))[:MAX_RATES]
    layers = [Dense(WIDTH).resolve(Layer("dense", "0", (1,), (1,)))]
    for rate in distinct if len(distinct) > 1 else rates[:2]:
        layers.append(Layer("dropout", str(len(layers)), (WIDTH,), (WIDTH,), rate=rate))
        layers.append(Dense(WIDTH).resolve(Layer("dense", str(len(layers)), (WIDTH,), (WIDTH,))))
    layers[-1] = Dense(CLASSES).resolve(layers[-1])

    x = np.zeros((setup.batch_size, 1), np.float32)
    x[0] = 1
    return replace(
        setup,
        layers=tuple(layers),
        # So large a step that no kept unit's update is lost in rounding.
        optimizer=linear_optimizer(setup.optimizer, 1e4 * setup.batch_size),
        x=x,
        y=targets_for(setup, len(x), CLASSES),
        epochs=setup.epochs * setup.steps_per_epoch,  # so that the backend chooses the same loop
    )
