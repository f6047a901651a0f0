"""`compare`: matches each cell of a base with the head's, and judges it."""

import itertools
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from harness.analysis.checks import MEASURES, Check, Verdict, check
from harness.analysis.contests import Contest, find_contests, group
from harness.analysis.intervals import ALPHA
from harness.analysis.sides import SAME_ROUND, Side
from harness.errors import InputError, suggest
from harness.records.record import Record, differences
from harness.records.results import Results
from harness.records.store import load

if TYPE_CHECKING:
    import pandas as pd

INTERLEAVED_TIME, SEPARATE_TIME = 0.05, 0.25  # runs made minutes apart differ by drift alone
THRESHOLDS = {"memory": 0.10, "accuracy": 0.01, "loss": 0.10}
Share = float | str | None
Entry = tuple[Contest, Side]


@dataclass(frozen=True)
class Judged:
    title: str
    backend: str
    mode: str
    checks: list[Check] = field(default_factory=list)
    problem: str | None = None  # fails the cell, whatever its checks
    remark: str | None = None

    @property
    def verdict(self) -> Verdict:
        return "fail" if self.problem else _worst([check.verdict for check in self.checks])


@dataclass(frozen=True)
class Comparison:
    cells: list[Judged]
    thresholds: dict[str, float]
    interleaved: bool
    alpha: float  # of each interval
    problems: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        verdicts = [cell.verdict for cell in self.cells if cell.checks or cell.problem]
        return _worst(verdicts) if verdicts else "undecided"

    @property
    def repeats_needed(self) -> int | None:
        counts = [check.repeats_needed for cell in self.cells for check in cell.checks if check.verdict == "undecided"]
        return max(filter(None, counts)) if counts and all(counts) else None

    def to_frame(self) -> "pd.DataFrame":
        """A row for each check, and for each cell that has none."""
        import pandas as pd

        rows: list[dict[str, object]] = []
        for cell in self.cells:
            names = {"task": cell.title, "backend": cell.backend, "mode": cell.mode}
            if not cell.checks:
                rows.append({**names, "verdict": cell.problem and "fail", "reason": cell.problem or cell.remark})
            for item in cell.checks:
                harm = {"harm": item.harm.value, "low": item.harm.low, "high": item.harm.high}
                sides = {"measure": item.measure.name, "base": item.base, "head": item.head}
                rows.append({**names, **sides, **harm, "verdict": item.verdict, "repeats_needed": item.repeats_needed})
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
    if (base is None) != (head is None) or (head_results is None and base == head):
        raise InputError("compare takes two folders, or one folder with --base and --head, two of its backends.")
    loaded = [item if isinstance(item, Results) else load(item) for item in (results, head_results) if item is not None]
    before, after = _entries(loaded[0], base), _entries(loaded[-1], head)
    matches = list(_match(before, after, by_backend=base is None))

    both = [(old[1], new[1]) for old, new in matches if old and new and old[1].finished and new[1].finished]
    interleaved = bool(both) and all(new.pairs_with(old, SAME_ROUND) for old, new in both)
    thresholds = {"time": INTERLEAVED_TIME if interleaved else SEPARATE_TIME, **THRESHOLDS, **given}
    alpha /= max(1, len(both))  # Bonferroni's correction
    cells = [_judge(old, new, thresholds, alpha) for old, new in matches]
    # A damaged record may have been the one that failed.
    cells += [Judged("a record", "", "", problem=problem) for problem in loaded[-1].problems if "damaged" in problem]
    return Comparison(cells, thresholds, interleaved, alpha, [text for item in loaded for text in item.problems])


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
            thresholds[names[option]] = number / 100 if number >= 1 or str(given).endswith("%") else number
    return thresholds


def _entries(records: Sequence[Record], backend: str | None) -> list[Entry]:
    if backend is not None:
        names, path = sorted({record.backend for record in records}), PurePath(backend)
        endings = (
            [name for name in names if path.with_suffix("").parts[-len(PurePath(name).parts) :] == PurePath(name).parts]
            if path.name
            else []
        )
        if backend not in names and not endings:
            raise InputError(f"the results have no backend {backend!r}. {suggest(backend, names)}")
        name = backend if backend in names else max(endings, key=len)
        records = [record for record in records if record.backend == name]
    return [(contest, side) for contest in find_contests(records) for side in contest.sides]


def _match(before: list[Entry], after: list[Entry], *, by_backend: bool) -> Iterator[tuple[Entry | None, Entry | None]]:
    def cell(entry: Entry) -> tuple[str, str, str]:
        return entry[0].task, entry[1].backend if by_backend else "", entry[1].mode

    def work(entry: Entry) -> tuple[str, str]:
        return entry[0].first.work_id, json.dumps(entry[0].first.settings)

    olds, news = group(before, cell), group(after, cell)
    for key in olds | news:
        old, new = group(olds.get(key, []), work), group(news.get(key, []), work)
        if mixed := next((own[0] for own in (*old.values(), *new.values()) if len(own) > 1), None):
            raise InputError(
                f"{mixed[0].title} was measured with several versions of {mixed[1].backend} in one folder. "
                "Give each version a folder of its own."
            )
        for shared in [name for name in old if name in new]:
            yield old.pop(shared)[0], new.pop(shared)[0]
        lost, gained = [own[0] for own in old.values()], [own[0] for own in new.values()]
        both_ran = lost and gained and lost[0][1].finished and gained[0][1].finished
        if both_ran and (unlike := differences(lost[0][0].first.work, gained[0][0].first.work)):
            raise InputError(f"{key[0]}: base and head are unlike work, and cannot be compared: {unlike}.")
        yield from itertools.zip_longest(lost, gained)


def _judge(old: Entry | None, new: Entry | None, thresholds: dict[str, float], alpha: float) -> Judged:
    entry = new or old
    assert entry is not None
    labels = dict.fromkeys(own[1].label for own in (old, new) if own)
    names = entry[0].title, " → ".join(labels), entry[1].mode
    base = old[1] if old and old[1].finished else None
    if new is None:
        return (
            Judged(*names, problem="it is missing from the head") if base else Judged(*names, remark="never measured")
        )
    for record in new[1].records:
        if record.verified is False or record.status == "failed" or (base and record.status != "ok"):
            what = "mismatch" if record.verified is False else record.status
            return Judged(*names, problem=f"{what} in the head: {record.reason}")
    if base is None or base.has_mismatch:
        return Judged(*names, remark="the base has no sound result")
    # One test row is the finest step that an accuracy has.
    row = 1 / (entry[0].first.test_rows or math.inf) if base.finished[0].test_accuracy is not None else 0
    limits = {**thresholds, "accuracy": max(thresholds["accuracy"], row)}
    checks = [found for item in MEASURES if (found := check(item, base, new[1], limits[item.name], alpha))]
    if base.time and not new[1].time:
        return Judged(*names, problem="the head has no timing")
    return Judged(*names, checks) if base.time else Judged(*names, remark="the base has no timing")


def _worst(verdicts: list[Verdict]) -> Verdict:
    return "fail" if "fail" in verdicts else "undecided" if "undecided" in verdicts else "pass"
