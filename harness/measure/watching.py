"""The events of a run, for whoever shows its progress."""

from pathlib import Path

from harness.measure.plan import Cell, Plan
from harness.records.record import Record
from harness.worker.epochs import Row


class Watcher:
    """Ignores them all. No clock runs while one of these methods does."""

    def planned(self, plan: Plan, cells: list[Cell], folder: Path) -> None: ...

    def started(self, cell: Cell) -> None: ...

    def epoch_ended(self, row: Row) -> None: ...

    def measured(self, cell: Cell, record: Record) -> None: ...
