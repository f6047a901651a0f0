"""`gate`: measures a base and a head in turn, until it can decide or its time is up."""

import contextlib
import math
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.analysis.comparison import THRESHOLDS, Comparison, Share, compare, thresholds_from
from harness.analysis.intervals import ALPHA
from harness.errors import InputError, MeasurementError, Unavailable
from harness.launch.checkouts import find_checkout
from harness.launch.environments import ensure_python
from harness.measure.calls import Choice
from harness.measure.options import parse_options
from harness.measure.origins import Side, differing_roots
from harness.measure.plan import Plan, make_plan
from harness.measure.runner import execute, results_folder
from harness.measure.watching import Watcher
from harness.records.results import Results

# The gate is a sequential test. Each time that it compares the results so far is called a look.
FIRST_LOOK = 4  # the number of repeats before the first look
LOOK_GROWTH = 1.5  # each later look waits for this many times the repeats of the one before


def gate(
    task: Choice,
    base: str | Path,
    head: str | Path,
    *,
    budget: float = 120,
    threshold: Share = None,
    verify: bool = True,
    out: str | Path | None = None,
    watcher: Watcher | None = None,
    **options: Any,
) -> Comparison:
    """Measure whether `head` is a regression from `base`.

    Both are backends, as `matrix` takes them. `budget` is in seconds. Without `verify`, no
    training is checked against the reference, which leaves the whole budget for timing.
    """
    watcher = watcher or Watcher()
    limits = {}
    for name in THRESHOLDS:
        keyword = f"{name}_threshold"
        limits[keyword] = options.pop(keyword, None)
    thresholds_from(threshold, limits)  # refuses a bad threshold before anything is measured
    if not budget > 0:  # written this way to refuse NaN too
        raise InputError(f"--budget is {budget:g}. Give the seconds that the gate may take.")
    plan = _plan_base_and_head(task, base, head, {**options, "verify": verify})
    names = {"base": plan.plugins[0].name, "head": plan.plugins[1].name}

    # Building an environment does not count against the budget.
    for plugin in plan.plugins:
        with contextlib.suppress(Unavailable):
            ensure_python(plugin, offline=plan.options.offline, device=plan.options.device)

    with results_folder(out, plan) as results:
        deadline = time.monotonic() + budget
        repeats = 0
        looks = 0
        next_look = FIRST_LOOK
        while True:
            repeat_started = time.monotonic()
            all_sound = _measure_repeat(plan, repeats, results, watcher)
            repeats += 1
            now = time.monotonic()
            repeat_seconds = now - repeat_started
            out_of_time = now + repeat_seconds > deadline  # another repeat would not fit
            if repeats < next_look and all_sound and not out_of_time:
                continue

            looks += 1
            next_look = math.ceil(LOOK_GROWTH * repeats)
            alpha = ALPHA * _alpha_share(looks, is_last=out_of_time)
            comparison = compare(results, threshold=threshold, alpha=alpha, **names, **limits)
            all_comparable = all(cell.checks for cell in comparison.cells)
            if comparison.verdict != "undecided" or out_of_time or not all_comparable:
                break
    if comparison.verdict != "fail":
        _require_every_result(results)
    return comparison


def _plan_base_and_head(
    task: Choice, base: str | Path, head: str | Path, options: dict[str, Any]
) -> Plan:
    """Make a plan whose two backends are the base and then the head, under different names."""
    # The gate chooses the real number of repeats. Any above one makes the plan shuffle each round.
    given = {**options, "task": task, "backend": [base, head], "repeats": 2}
    plan = make_plan(parse_options(given))
    if len(plan.plugins) == 1:  # one backend is compared with itself
        plugin = plan.plugins[0]
        copies = [replace(plugin, name=f"{plugin.name} ({role})") for role in ("base", "head")]
        plan = replace(plan, plugins=copies)
    if len(plan.plugins) != 2:
        raise InputError("--base and --head each take one backend.")
    return _with_sides(plan)


def _with_sides(plan: Plan) -> Plan:
    """Give the base and the head each its own checkout, and have what they import checked."""
    base, head = plan.plugins
    base_root, head_root = differing_roots(base.code, head.code)
    base_checkout = find_checkout(base, base_root)
    head_checkout = find_checkout(head, head_root)
    if plan.options.cluster and base_checkout.root != head_checkout.root:
        raise InputError(
            "the gate cannot check on a cluster that each side ran its own checkout's code. "
            "Leave out cluster."
        )
    checkouts = {base.name: base_checkout, head.name: head_checkout}
    sides = {
        base.name: Side("base", base_checkout, head_checkout),
        head.name: Side("head", head_checkout, base_checkout),
    }
    return replace(plan, checkouts=checkouts, sides={} if plan.options.cluster else sides)


def _measure_repeat(plan: Plan, repeat: int, results: Results, watcher: Watcher) -> bool:
    """Measure one round of each workload, and return whether all the new records are sound."""
    cells = []
    for workload in plan.workloads:
        cells += plan.round(workload, repeat)
    watcher.planned(plan, cells, results)
    execute(plan, cells, results, watcher)
    return all(record.is_sound for record in results[-len(cells) :])


def _alpha_share(look: int, *, is_last: bool) -> float:
    """Return the share of the allowed false-alarm rate that a look may spend.

    Look k spends 1 / (k (k + 1)), and these shares add up to 1. The looks before it leave 1 / k,
    and the last look may spend all of that.
    """
    if is_last:
        return 1 / look
    return 1 / (look * (look + 1))


def _require_every_result(results: Results) -> None:
    for record in results:
        if record.status != "ok":
            raise MeasurementError(
                f"{record.task} has no result on {record.backend}: {record.reason}. "
                f"See {results.folder}"
            )
