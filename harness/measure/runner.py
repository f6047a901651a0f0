"""Runs cells, and stores each record as it comes."""

import contextlib
from collections.abc import Generator, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

from harness.errors import InputError
from harness.launch.scratch import remove_abandoned
from harness.measure.cell_runner import CellRunner, Measurement
from harness.measure.parallel import measure_in_parallel
from harness.measure.plan import Cell, Plan
from harness.measure.watching import Watcher
from harness.models.saving import save_model
from harness.records.record import Record
from harness.records.results import Results
from harness.records.store import load, local_folder, save_record, write_whole
from harness.render.formats import report


@contextlib.contextmanager
def results_folder(out: str | Path | None, plan: Plan) -> Iterator[Results]:
    """Make the results folder. When the block is done, write the table of all that it holds."""
    if out is None:
        folder = Path("results", "runs", f"{datetime.now():%Y-%m-%d-%H%M%S}-{plan.run_id[:4]}")
    else:
        folder = Path(out)
    local_folder(folder / "logs")
    remove_abandoned()
    yield Results(folder=folder)
    write_whole(folder / "table.md", report(load(folder)) + "\n")


def execute(
    plan: Plan, cells: list[Cell], results: Results, watcher: Watcher, save: Path | None = None
) -> None:
    """Measure the cells, and add each record to `results` and to its folder.

    `save` is a folder for the trained model.
    """
    assert results.folder is not None
    positions: dict[Path, int] = {}  # where in `results` each file's record is
    with contextlib.closing(_measure(plan, cells, results.folder, watcher, save)) as measurements:
        for cell, record in measurements:
            file = record_file(results.folder, plan, cell)
            if file not in positions:
                save_record(record, file)
                positions[file] = len(results)
                results.append(record)
                watcher.measured(cell, record)
            elif results[positions[file]].started != record.started:
                # A cluster sends each record twice: as its cell ends, and as its round ends. A new
                # start time means that it ran the round again, on another machine.
                save_record(record, file)
                results[positions[file]] = record


def record_file(folder: Path, plan: Plan, cell: Cell) -> Path:
    """Return the path of a cell's record, which stays the same when the run is resumed."""
    return folder / f"{cell.file_stem(plan.run_id)}.json"


def _measure(
    plan: Plan, cells: list[Cell], folder: Path, watcher: Watcher, save: Path | None
) -> Generator[tuple[Cell, Record], None, None]:
    """Measure on a cluster, in parallel or one cell after another, as the options say."""

    def keep(cell: Cell, record: Record) -> None:
        save_record(record, record_file(folder, plan, cell))

    if plan.options.cluster and cells:
        try:
            from harness.measure.cluster import measure_on_cluster
        except ImportError as error:
            raise InputError(
                f"--cluster needs {error.name}. Install the extra framework-harness[cluster]."
            ) from None
        yield from measure_on_cluster(plan, cells, folder)
    elif plan.options.jobs > 1:
        yield from measure_in_parallel(plan, cells, folder, keep)
    else:
        with CellRunner(plan, folder, watcher=watcher) as runner:
            runner.prepare_backends(cells)
            for cell in cells:
                measurement = runner.measure(cell, partial(keep, cell))
                if save is not None:
                    _save_if_sound(cell, measurement, save)
                yield cell, measurement.record


def _save_if_sound(cell: Cell, measurement: Measurement, folder: Path) -> None:
    model = measurement.model
    if model is not None and measurement.record.is_sound:
        save_model(folder, cell.workload.task, model.encoding, model.weights, cell.plugin)
