"""Shows a run's progress: a bar in a terminal, and a line now and then in a log."""

import sys
import time
from collections import Counter
from pathlib import Path
from typing import Self, TextIO

from tqdm import tqdm

from harness.measure.plan import Cell, Plan
from harness.measure.watching import Watcher
from harness.records.record import Record
from harness.render.table import markdown
from harness.render.text import figure, terminal_text
from harness.worker.epochs import Row

LOG_EVERY_SECONDS = 30


class Progress(Watcher):
    def __init__(self, epoch_rows: TextIO | None = None) -> None:
        self._epoch_rows = epoch_rows
        self._bar = tqdm(disable=True)
        self.records: list[Record] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._bar.close()

    def planned(self, plan: Plan, cells: list[Cell], folder: Path) -> None:
        self._folder, self._cells, self._left = folder, len(cells), Counter(cell.workload.task.name for cell in cells)
        self._total, self._done, self._began = sum(cell.workload.cost for cell in cells), 0.0, 0.0
        options = plan.options
        for note in dict.fromkeys(note for item in plan.workloads if item.examples for note in item.examples.notes):
            _say(f"Note: {note}")
        if len(cells) > 1:
            backends = ", ".join(plugin.name for plugin in plan.plugins)
            _say(
                f"Plan: {len(cells)} measurements of {', '.join(self._left)} on {backends} ({', '.join(options.mode)})."
            )
            if options.timed and not options.quick:
                _say("Tasks run in full, the cheapest first. For a first look, use --quick.")

    def started(self, cell: Cell) -> None:
        self._cell, self._logged = cell, time.monotonic()
        self._label = terminal_text(
            f"[{len(self.records) + 1}/{self._cells}] {cell.workload.task.name}, {cell.plugin.name}, {cell.mode}"
        )
        if not self._began:  # only now, so that no bar is drawn across an environment's build
            self._began = time.monotonic()
            self._bar = tqdm(total=self._total or 1, disable=None, leave=False, bar_format="{desc} |{bar}|")
        self._bar.set_description_str(self._label)

    def epoch_ended(self, row: Row) -> None:
        epoch, epochs = row["epoch"], self._cell.workload.task.train.epochs
        done = self._done + self._cell.workload.cost * epoch / epochs
        left = (time.monotonic() - self._began) * (self._total - done) / done
        status = f"{self._label}: epoch {epoch}/{epochs}, about {tqdm.format_interval(left)} left"
        if not self._bar.disable:
            self._bar.set_description_str(status, refresh=False)
            self._bar.update(done - self._bar.n)
        elif time.monotonic() - self._logged > LOG_EVERY_SECONDS:
            self._logged = time.monotonic()
            _say(status)
        if self._epoch_rows:
            if epoch == 1:
                tqdm.write("  ".join(f"{key:>{max(len(key), 9)}}" for key in row), self._epoch_rows)
            cells = [f"{value:>{max(len(key), 9)}{'d' if key == 'epoch' else '.4f'}}" for key, value in row.items()]
            tqdm.write("  ".join(cells) + "\n" * (epoch == epochs), self._epoch_rows)
            self._epoch_rows.flush()

    def measured(self, cell: Cell, record: Record) -> None:
        self.records.append(record)
        self._done += cell.workload.cost
        self._left[record.task] -= 1
        result = "MISMATCH" if record.verified is False else record.status
        if record.is_sound and record.train_seconds is not None:
            result = f"{figure(record.train_seconds)} s"
        elif record.status == "failed":
            result = f"failed: {record.reason}. See {self._folder / str(record.log)}"
        _say(f"[{len(self.records)}/{self._cells}] {record.task}, {record.backend}, {record.mode}: {result}")
        own = [other for other in self.records if other.task == record.task] if not self._left[record.task] else []
        if self._left.total() and any(other.train_seconds is not None for other in own):
            tqdm.write(f"\n{markdown(own)}\n", sys.stderr)


def _say(text: str) -> None:
    tqdm.write(terminal_text(text), sys.stderr)
