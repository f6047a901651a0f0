"""Judges a sample of dropout's masks: the share dropped, the scale, and their independence."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from harness.proof.findings import Findings, Mismatch
from harness.worker import Array, Layer

SURPRISE = 22  # the negative logarithm of a chance: right masks fail a test once in 10⁹ times
SCALE_ERROR = 1e-3
READING_ERROR = 0.05  # of one value, which is read from a sum of many updates
EPOCH_NAMES = ("the first epoch", "the second epoch", "a late epoch", "the last epoch")


def check_masks(findings: Findings, layer: Layer, factors: Array) -> None:
    """`factors` are what dropout multiplied rows by, with the axes (epoch, step, row, ...)."""
    rate = layer.rate
    dropped = np.abs(factors) < READING_ERROR
    shares = list(_wrong_shares(dropped, rate))
    dependences = list(_dependences(dropped))
    # Shared masks make a share stray, and dropout that is off looks like shared masks.
    is_ever_off = not all(mask.any() for mask in dropped)
    problems = shares + dependences if is_ever_off else dependences + shares
    problems += _wrong_scales(factors[~dropped], rate)
    if problems:
        raise Mismatch(f"dropout: in the shape of layer {layer.name}, {problems[0]}.")
    if not _is_surprising(0.0, min(rate, 1 - rate), dropped[0].size):
        findings.doubt(f"a dropout rate of {rate:g} is too near 0 or 1 for its sample of masks")


def check_independent_layers(masks: list[Array]) -> None:
    """Consecutive dropout layers must draw their masks apart."""
    for first, second in itertools.pairwise(masks):
        chance = first.mean() * (1 - second.mean()) + second.mean() * (1 - first.mean())
        if 0 < chance < 1 and _is_surprising((first != second).mean(), chance, first.size):
            raise Mismatch("dropout: two layers of a trial model share their masks.")


def _wrong_shares(dropped: Array, rate: float) -> Iterator[str]:
    for when, mask in [*zip(EPOCH_NAMES, dropped, strict=True), ("all", dropped)]:
        if _is_surprising(mask.mean(), rate, mask.size):
            yield f"{mask.mean():.1%} of the values were dropped in {when}, not {rate:.1%}"


def _dependences(dropped: Array) -> Iterator[str]:
    """Along each axis, neighbours must differ as often as independent draws do."""
    share = dropped.mean()
    chance = 2 * share * (1 - share)
    row_axes = [f"neighbours along axis {axis} of a row" for axis in range(dropped.ndim - 3)]
    for axis, name in enumerate(["epochs", "steps", "the rows of a batch", *row_axes]):
        along = np.moveaxis(dropped, axis, 0)
        differs = along[1::2] != along[:-1:2]
        if differs.size and _is_surprising(differs.mean(), chance, differs.size):
            yield (
                f"{name} share their masks: {differs.mean():.1%} of the values differ between "
                f"them, not {chance:.1%}"
            )


def _wrong_scales(kept: Array, rate: float) -> Iterator[str]:
    if not kept.size:
        return
    scale = 1 / (1 - rate)
    furthest = kept[np.abs(kept - scale).argmax()]
    for found, error in ((kept.mean(), SCALE_ERROR), (furthest, READING_ERROR)):
        if not abs(found / scale - 1) <= error:
            yield f"kept values are scaled by {found:.4g}, not by 1/(1 − rate) = {scale:.4g}"


def _is_surprising(share: float, chance: float, count: int) -> bool:
    """Whether so many independent trials would hardly ever give this share, by Chernoff's bound."""
    divergence = 0.0
    for found, expected in ((share, chance), (1 - share, 1 - chance)):
        if found > 0:
            divergence += found * math.log(found / expected)
    return count * divergence > SURPRISE
