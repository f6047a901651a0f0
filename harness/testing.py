"""A pytest fixture that benchmarks a training, for pytest-benchmark."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

import harness


@pytest.fixture
def benchmark_training(benchmark: Any, tmp_path: Path) -> Callable[..., "harness.Results"]:
    """Takes the arguments of `harness.run`. Each repeat's `train_seconds` is a round, so imports never count."""

    def measure(task: str | Path, backend: str | Path, **options: Any) -> "harness.Results":
        results = harness.run(task, backend, **{"out": tmp_path / "results", **options})
        for record in results:
            if record.status in ("skipped", "unsupported"):
                pytest.skip(record.reason or record.status)
            if not record.is_sound:
                pytest.fail(f"{record.task} on {record.backend}: {record.reason}", pytrace=False)
        waiting, clock = list(results), [0.0]

        def training_clock() -> float:
            return clock[0]

        def replay() -> None:
            clock[0] += waiting.pop(0).train_seconds or 0

        # pytest-benchmark has no public way to take a time that was measured in another process.
        benchmark._timer = training_clock
        benchmark.group = results[0].task
        benchmark.extra_info.update(
            results[0].model_dump(include={"test_loss", "test_accuracy", "step_us", "versions"})
        )
        benchmark.pedantic(replay, rounds=len(results))
        return results

    return measure
