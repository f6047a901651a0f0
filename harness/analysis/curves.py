"""Checks that the backends of a ranking, given one seed, followed the same training loss curve.

Correct float32 runs drift apart chaotically, so the allowed gap widens with the steps taken. The
constants come from measured runs, and docs/verification.md gives their margins.
"""

import itertools
import math
from collections import Counter
from dataclasses import dataclass, field, replace

from harness.analysis.rankings import Ranking, group
from harness.analysis.run_groups import RunGroup
from harness.records.record import Record

# The logarithm of the ratio of two losses may reach this, times the square root of the steps.
DRIFT_PER_ROOT_STEP = 0.006
MAX_DRIFT = math.log(2)
# This share of the first epoch's loss is added to both losses before their ratio is taken. Near
# zero, the ratio of two correct losses would mean nothing.
LOSS_OFFSET_SHARE = 0.1
MIN_LOSS_OFFSET = 1e-9
# A curve is unstable if its loss, with the offset, grows by this factor from one epoch to the next.
UNSTABLE_RISE = 1.1


@dataclass(frozen=True)
class Curve:
    """One run's training loss after each epoch."""

    runs: RunGroup
    seed: int
    steps_per_epoch: int
    losses: list[float]


@dataclass(frozen=True)
class Parting:
    """Two curves of one seed that lie further apart than drift explains."""

    curve: Curve
    other: Curve
    first_epoch: int  # the first, counted from 1, whose gap is beyond the allowed drift
    widest_epoch: int  # of the epochs beyond it, the one with the widest gap
    is_unstable: bool  # both losses jump at times. Correct runs of such a training part too.
    is_outlier: bool = False  # `curve` parts from most of the ranking, and `other` does not


@dataclass(frozen=True)
class CurveCheck:
    """What a ranking's curves show. With no parting and no limitation, they all agree."""

    partings: list[Parting] = field(default_factory=list)
    limitation: str | None = None  # why not every backend's curve could be compared


def check_curves(ranking: Ranking) -> CurveCheck:
    """Compare each pair of backends and modes, on each seed that both ran.

    A group with a mismatch is left out, since it is already known to compute something else.
    """
    groups = [runs for runs in ranking.groups if runs.finished and not runs.has_mismatch]
    if len(groups) < 2:
        return CurveCheck(limitation="only one backend and mode has a result")
    if _has_dropout(ranking.first):
        return CurveCheck(limitation="dropout's random masks differ by framework")
    curves = [curve for runs in groups for curve in _curves(runs)]
    if not curves:
        return CurveCheck(limitation="the records hold no loss curve")

    by_seed = group(curves, lambda curve: curve.seed)
    partings = []
    for same_seed in by_seed.values():
        partings += _partings_among(same_seed)
    groups_by_seed = [{curve.runs for curve in same_seed} for same_seed in by_seed.values()]
    limitation = None
    if set(groups) not in groups_by_seed:
        limitation = "there is no seed with a curve from every backend and mode"
    return CurveCheck(_worth_reporting(partings), limitation)


def allowed_drift(steps: int) -> float:
    """Return the widest gap that two correct runs may show after so many steps."""
    return min(DRIFT_PER_ROOT_STEP * math.sqrt(steps), MAX_DRIFT)


def gaps(curve: Curve, other: Curve) -> list[float]:
    """Return the gap after each epoch: the absolute logarithm of the offset losses' ratio."""
    offset = _offset(curve, other)
    return [
        abs(math.log(loss + offset) - math.log(other_loss + offset))
        for loss, other_loss in zip(curve.losses, other.losses, strict=False)
    ]


def _offset(curve: Curve, other: Curve) -> float:
    # The smaller loss sets it, so that a run that starts far too high cannot widen it.
    first_loss = min(curve.losses[0], other.losses[0])
    return max(LOSS_OFFSET_SHARE * first_loss, MIN_LOSS_OFFSET)


def _has_dropout(record: Record) -> bool:
    # The work's keys are flat, such as `model.layers.2.layers.0.type`, so nested layers are seen.
    for key, value in record.work.items():
        if key.endswith(".type") and value == "dropout":
            layer = key.removesuffix(".type")
            if record.work.get(f"{layer}.rate") != 0:
                return True
    return False


def _curves(runs: RunGroup) -> list[Curve]:
    curves = []
    for record in runs.finished:
        losses = [row.get("train_loss", math.nan) for row in record.history]
        is_whole = bool(losses) and all(0 <= loss < 1e150 for loss in losses)
        if is_whole and record.steps_per_epoch:
            curves.append(Curve(runs, record.seed, record.steps_per_epoch, losses))
    return curves


def _partings_among(curves: list[Curve]) -> list[Parting]:
    """The partings of one seed's curves. Where one of a pair is an outlier, it comes first."""
    partings = []
    compared: Counter[RunGroup] = Counter()
    parted: Counter[RunGroup] = Counter()
    for curve, other in itertools.combinations(curves, 2):
        if curve.runs is other.runs:
            continue
        compared.update([curve.runs, other.runs])
        parting = _parting(curve, other)
        if parting:
            parted.update([curve.runs, other.runs])
            partings.append(parting)
    outliers = {runs for runs in parted if parted[runs] > compared[runs] / 2}
    return [_with_outlier_first(parting, outliers) for parting in partings]


def _parting(curve: Curve, other: Curve) -> Parting | None:
    too_wide = {}
    for epoch, gap in enumerate(gaps(curve, other), 1):
        if gap > allowed_drift(epoch * curve.steps_per_epoch):
            too_wide[epoch] = gap
    if not too_wide:
        return None
    offset = _offset(curve, other)
    return Parting(
        curve,
        other,
        first_epoch=min(too_wide),
        widest_epoch=max(too_wide, key=lambda epoch: too_wide[epoch]),
        is_unstable=_is_unstable(curve, offset) and _is_unstable(other, offset),
    )


def _is_unstable(curve: Curve, offset: float) -> bool:
    return any(
        after + offset > UNSTABLE_RISE * (before + offset)
        for before, after in itertools.pairwise(curve.losses)
    )


def _with_outlier_first(parting: Parting, outliers: set[RunGroup]) -> Parting:
    first_is_outlier = parting.curve.runs in outliers
    second_is_outlier = parting.other.runs in outliers
    if first_is_outlier == second_is_outlier:  # nothing says which of the two went astray
        return parting
    if second_is_outlier:
        parting = replace(parting, curve=parting.other, other=parting.curve)
    return replace(parting, is_outlier=True)


def _worth_reporting(partings: list[Parting]) -> list[Parting]:
    """Enough partings to name every group that parts: the outliers first, and the earliest."""
    named: set[RunGroup] = set()
    reported = []
    for parting in sorted(partings, key=lambda item: (not item.is_outlier, item.first_epoch)):
        if parting.is_outlier:
            concerned = {parting.curve.runs}
        else:
            concerned = {parting.curve.runs, parting.other.runs}
        if not concerned <= named:
            named |= concerned
            reported.append(parting)
    return reported
