"""`gate`: measures a base and a head, interleaved, and adds repeats until it can decide or its time is up."""

import contextlib
import math
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.analysis.comparison import THRESHOLDS, Comparison, Share, compare, thresholds_from
from harness.analysis.intervals import ALPHA
from harness.errors import InputError, MeasurementError, Unavailable
from harness.launch.environments import ensure_python
from harness.measure.calls import Choice
from harness.measure.options import parse_options
from harness.measure.plan import make_plan
from harness.measure.runner import execute, results_folder
from harness.measure.watching import Watcher

FIRST_LOOK = 4  # repeats; each later look comes after half as many again


def gate(
    task: Choice,
    base: str | Path,
    head: str | Path,
    *,
    budget: float = 120,
    threshold: Share = None,
    out: str | Path | None = None,
    watcher: Watcher | None = None,
    **options: Any,
) -> Comparison:
    """`base` and `head` are backends, as `matrix` takes them. `budget` is in seconds."""
    watcher = watcher or Watcher()
    limits = {key: options.pop(key, None) for key in (f"{name}_threshold" for name in THRESHOLDS)}
    thresholds_from(threshold, limits)
    if not budget > 0:
        raise InputError(f"--budget is {budget:g}. Give the seconds that the gate may take.")
    # More than one repeat, so that each round is shuffled.
    plan = make_plan(
        parse_options({**options, "task": task, "backend": [base, head], "repeats": 2})
    )
    if len(plan.plugins) == 1:
        plan = replace(
            plan,
            plugins=[
                replace(plan.plugins[0], name=f"{plan.plugins[0].name} ({side})")
                for side in ("base", "head")
            ],
        )
    if len(plan.plugins) != 2:
        raise InputError("--base and --head each take one backend.")
    names = {"base": plan.plugins[0].name, "head": plan.plugins[1].name}

    for plugin in plan.plugins:  # before the budget starts
        with contextlib.suppress(Unavailable):
            ensure_python(plugin, offline=plan.options.offline)

    with results_folder(out, plan) as results:
        started, repeat, looks, next_look = time.monotonic(), 0, 0, FIRST_LOOK
        while True:
            began, cells = (
                time.monotonic(),
                [cell for workload in plan.workloads for cell in plan.round(workload, repeat)],
            )
            watcher.planned(plan, cells, results)
            execute(plan, cells, results, watcher)
            repeat += 1
            no_time = (
                2 * time.monotonic() - began - started > budget
            )  # for another repeat as long as this one
            if (
                repeat < next_look
                and not no_time
                and all(record.is_sound for record in results[-len(cells) :])
            ):
                continue
            # Look k spends 1 / (k (k + 1)) of the false alarms allowed, and these shares add up to 1.
            looks, next_look = looks + 1, math.ceil(1.5 * repeat)
            share = (
                1 / looks if no_time else 1 / (looks * (looks + 1))
            )  # the last look may spend all that is left
            comparison = compare(
                results, threshold=threshold, alpha=ALPHA * share, **names, **limits
            )
            if (
                comparison.verdict != "undecided"
                or no_time
                or not all(cell.checks for cell in comparison.cells)
            ):
                break
    if comparison.verdict != "fail" and (
        lost := next((own for own in results if own.status != "ok"), None)
    ):
        raise MeasurementError(
            f"{lost.task} has no result on {lost.backend}: {lost.reason}. See {results.folder}"
        )
    return comparison
