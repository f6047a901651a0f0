"""`compare`: judges each cell of a head against its base."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from harness.analysis.checks import MEASURES, Check, Verdict, check
from harness.analysis.intervals import ALPHA
from harness.analysis.matching import Match, backend_name, match
from harness.analysis.run_groups import SAME_ROUND
from harness.errors import InputError, suggest
from harness.records.results import Results
from harness.records.store import load

if TYPE_CHECKING:
    import pandas as pd

INTERLEAVED_TIME, SEPARATE_TIME = 0.05, 0.25  # runs made minutes apart differ by drift alone
THRESHOLDS = {"memory": 0.10, "accuracy": 0.01, "loss": 0.10}
Share = float | str | None


@dataclass(frozen=True)
class Judged:
    title: str
    backend: str
    mode: str
    checks: list[Check] = field(default_factory=list)
    problem: str | None = None  # fails the cell, whatever its checks
    remark: str | None = None  # why it was not judged
    interleaved: bool = False

    @property
    def verdict(self) -> Verdict:
        return "fail" if self.problem else _worst([check.verdict for check in self.checks])


@dataclass(frozen=True)
class Comparison:
    cells: list[Judged]
    alpha: float  # of each interval
    problems: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        verdicts = [cell.verdict for cell in self.cells if cell.checks or cell.problem]
        return _worst(verdicts) if verdicts else "undecided"

    @property
    def repeats_needed(self) -> int | None:
        counts = [
            check.repeats_needed
            for cell in self.cells
            for check in cell.checks
            if check.verdict == "undecided"
        ]
        return max(filter(None, counts)) if counts and all(counts) else None

    def to_frame(self) -> "pd.DataFrame":
        """A row for each check, and for each cell that has none."""
        import pandas as pd

        rows: list[dict[str, object]] = []
        for cell in self.cells:
            names = {"task": cell.title, "backend": cell.backend, "mode": cell.mode}
            if not cell.checks:
                rows.append(
                    {
                        **names,
                        "verdict": cell.problem and "fail",
                        "reason": cell.problem or cell.remark,
                    }
                )
            for item in cell.checks:
                harm = {"harm": item.harm.value, "low": item.harm.low, "high": item.harm.high}
                sides = {"measure": item.measure.name, "base": item.base, "head": item.head}
                rows.append(
                    {
                        **names,
                        **sides,
                        **harm,
                        "verdict": item.verdict,
                        "repeats_needed": item.repeats_needed,
                    }
                )
        return pd.DataFrame(rows)


def compare(
    results: str | Path | Results,
    head_results: str | Path | Results | None = None,
    *,
    base: str | None = None,
    head: str | None = None,
    threshold: Share = None,
    alpha: float = ALPHA,
    **others: Share,
) -> Comparison:
    """Judge a second folder against a first, or backend `head` against `base`. See `thresholds_from` for `others`."""
    given = thresholds_from(threshold, others)
    if (base is None) != (head is None) or (head_results is None and base is None):
        raise InputError(
            "compare takes two folders, or one folder with --base and --head, two of its backends."
        )
    loaded = [
        item if isinstance(item, Results) else load(item)
        for item in (results, head_results)
        if item is not None
    ]
    before, after = list(loaded[0]), list(loaded[-1])
    if base is not None and head is not None:
        base, head = backend_name(before, base), backend_name(after, head)
        if base == head and head_results is None:
            raise InputError(
                f"--base and --head both mean {base!r} in these results. Name two backends."
            )
        before, after = (
            [own for own in before if own.backend == base],
            [own for own in after if own.backend == head],
        )
    matches = list(match(before, after, by_backend=base is None))
    alpha /= max(
        1, sum(bool(own.base and own.head and own.head.time) for own in matches)
    )  # Bonferroni's correction
    cells = [_judge(own, given, alpha, one_folder=head_results is None) for own in matches]
    # A record that cannot be read may have been the one that failed.
    cells += [Judged("a record", "", "", problem=problem) for problem in loaded[-1].problems]
    return Comparison(cells, alpha, [text for item in loaded for text in item.problems])


def thresholds_from(time: Share, others: dict[str, Share]) -> dict[str, float]:
    """`others` are memory_threshold, accuracy_threshold and loss_threshold. 0.1, "10%" and 10 all mean a tenth."""
    names = {"threshold": "time", **{f"{name}_threshold": name for name in THRESHOLDS}}
    thresholds = {}
    for option, given in {"threshold": time, **others}.items():
        if option not in names:
            raise InputError(f"there is no option {option!r}. {suggest(option, names)}")
        if given is not None:
            try:
                number = float(str(given).removesuffix("%"))
            except ValueError:
                number = math.nan
            if not 0 < number < math.inf:
                raise InputError(
                    f"--{option.replace('_', '-')} is {given!r}. Give a share above 0, such as 5% or 0.05."
                )
            thresholds[names[option]] = (
                number / 100 if number >= 1 or str(given).endswith("%") else number
            )
    return thresholds


def _judge(cell: Match, given: dict[str, float], alpha: float, *, one_folder: bool) -> Judged:
    sides = [side for side in (cell.base, cell.head) if side]
    names = (
        cell.ranking.title,
        " → ".join(dict.fromkeys(side.label for side in sides)),
        sides[0].mode,
    )
    base, head = cell.base if cell.base and cell.base.finished else None, cell.head
    if head is None:
        return (
            Judged(*names, problem="it is missing from the head")
            if base
            else Judged(*names, remark="never ran")
        )
    for record in head.records:
        if (
            record.verified is False
            or record.status == "failed"
            or (base and record.status != "ok")
        ):
            what = "mismatch" if record.verified is False else record.status
            return Judged(*names, problem=f"{what} in the head: {record.reason}")
    if base is None or base.has_mismatch or not base.time:
        return Judged(*names, remark="the base has no sound timing")
    if not head.time:
        return Judged(*names, problem="the head has no timing")
    interleaved = one_folder and not set(map(SAME_ROUND, base.records)).isdisjoint(
        map(SAME_ROUND, head.records)
    )
    limits = {"time": INTERLEAVED_TIME if interleaved else SEPARATE_TIME, **THRESHOLDS}
    if (first := base.finished[0]).test_accuracy is not None and first.test_rows:
        limits["accuracy"] = max(
            limits["accuracy"], 1 / first.test_rows
        )  # an accuracy has no finer step
    checks = [
        found
        for item in MEASURES
        if (found := check(item, base, head, (limits | given)[item.name], alpha))
    ]
    return Judged(*names, checks, interleaved=interleaved)


def _worst(verdicts: list[Verdict]) -> Verdict:
    return "fail" if "fail" in verdicts else "undecided" if "undecided" in verdicts else "pass"
