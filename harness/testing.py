"""A pytest fixture that benchmarks a training, for pytest-benchmark."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

import harness


@pytest.fixture
def benchmark_training(benchmark: Any, tmp_path: Path) -> Callable[..., "harness.Results"]:
    """Give a function that benchmarks a training. It takes the arguments of `harness.run`.

    Each repeat is one round, and its time is the record's `train_seconds`, so imports never count.
    """

    def measure(task: str | Path, backend: str | Path, **options: Any) -> "harness.Results":
        options.setdefault("out", tmp_path / "results")
        results = harness.run(task, backend, **options)
        for record in results:
            if record.status in ("skipped", "unsupported"):
                pytest.skip(record.reason or record.status)
            if not record.is_sound:
                pytest.fail(f"{record.task} on {record.backend}: {record.reason}", pytrace=False)

        # pytest-benchmark has no public way to take a time that was measured in another process.
        # So it gets a clock of ours, which each round moves on by one record's training time.
        records = iter(results)
        elapsed = 0.0

        def training_clock() -> float:
            return elapsed

        def replay() -> None:
            nonlocal elapsed
            elapsed += next(records).train_seconds or 0

        if benchmark.cprofile:
            warnings.warn(
                "--benchmark-cprofile leaves out trainings, which run in another process.",
                stacklevel=2,
            )
            benchmark.cprofile = False
        benchmark._timer = training_clock
        benchmark.group = results[0].task
        benchmark.extra_info.update(
            results[0].model_dump(include={"test_loss", "test_accuracy", "step_us", "versions"})
        )
        benchmark.pedantic(replay, rounds=len(results))
        return results

    return measure
