"""The checks that need no optimizer: the weights' round trip, outputs, statistics and the loss."""

import numpy as np

from harness.autodiff.arithmetic import Exact
from harness.proof import causes
from harness.proof.findings import Findings, Mismatch
from harness.proof.reference import infer
from harness.proof.steps import Step
from harness.proof.tolerance import expect
from harness.worker import Array, Setup, Weights


def check_round_trip(given: Weights, returned: Weights) -> None:
    """`weights()` must give back just what `load()` was given."""
    for key, tensor in given.items():
        found = returned.get(key)
        if found is None:
            problem = f"gives nothing, not {tensor.shape}"
        elif found.shape != tensor.shape:
            problem = f"gives {found.shape}, not {tensor.shape}"
        elif found.dtype != np.float32:
            problem = f"gives {found.dtype}, but training must be in float32"
        elif not np.array_equal(found, tensor):
            problem = "does not give back what load() was given"
        else:
            continue
        raise Mismatch(f"before step 1, {key}: weights() {problem}.")


def check_outputs(
    findings: Findings, when: str, setup: Setup, weights: Weights, x: Array, found: Array
) -> None:
    """Compare the outputs that a backend gave at inference, with these weights."""

    def compute(arithmetic: Exact) -> Weights:
        return {"outputs": infer(setup.layers, weights, x, arithmetic)}

    expected = expect(compute, kinks=False)["outputs"]
    guesses = causes.for_outputs(setup.layers, weights, x)
    findings.compare(f"{when}, outputs", expected, found, guesses)


def check_statistics(findings: Findings, when: str, setup: Setup, step: Step) -> None:
    """Compare the tensors that layers update themselves, such as batch norm's running mean."""
    for key, expected in step.statistics.items():
        guesses = causes.for_statistic(setup, step, key)
        findings.compare(f"{when}, {key}", expected, step.new_statistics[key], guesses)


def check_loss(findings: Findings, when: str, setup: Setup, step: Step) -> None:
    """Compare the framework's own loss, where it reports one."""
    if step.reported_loss is not None:
        found = np.array([step.reported_loss])
        findings.compare(f"{when}, loss", step.loss, found, causes.for_loss(setup, step))
