"""`--quick`: how many rows and epochs a task gets."""

from pathlib import Path

import numpy as np
import pytest

from harness.measure.options import Options
from harness.measure.workloads import task_workloads
from tests.making import dense, needs_data, write_task

# With these, one row's forward pass takes 2 × 5,000 × 5,000 FLOPs, and a little more.
WIDE_LAYERS = [dense(5_000), dense(5_000), dense(2)]


def planned(task, *, quick=True, **options):
    """The data and the number of epochs that a run of the task would get."""
    (workload,) = task_workloads(Options(task=[task], quick=quick, offline=True, **options))
    return workload.prepared(seed=0, quick=quick), workload.task.train.epochs


def sizes(task, **options):
    """The training rows, test rows and epochs that a run of the task would get."""
    data, epochs = planned(task, **options)
    return len(data.x_train), len(data.x_test), epochs


def wide_task(batch_size):
    """A heavy model on 4,000 training rows and 1,000 test rows, which are sorted by class."""
    y = np.arange(5_000) // 2_500
    arrays = {"x": np.column_stack([y, np.arange(5_000)]).astype(float), "y": y}
    return write_task(Path(), "wide", arrays, WIDE_LAYERS, batch_size=batch_size, epochs=10)


@pytest.mark.parametrize(
    ("task", "released"),
    [
        ("iris", (105, 45, 37)),
        ("diabetes", (353, 89, 83)),
        ("digits", (1_437, 360, 10)),
        pytest.param("mobile_price", (1_800, 200, 34), marks=needs_data),
        pytest.param("churn", (8_000, 2_000, 4), marks=needs_data),
        pytest.param("fashion_mnist", (8_000, 2_000, 4), marks=needs_data),
    ],
)
def test_the_built_in_tasks_keep_their_released_rows_and_epochs(task, released):
    assert sizes(task) == released


@pytest.mark.parametrize(
    ("batch_size", "steps_per_epoch", "epochs"),
    [
        (50, 4, 4),  # just over 7.5e9 FLOPs in the passes and 2.5e9 in the update: 19 steps fit
        (1, 18, 4),  # nearly all of a step is the update: 75 steps fit
        (2_000, 1, 2),  # not even one step fits
    ],
)
def test_a_heavy_task_gets_fewer_steps_epochs_and_test_rows(batch_size, steps_per_epoch, epochs):
    assert sizes(wide_task(batch_size)) == (steps_per_epoch * batch_size, 399, epochs)


def test_the_rows_are_a_random_sample_and_keep_their_labels():
    data, _ = planned(wide_task(batch_size=50))
    for x, y in [(data.x_train, data.y_train), (data.x_test, data.y_test)]:
        assert x[:, 0].tolist() == y.tolist()
        assert y.mean() == pytest.approx(0.5, abs=0.15)


def test_given_epochs_win_over_the_budget():
    assert sizes(wide_task(batch_size=50), epochs=7) == (200, 399, 7)


def test_a_full_run_of_a_heavy_task_is_not_cut():
    assert sizes(wide_task(batch_size=50), quick=False) == (4_000, 1_000, 10)


def test_a_heavy_task_keeps_the_categories_that_its_few_rows_lack():
    lines = [f"city{row % 20},{row // 20 % 2}" for row in range(400)]
    Path("table.csv").write_text("\n".join(["city,label", *lines]))
    data_keys = {"path": "table.csv", "target": "label"}
    task = write_task(Path(), "cities", {}, WIDE_LAYERS, data=data_keys, batch_size=1)
    data, _ = planned(task)
    assert data.x_train.shape == (18, 20)
