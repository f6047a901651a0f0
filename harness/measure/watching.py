"""The events of a run, for whoever shows its progress."""

from harness.measure.plan import Cell, Plan
from harness.records.record import Record
from harness.records.results import Results
from harness.worker.epochs import Row


class Watcher:
    """Ignores them all. With --jobs or --cluster there is no `started` and no `epoch_ended`."""

    def planned(self, plan: Plan, cells: list[Cell], results: Results) -> None:
        """`results` fills as the run goes on."""

    def started(self, cell: Cell) -> None: ...

    def epoch_ended(self, row: Row) -> None:
        """The clock stays stopped until this returns."""

    def measured(self, cell: Cell, record: Record) -> None: ...
