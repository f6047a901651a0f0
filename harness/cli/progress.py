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
LOG_PROOF_EVERY_SECONDS = 10
MIN_COLUMN_WIDTH = 9


class Progress(Watcher):
    """Writes a run's events to standard error.

    `epoch_rows` is a stream that gets each epoch's metrics. `announce` adds the plan, the time
    left, and each task's table as soon as the task is done.
    """

    def __init__(self, *, epoch_rows: TextIO | None = None, announce: bool = True) -> None:
        self._epoch_rows = epoch_rows
        self._announce = announce
        self._bar = tqdm(disable=True)
        self._label = ""
        self._proof_logged_at: float | None = None
        self.results = Results()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._bar.close()

    def planned(self, plan: Plan, cells: list[Cell], results: Results) -> None:
        """Start counting afresh, and say what will run."""
        self._bar.close()
        self.results = results
        self._cell_count = len(results) + len(cells)
        self._cells_left = Counter(cell.workload.task.name for cell in cells)
        self._total_cost = sum(cell.workload.cost for cell in cells)
        self._finished_cost = 0.0
        self._started_at = time.monotonic()
        self._has_started = False
        if not results:  # a resumed run, or a gate's later round, has shown them already
            _say_data_notes(plan)
        if len(cells) > 1 and self._announce:
            self._say_plan(plan, cells)

    def started(self, cell: Cell) -> None:
        """Put the cell's name on the bar."""
        self._cell = cell
        self._proof_logged_at = None
        self._logged_at = time.monotonic()
        position = f"[{len(self.results) + 1}/{self._cell_count}]"
        names = f"{cell.workload.task.name}, {cell.plugin.name}, {cell.mode}"
        self._label = terminal_text(f"{position} {names}")
        if not self._has_started:
            # The clock starts only now, so that building an environment is not in the estimate.
            self._has_started = True
            self._started_at = time.monotonic()
            self._bar = tqdm(
                total=self._total_cost or 1,
                disable=None,  # tqdm then draws only in a terminal
                leave=False,
                bar_format="{desc} |{bar}|",
            )
        self._bar.set_description_str(self._label)

    def epoch_ended(self, row: Row) -> None:
        """Move the bar, or write a line if the log has had none for a while."""
        epoch = row["epoch"]
        epochs = self._cell.workload.task.train.epochs
        cost_so_far = self._finished_cost + self._cell.workload.cost * epoch / epochs
        status = f"{self._label}: epoch {epoch}/{epochs}{self._time_left(cost_so_far)}"
        if not self._bar.disable:
            self._bar.set_description_str(status, refresh=False)
            self._bar.update(cost_so_far - self._bar.n)
        elif time.monotonic() - self._logged_at > LOG_EVERY_SECONDS:
            self._logged_at = time.monotonic()
            _say(status)
        if self._epoch_rows:
            _write_epoch_row(row, epochs, self._epoch_rows)

    def proof_progressed(self, message: str) -> None:
        """Put the message on the bar, or write a line if the proof is taking a while."""
        status = terminal_text(f"{self._label}: {message}")
        now = time.monotonic()
        if not self._bar.disable:
            self._bar.set_description_str(status)
        elif self._proof_logged_at is None:
            self._proof_logged_at = now  # so that a quick proof writes nothing
        elif now - self._proof_logged_at >= LOG_PROOF_EVERY_SECONDS:
            self._proof_logged_at = now
            _say(status)

    def measured(self, cell: Cell, record: Record) -> None:
        """Write the cell's outcome, and its task's table if other tasks are still to come."""
        self._finished_cost += cell.workload.cost
        self._cells_left[record.task] -= 1
        position = f"[{len(self.results)}/{self._cell_count}]"
        names = f"{record.task}, {record.backend}, {record.mode}"
        line = f"{position} {names}: {self._outcome(record)}"
        if not self._announce or not self._cells_left.total():
            _say(line)
            return
        _say(line + self._time_left(self._finished_cost))
        if not self._cells_left[record.task]:
            self._show_table(record.task)

    def _say_plan(self, plan: Plan, cells: list[Cell]) -> None:
        tasks = ", ".join(self._cells_left)
        backends = ", ".join(plugin.name for plugin in plan.plugins)
        modes = ", ".join(plan.options.mode)
        _say(f"Plan: {len(cells)} measurements of {tasks} on {backends} ({modes}).")
        if plan.options.timed and not plan.options.quick:
            _say("Tasks run in full, the cheapest first. For a first look, use --quick.")

    def _outcome(self, record: Record) -> str:
        if record.is_sound and record.train_seconds is not None:
            seconds = f"{figure(record.train_seconds)} s"
            return f"{seconds}, proof inconclusive" if record.is_inconclusive else seconds
        if record.is_inconclusive:
            return "inconclusive"
        if record.status == "failed":
            reason = (record.reason or "").rstrip(".")
            return f"failed: {reason}. See {self.results.folder}/{record.log}"
        if record.verified is False:
            return "MISMATCH"
        return record.status

    def _show_table(self, task: str) -> None:
        records = Results(record for record in self.results if record.task == task)
        if any(record.train_seconds is not None for record in records):
            tqdm.write(f"\n{report(records)}\n", sys.stderr)

    def _time_left(self, cost_so_far: float) -> str:
        if not cost_so_far:
            return ""
        elapsed = time.monotonic() - self._started_at
        seconds = elapsed * (self._total_cost - cost_so_far) / cost_so_far
        if seconds < 1:
            return ""
        return f" (about {tqdm.format_interval(seconds)} left)"


def _say_data_notes(plan: Plan) -> None:
    notes: list[str] = []
    for workload in plan.workloads:
        if workload.examples:
            notes += workload.examples.notes
    for note in dict.fromkeys(notes):  # the workloads of a sweep repeat them
        _say(f"Note: {note}.")


def _write_epoch_row(row: Row, epochs: int, stream: TextIO) -> None:
    """The headings go before the first epoch's row, and a blank line after the last's."""
    headings = []
    values = []
    for key, value in row.items():
        width = max(len(key), MIN_COLUMN_WIDTH)
        text = f"{value:d}" if key == "epoch" else f"{value:.4f}"
        headings.append(key.rjust(width))
        values.append(text.rjust(width))
    if row["epoch"] == 1:
        tqdm.write("  ".join(headings), stream)
    tqdm.write("  ".join(values), stream)
    if row["epoch"] == epochs:
        tqdm.write("", stream)
    stream.flush()


def _say(text: str) -> None:
    tqdm.write(terminal_text(text), sys.stderr)
