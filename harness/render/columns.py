"""What each column of the table says of one backend and mode."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from harness.analysis.one_time_costs import break_even_steps
from harness.analysis.rankings import Ranking
from harness.analysis.ratios import Finding, finding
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
TOO_FEW_RUNS = "too few runs"


def choose_columns(
    extras: str | Sequence[str] = (), target_accuracy: float | None = None
) -> dict[str, Column]:
    """Return the columns by their headings. `extras` are keys of EXTRAS, or "all"."""
    if isinstance(extras, str):
        extras = [extras]
    names = [name.strip() for name in ",".join(extras).split(",") if name.strip()]
    if "all" in names:
        names = list(EXTRAS)
    columns = dict(_USUAL)
    for name in names:
        if name not in EXTRAS:
            hint = suggest(name, [*EXTRAS, "all"])
            raise InputError(f"--columns: there is no column {name!r}. {hint}")
        columns |= EXTRAS[name]
    if target_accuracy is not None:
        if not 0 < target_accuracy <= 1:
            raise InputError(
                f"--target-accuracy is {target_accuracy:g}. Give a share up to 1, such as 0.85."
            )
        seconds_to_target = partial(seconds_to_accuracy, target=target_accuracy)
        columns[f"to {target_accuracy:g} (s)"] = _median(seconds_to_target)
    return columns


def _verdict(ranking: Ranking, runs: RunGroup) -> str:
    if runs.has_mismatch:
        return "MISMATCH"
    unfinished = [record.status for record in runs.records if record.status != "ok"]
    statuses = ", ".join(dict.fromkeys(unfinished))
    if not runs.finished:
        return statuses
    verdict = _weakest_proof(runs)
    if unfinished:
        verdict += f"; {len(unfinished)} {statuses}"
    return verdict


def _weakest_proof(runs: RunGroup) -> str:
    """A row claims no more than holds for every one of its runs."""
    if runs.inconclusive:
        return "inconclusive"
    if any(record.is_unchecked for record in runs.finished):
        return "not checked"
    if any(record.is_narrowly_verified for record in runs.finished):
        return "yes (narrow)"
    return "yes"


def _median(read: Reading | str, show: Callable[[float], str] = figure) -> Column:
    def column(ranking: Ranking, runs: RunGroup) -> str:
        value = runs.median(read)
        if value is None:
            return ""
        if math.isinf(value):
            return "never"
        return show(value)

    return column


def _against_fastest(ranking: Ranking, runs: RunGroup) -> str:
    if runs not in ranking.ranked:
        return ""
    if runs in ranking.ratios:
        return _marked(estimate_text(ranking.ratios[runs]), ranking.findings[runs])
    if len(ranking.ranked) == 1:
        return "1.00"
    if ranking.is_undecided:
        return _marked("1.00", "undecided")
    if len(ranking.contenders) > 1:
        return _marked("1.00", "tied")
    return "1.00 fastest in one run" if ranking.rests_on_one_run else "1.00 fastest"


def _marked(ratio: str, found: Finding) -> str:
    """A ratio that shows no clear difference says which of the two reasons holds."""
    if found == "undecided":
        return f"{ratio} {TOO_FEW_RUNS}"
    if found == "tied":
        return f"{ratio} tied"
    return ratio


def _gain(read: Reading, ranking: Ranking, tuned: RunGroup) -> str:
    stock = ranking.stock_beside(tuned)
    if stock is None or not stock.values(read) or not tuned.values(read):
        return ""
    gain = stock.ratio_to(tuned, read)
    return _marked(estimate_text(gain), finding(gain))


def _payback(ranking: Ranking, tuned: RunGroup) -> str:
    """The steps after which tuned mode's faster step has made up for its longer compiling."""
    stock = ranking.stock_beside(tuned)
    if stock is None:
        return ""
    steps = break_even_steps(tuned, stock)
    if steps is None:
        return ""
    if finding(tuned.ratio_to(stock, step_us)) == "undecided":
        return TOO_FEW_RUNS
    return "never" if math.isinf(steps) else f"{math.ceil(steps):,}"


def _samples_per_second(ranking: Ranking, runs: RunGroup) -> str:
    rows = ranking.first.train_rows
    steps = runs.median("steps_per_epoch")
    microseconds = runs.median(step_us)
    if not rows or not steps or not microseconds:
        return ""
    return figure(rows / steps / microseconds * 1e6)


def _worst_error(ranking: Ranking, runs: RunGroup) -> str:
    errors = runs.values("verification_error")
    return figure(max(errors)) if errors else ""


_USUAL: dict[str, Column] = {
    "task": lambda ranking, runs: ranking.name,
    "setting": lambda ranking, runs: ranking.setting,
    "backend": lambda ranking, runs: runs.label,
    "mode": lambda ranking, runs: runs.mode,
    "runs": lambda ranking, runs: str(len(runs.finished) or ""),
    "accuracy": _median("test_accuracy", "{:.4f}".format),
    "R²": _median("test_r2", "{:.4f}".format),
    "RMSE": _median("test_rmse"),
    "loss": _median("test_loss", "{:#.4g}".format),
    "verified": _verdict,
    "train (s)": lambda ranking, runs: estimate_text(runs.time) if runs.time else "",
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
    "techniques": {"techniques": lambda ranking, runs: ", ".join(runs.records[-1].techniques)},
}
WORST_ERROR: dict[str, Column] = {"worst error / tolerance": _worst_error}
