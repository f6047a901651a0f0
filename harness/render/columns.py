"""What each column of the table says of a side."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from harness.analysis.rankings import Ranking, is_clearly_above_one
from harness.analysis.run_groups import (
    Reading,
    RunGroup,
    seconds_to_accuracy,
    step_us,
    train_seconds,
)
from harness.errors import InputError, suggest
from harness.render.text import estimate_text, figure

Column = Callable[[Ranking, RunGroup], str]


def choose_columns(
    extras: str | Sequence[str] = (), target_accuracy: float | None = None
) -> dict[str, Column]:
    """By their headings. `extras` are keys of EXTRAS, or "all"."""
    names = [
        name.strip()
        for text in ([extras] if isinstance(extras, str) else extras)
        for name in text.split(",")
    ]
    columns = dict(_USUAL)
    for name in EXTRAS if "all" in names else filter(None, names):
        if name not in EXTRAS:
            raise InputError(
                f"--columns: there is no column {name!r}. {suggest(name, [*EXTRAS, 'all'])}"
            )
        columns |= EXTRAS[name]
    if target_accuracy is not None:
        if not 0 < target_accuracy <= 1:
            raise InputError(
                f"--target-accuracy is {target_accuracy:g}. Give a share up to 1, such as 0.85."
            )
        columns[f"to {target_accuracy:g} (s)"] = _median(
            partial(seconds_to_accuracy, target=target_accuracy)
        )
    return columns


def _verdict(side: RunGroup) -> str:
    if side.has_mismatch:
        return "MISMATCH"
    statuses = [record.status for record in side.records if record.status != "ok"]
    if not side.finished:
        return ", ".join(dict.fromkeys(statuses))
    verdict = "yes" if all(record.verified for record in side.finished) else "not checked"
    return verdict + (f"; {len(statuses)} {', '.join(dict.fromkeys(statuses))}" if statuses else "")


def _median(read: Reading | str, show: Callable[[float], str] = figure) -> Column:
    def column(ranking: Ranking, side: RunGroup) -> str:
        value = side.median(read)
        return "" if value is None else "never" if math.isinf(value) else show(value)

    return column


def _against_fastest(ranking: Ranking, side: RunGroup) -> str:
    if side not in ranking.ranked:
        return ""
    ratio = estimate_text(ranking.ratios[side]) if side in ranking.ratios else "1.00"
    if side not in ranking.winners or len(ranking.ranked) == 1:
        return ratio
    return f"{ratio} {'tied' if ranking.winners[1:] else 'fastest'}"


def _gain(read: Reading, ranking: Ranking, side: RunGroup) -> str:
    if not (stock := ranking.stock_beside(side)) or not (stock.values(read) and side.values(read)):
        return ""
    gain = stock.ratio_to(side, read)
    differs = is_clearly_above_one(gain) or is_clearly_above_one(side.ratio_to(stock, read))
    return estimate_text(gain) + ("" if differs else " tied")


def _payback(ranking: Ranking, side: RunGroup) -> str:
    """The steps after which tuned mode has earned back what it costs, once, beyond stock."""
    stock = ranking.stock_beside(side)
    figures = [
        own.median(read) for read in ("compile_seconds", step_us) for own in (side, stock or side)
    ]
    if not stock or None in figures:
        return ""
    once, stock_once, step, stock_step = (value or 0.0 for value in figures)
    return (
        f"{math.ceil(max(0, once - stock_once) * 1e6 / (stock_step - step)):,}"
        if step < stock_step
        else "never"
    )


def _samples_per_second(ranking: Ranking, side: RunGroup) -> str:
    step, record = side.median(step_us), ranking.first
    steps = side.median("steps_per_epoch")
    return (
        figure(record.train_rows / steps / step * 1e6)
        if step and steps and record.train_rows
        else ""
    )


_USUAL: dict[str, Column] = {
    "task": lambda ranking, side: ranking.name,
    "setting": lambda ranking, side: ranking.setting,
    "backend": lambda ranking, side: side.label,
    "mode": lambda ranking, side: side.mode,
    "runs": lambda ranking, side: str(len(side.finished) or ""),
    "accuracy": _median("test_accuracy", "{:.4f}".format),
    "R²": _median("test_r2", "{:.4f}".format),
    "RMSE": _median("test_rmse"),
    "loss": _median("test_loss", "{:#.4g}".format),
    "verified": lambda ranking, side: _verdict(side),
    "train (s)": lambda ranking, side: estimate_text(side.time) if side.time else "",
    "step (µs)": _median(step_us),
    "× fastest": _against_fastest,
    "gain on stock": partial(_gain, train_seconds),
}
EXTRAS: dict[str, dict[str, Column]] = {
    "startup": {"start-up (s)": _median("startup_seconds")},
    "compile": {"compile (s)": _median("compile_seconds")},
    "throughput": {"samples/s": _samples_per_second},
    "memory": {"peak (MB)": _median("peak_memory_mb")},
    "latency": {"latency (µs)": _median("latency_us"), "p99 (µs)": _median("latency_p99_us")},
    "payback": {"gain in a step": partial(_gain, step_us), "pays after (steps)": _payback},
    "techniques": {"techniques": lambda ranking, side: ", ".join(side.records[-1].techniques)},
}
WORST_ERROR: dict[str, Column] = {
    "worst error / tolerance": lambda ranking, side: "".join(
        map(figure, sorted(side.values("verification_error"))[-1:])
    )
}
