"""Every default task on every backend, on a small budget.

It checks what was learnt, and never a time.
"""

import json
import os
from pathlib import Path

import pytest

from harness.task.files import default_tasks

EXPECTED = json.loads(Path(__file__).with_name("expected.json").read_text())
REPEATS = int(os.environ.get("BENCHMARK_REPEATS", "1"))
EPOCHS = 2


@pytest.mark.parametrize("backend", ["keras", "torch", "chainer", "jax", "sklearn"])
@pytest.mark.parametrize("task", default_tasks())
def test_training(benchmark_training, task, backend):
    record = benchmark_training(task, backend, quick=True, epochs=EPOCHS, repeats=REPEATS)[0]
    # The stored values are seed 0's. Correct runs drift apart, and the deeper the model, the
    # further.
    expected = EXPECTED[task]
    assert record.test_loss == pytest.approx(expected["test_loss"], rel=expected["drift"])
    for key in expected.keys() & {"test_accuracy", "test_r2"}:
        assert getattr(record, key) == pytest.approx(expected[key], abs=expected["drift"] / 4)
