"""Shows a run's progress: a bar in a terminal, and a line now and then in a log."""

import sys
import time
from collections import Counter
from typing import Self, TextIO

from tqdm import tqdm

from harness.measure.plan import Cell, Plan
from harness.measure.watching import Watcher
from harness.records.record import Record
from harness.records.results import Results
from harness.render.formats import report
from harness.render.text import figure, terminal_text
from harness.worker.epochs import Row

LOG_EVERY_SECONDS = 30


class Progress(Watcher):
    def __init__(self, *, epoch_rows: TextIO | None = None, announce: bool = True) -> None:
        self._epoch_rows, self._announce = epoch_rows, announce
        self._bar = tqdm(disable=True)
        self.results = Results()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._bar.close()

    def planned(self, plan: Plan, cells: list[Cell], results: Results) -> None:
        self._bar.close()
        self.results, self._count = results, len(results) + len(cells)
        self._left = Counter(cell.workload.task.name for cell in cells)
        self._total, self._done = sum(cell.workload.cost for cell in cells), 0.0
        self._began, self._has_started = time.monotonic(), False
        for note in dict.fromkeys(
            note
            for own in plan.workloads
            if own.examples and not results
            for note in own.examples.notes
        ):
            _say(f"Note: {note}.")
        if len(cells) > 1 and self._announce:
            backends, modes = (
                ", ".join(plugin.name for plugin in plan.plugins),
                ", ".join(plan.options.mode),
            )
            _say(
                f"Plan: {len(cells)} measurements of {', '.join(self._left)} on {backends} ({modes})."
            )
            if plan.options.timed and not plan.options.quick:
                _say("Tasks run in full, the cheapest first. For a first look, use --quick.")

    def started(self, cell: Cell) -> None:
        self._cell, self._logged = cell, time.monotonic()
        names = f"{cell.workload.task.name}, {cell.plugin.name}, {cell.mode}"
        self._label = terminal_text(f"[{len(self.results) + 1}/{self._count}] {names}")
        if (
            not self._has_started
        ):  # only now, so that an environment's build is in neither the bar nor the estimate
            self._began, self._has_started = time.monotonic(), True
            self._bar = tqdm(
                total=self._total or 1, disable=None, leave=False, bar_format="{desc} |{bar}|"
            )
        self._bar.set_description_str(self._label)

    def epoch_ended(self, row: Row) -> None:
        epoch, epochs = row["epoch"], self._cell.workload.task.train.epochs
        done = self._done + self._cell.workload.cost * epoch / epochs
        status = f"{self._label}: epoch {epoch}/{epochs}{self._time_left(done)}"
        if not self._bar.disable:
            self._bar.set_description_str(status, refresh=False)
            self._bar.update(done - self._bar.n)
        elif time.monotonic() - self._logged > LOG_EVERY_SECONDS:
            self._logged = time.monotonic()
            _say(status)
        if self._epoch_rows:
            if epoch == 1:
                tqdm.write("  ".join(f"{key:>{max(len(key), 9)}}" for key in row), self._epoch_rows)
            cells = [
                f"{value:>{max(len(key), 9)}{'d' if key == 'epoch' else '.4f'}}"
                for key, value in row.items()
            ]
            tqdm.write("  ".join(cells) + "\n" * (epoch == epochs), self._epoch_rows)
            self._epoch_rows.flush()

    def measured(self, cell: Cell, record: Record) -> None:
        self._done += cell.workload.cost
        self._left[record.task] -= 1
        result: str = "MISMATCH" if record.verified is False else record.status
        if record.is_sound and record.train_seconds is not None:
            result = f"{figure(record.train_seconds)} s"
        elif record.status == "failed":
            result = f"failed: {(record.reason or '').rstrip('.')}. See {self.results.folder}/{record.log}"
        left = self._time_left(self._done) if self._left.total() and self._announce else ""
        _say(
            f"[{len(self.results)}/{self._count}] {record.task}, {record.backend}, {record.mode}: {result}{left}"
        )
        if self._left.total() and not self._left[record.task] and self._announce:
            own = Results(other for other in self.results if other.task == record.task)
            if any(other.train_seconds is not None for other in own):
                tqdm.write(f"\n{report(own)}\n", sys.stderr)

    def _time_left(self, done: float) -> str:
        seconds = (time.monotonic() - self._began) * (self._total - done) / done if done else 0
        return f" (about {tqdm.format_interval(seconds)} left)" if seconds >= 1 else ""


def _say(text: str) -> None:
    tqdm.write(terminal_text(text), sys.stderr)
