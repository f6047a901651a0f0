"""The events of a run, for whoever shows its progress."""

from harness.measure.plan import Cell, Plan
from harness.records.record import Record
from harness.records.results import Results
from harness.worker.epochs import Row


class Watcher:
    """Receives a run's events, and ignores them. Override the methods that you need.

    With --jobs or --cluster, only `planned` and `measured` are called.
    """

    def planned(self, plan: Plan, cells: list[Cell], results: Results) -> None:
        """Called with the cells that are about to run. `results` fills as the run goes on."""

    def started(self, cell: Cell) -> None:
        """Called before a cell's data is prepared and its training starts."""

    def epoch_ended(self, row: Row) -> None:
        """Called with each epoch's metrics. The training clock is stopped until this returns."""

    def proof_progressed(self, message: str) -> None:
        """Called as the proof begins each of its parts."""

    def measured(self, cell: Cell, record: Record) -> None:
        """Called once a cell's record has been stored, whatever its status."""
