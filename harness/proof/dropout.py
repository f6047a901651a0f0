"""Checks dropout, whose masks no two frameworks share, by a model whose updates give the mask away.

A row of ones passes through dropout into one unit. A weight then moves only if its input was kept, and by a known
amount.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.layers.dense import Dense
from harness.worker import Layer, Optimizer, Setup, walk
from harness.worker.jobs import Observation, Trial

WIDTH = 4096
RATE = 2.0**-20
SIGMAS = 6  # a right mask strays this far once in 500 million times


def dropout_trials(setup: Setup) -> list[Trial]:
    """One for each rate in the model."""
    rates = sorted({layer.rate for layer in walk(setup.layers) if layer.rate})
    x, y, row = np.ones((2, WIDTH), np.float32), np.ones((2, 1), np.float32), np.array([0])
    weights = {"1.kernel": np.zeros((WIDTH, 1), np.float32), "1.bias": np.zeros(1, np.float32)}
    schedules = ((row,), (np.array([0, 1]),), (row, row))  # one step; two in an epoch; two epochs
    trials = []
    for rate in rates:
        layers = (
            Layer("dropout", "0", (WIDTH,), (WIDTH,), rate=rate),
            Dense(1).resolve(Layer("dense", "1", (WIDTH,), (1,))),
        )
        own = replace(
            setup,
            layers=layers,
            loss="mse",
            optimizer=Optimizer("sgd", RATE),
            x=x,
            y=y,
            batch_size=1,
        )
        # As many steps as the timed run, so that the backend chooses its loop alike.
        trials.append(
            Trial(
                weights,
                schedules,
                x[:1],
                replace(own, epochs=setup.epochs * setup.steps_per_epoch // 2),
            )
        )
    return trials


def dropout_fault(trial: Trial, observations: Sequence[Observation]) -> str | None:
    assert trial.setup is not None
    rate = trial.setup.layers[0].rate
    moved = [observation.weights["1.kernel"][:, 0] for observation in observations]
    for kernel, steps, when in zip(
        moved, (1, 2, 2), ("one step", "two steps", "two epochs"), strict=True
    ):
        share, expected = float((kernel == 0).mean()), rate**steps
        if (
            abs(share - expected)
            > SIGMAS * math.sqrt(expected * (1 - expected) / WIDTH) + SIGMAS / WIDTH
        ):
            cause = "the rate is wrong" if steps == 1 else "a mask is used again"
            return f"dropout: {share:.1%} of inputs were dropped throughout {when}, not {expected:.1%}: {cause}"
    scale = moved[0][moved[0] != 0] / (2 * RATE)
    if not np.allclose(scale, 1 / (1 - rate), rtol=1e-5 / (1 - rate)):
        return f"dropout: kept values are scaled by {np.median(scale):.4g}, not by 1/(1 − rate) = {1 / (1 - rate):.4g}"
    return None
