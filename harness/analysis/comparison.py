"""`compare`: judges each cell of a head against its base."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from harness.analysis.checks import MEASURES, Check, Verdict, check
from harness.analysis.intervals import ALPHA
from harness.analysis.matching import Match, backend_name, match
from harness.analysis.packages import other_changes
from harness.analysis.run_groups import SAME_ROUND, RunGroup
from harness.errors import InputError, suggest
from harness.records.record import Record
from harness.records.results import Results
from harness.records.store import load

if TYPE_CHECKING:
    import pandas as pd

INTERLEAVED_TIME_THRESHOLD = 0.05
SEPARATE_TIME_THRESHOLD = 0.25  # runs made minutes apart differ by the machine's drift alone
THRESHOLDS = {"memory": 0.10, "accuracy": 0.01, "loss": 0.10}
Share = float | str | None


@dataclass(frozen=True)
class JudgedCell:
    """The outcome for one task, backend and mode."""

    title: str
    backend: str
    mode: str
    checks: list[Check] = field(default_factory=list)
    problem: str | None = None  # fails the cell, whatever its checks
    remark: str | None = None  # why it was not judged
    interleaved: bool = False
    caveat: str | None = None  # that a proof was inconclusive, which changes no verdict
    other_changes: str | None = None  # the packages that differ too, beside the framework

    @property
    def is_judged(self) -> bool:
        """Whether its verdict counts."""
        return bool(self.checks or self.problem)

    @property
    def verdict(self) -> Verdict:
        """The worst of its checks' verdicts, or a failure if it has a problem."""
        if self.problem:
            return "fail"
        return _worst([check.verdict for check in self.checks])


@dataclass(frozen=True)
class Comparison:
    """The outcome of `compare` or `gate`."""

    cells: list[JudgedCell]
    alpha: float  # of each interval
    problems: list[str] = field(default_factory=list)  # the records that could not be read

    @property
    def verdict(self) -> Verdict:
        """The worst verdict of the judged cells. With none, it is undecided."""
        verdicts = [cell.verdict for cell in self.cells if cell.is_judged]
        return _worst(verdicts) if verdicts else "undecided"

    @property
    def repeats_needed(self) -> int | None:
        """The repeats that would settle every undecided check, if any number would."""
        counts = []
        for cell in self.cells:
            for cell_check in cell.checks:
                if cell_check.verdict != "undecided":
                    continue
                if cell_check.repeats_needed is None:
                    return None
                counts.append(cell_check.repeats_needed)
        return max(counts, default=None)

    def to_frame(self) -> "pd.DataFrame":
        """Return a table with a row for each check, and for each cell that has none."""
        import pandas as pd

        return pd.DataFrame([row for cell in self.cells for row in _rows(cell)])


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
    """Judge a second folder against a first, or the backend `head` against `base`.

    `threshold` is for time. `others` are memory_threshold, accuracy_threshold and loss_threshold.
    """
    given_thresholds = thresholds_from(threshold, others)
    one_folder = head_results is None
    if (base is None) != (head is None) or (one_folder and base is None):
        raise InputError(
            "compare takes two folders, or one folder with --base and --head, two of its backends."
        )
    loaded = [
        source if isinstance(source, Results) else load(source)
        for source in (results, head_results)
        if source is not None
    ]
    base_records = list(loaded[0])
    head_records = list(loaded[-1])
    if base is not None and head is not None:
        base = backend_name(base_records, base)
        head = backend_name(head_records, head)
        if base == head and one_folder:
            raise InputError(
                f"--base and --head both mean {base!r} in these results. Name two backends."
            )
        base_records = [record for record in base_records if record.backend == base]
        head_records = [record for record in head_records if record.backend == head]

    matches = list(match(base_records, head_records, by_backend=base is None))
    comparable = [pair for pair in matches if pair.base and pair.head and pair.head.time]
    alpha /= max(1, len(comparable))  # Bonferroni's correction
    cells = [_judge(pair, given_thresholds, alpha, one_folder=one_folder) for pair in matches]
    # A record of the head that cannot be read may have been the one that failed.
    for problem in loaded[-1].problems:
        cells.append(JudgedCell("a record", "", "", problem=problem))
    problems = [problem for source in loaded for problem in source.problems]
    return Comparison(cells, alpha, problems)


def thresholds_from(time: Share, others: dict[str, Share]) -> dict[str, float]:
    """Return the thresholds that were given, as shares, by their measures' names.

    `others` may hold memory_threshold, accuracy_threshold and loss_threshold.
    """
    measure_of = {"threshold": "time"}
    for name in THRESHOLDS:
        measure_of[f"{name}_threshold"] = name
    thresholds = {}
    for option, given in {"threshold": time, **others}.items():
        if option not in measure_of:
            raise InputError(f"there is no option {option!r}. {suggest(option, measure_of)}")
        if given is not None:
            thresholds[measure_of[option]] = _parse_share(option, given)
    return thresholds


def _parse_share(option: str, given: float | str) -> float:
    """0.1, "10%" and 10 all mean a tenth."""
    text = str(given)
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        flag = "--" + option.replace("_", "-")
        raise InputError(f"{flag} is {given!r}. Give a share above 0, such as 5% or 0.05.")
    is_percentage = number >= 1 or text.endswith("%")
    return number / 100 if is_percentage else number


def _judge(pair: Match, given: dict[str, float], alpha: float, *, one_folder: bool) -> JudgedCell:
    present = [side for side in (pair.base, pair.head) if side]
    labels = dict.fromkeys(side.label for side in present)
    cell = JudgedCell(pair.ranking.title, " → ".join(labels), present[0].mode)
    base = pair.base if pair.base and pair.base.finished else None
    head = pair.head
    if head is None and base is None:
        return replace(cell, remark="never ran")
    if head is None:
        return replace(cell, problem="it is missing from the head")
    for record in head.records:
        fault = _fault(record, base_finished=base is not None)
        if fault:
            return replace(cell, problem=f"{fault} in the head: {record.reason}")
    if base is None or base.has_mismatch or not base.time:
        return replace(cell, remark="the base has no sound timing")
    if not head.time:
        return replace(cell, problem="the head has no timing")

    interleaved = one_folder and _share_a_round(base, head)
    thresholds = _default_thresholds(base, interleaved=interleaved) | given
    checks = []
    for measure in MEASURES:
        outcome = check(measure, base, head, thresholds[measure.name], alpha)
        if outcome:
            checks.append(outcome)
    return replace(
        cell,
        checks=checks,
        interleaved=interleaved,
        caveat=_caveat(base, head),
        other_changes=other_changes(base, head),
    )


def _caveat(base: RunGroup, head: RunGroup) -> str | None:
    parts = []
    for side, runs in (("base", base), ("head", head)):
        if runs.inconclusive:
            reason = runs.inconclusive[0].reason or "its record gives no reason"
            parts.append(f"the proof was inconclusive in the {side}: {reason.rstrip('.')}")
    return "; ".join(parts) or None


def _fault(record: Record, *, base_finished: bool) -> str | None:
    """What in one record of the head fails its cell. A skip does so only if the base ran."""
    if record.verified is False:
        return "mismatch"
    if record.status == "failed" or (base_finished and record.status != "ok"):
        return record.status
    return None


def _share_a_round(base: RunGroup, head: RunGroup) -> bool:
    base_rounds = {SAME_ROUND(record) for record in base.records}
    return any(SAME_ROUND(record) in base_rounds for record in head.records)


def _default_thresholds(base: RunGroup, *, interleaved: bool) -> dict[str, float]:
    thresholds = dict(THRESHOLDS)
    thresholds["time"] = INTERLEAVED_TIME_THRESHOLD if interleaved else SEPARATE_TIME_THRESHOLD
    record = base.finished[0]
    if record.test_accuracy is not None and record.test_rows:
        # An accuracy cannot change by less than one test row.
        thresholds["accuracy"] = max(thresholds["accuracy"], 1 / record.test_rows)
    return thresholds


def _rows(cell: JudgedCell) -> list[dict[str, object]]:
    names = {"task": cell.title, "backend": cell.backend, "mode": cell.mode}
    if not cell.checks:
        verdict = "fail" if cell.problem else None
        return [{**names, "verdict": verdict, "reason": cell.problem or cell.remark}]
    return [
        {
            **names,
            "measure": cell_check.measure.name,
            "base": cell_check.base,
            "head": cell_check.head,
            "harm": cell_check.harm.value,
            "low": cell_check.harm.low,
            "high": cell_check.harm.high,
            "verdict": cell_check.verdict,
            "repeats_needed": cell_check.repeats_needed,
            "caveat": cell.caveat,
            "other_changes": cell.other_changes,
        }
        for cell_check in cell.checks
    ]


def _worst(verdicts: list[Verdict]) -> Verdict:
    if "fail" in verdicts:
        return "fail"
    if "undecided" in verdicts:
        return "undecided"
    return "pass"
