"""Finds where building and compiling decided an order that a longer training would turn."""

import math
from dataclasses import dataclass

from harness.analysis.rankings import Ranking
from harness.analysis.ratios import finding
from harness.analysis.run_groups import RunGroup, step_us


@dataclass(frozen=True)
class Overtaking:
    """A group that took longer than the ranking's first, although its step is faster."""

    runs: RunGroup
    one_time_share: float  # of its own training time
    step_us: float
    leader_step_us: float
    after_steps: int  # counted from the training's start
    trained_steps: int


def overtakings(ranking: Ranking) -> list[Overtaking]:
    """Return the first group that would overtake the leader, and the one with the fastest step.

    The list has one entry where they are the same, and none where the order would never turn.
    """
    found = []
    for runs in ranking.slower:
        overtaking = _overtaking(runs, ranking.ranked[0])
        if overtaking:
            found.append(overtaking)
    if not found:
        return []
    soonest = min(found, key=lambda overtaking: overtaking.after_steps)
    fastest_step = min(found, key=lambda overtaking: overtaking.step_us)
    return list(dict.fromkeys([soonest, fastest_step]))


def break_even_steps(runs: RunGroup, other: RunGroup) -> float | None:
    """Return the steps after which a group's faster step has made up for its one-time costs.

    They are infinite if its step is no faster than the other's, and None if a figure is unknown.
    """
    one_time = runs.median("compile_seconds")
    other_one_time = other.median("compile_seconds")
    step = runs.median(step_us)
    other_step = other.median(step_us)
    if one_time is None or other_one_time is None or step is None or other_step is None:
        return None
    if step >= other_step:
        return math.inf
    extra_us = max(0, one_time - other_one_time) * 1e6
    return extra_us / (other_step - step)


def _overtaking(runs: RunGroup, leader: RunGroup) -> Overtaking | None:
    after_steps = break_even_steps(runs, leader)
    if after_steps is None or math.isinf(after_steps):
        return None
    if finding(runs.ratio_to(leader, step_us)) != "faster":
        return None
    trained_steps = max(
        len(record.epoch_seconds) * (record.steps_per_epoch or 0) for record in runs.finished
    )
    if after_steps <= trained_steps:  # it lost its time elsewhere, as in one disturbed epoch
        return None
    one_time = runs.median("compile_seconds")
    step = runs.median(step_us)
    leader_step = leader.median(step_us)
    assert runs.time and one_time and step and leader_step
    share = one_time / runs.time.value
    return Overtaking(runs, share, step, leader_step, math.ceil(after_steps), trained_steps)
