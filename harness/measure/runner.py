"""Runs cells, and stores each record as it comes."""

import contextlib
from collections.abc import Generator, Iterator
from datetime import datetime
from pathlib import Path

from harness.errors import InputError
from harness.launch.scratch import remove_abandoned
from harness.measure.bench import Bench
from harness.measure.lanes import measure_side_by_side
from harness.measure.plan import Cell, Plan
from harness.measure.watching import Watcher
from harness.records.record import Record
from harness.records.results import Results
from harness.records.store import load, local_folder, save_record, write_whole
from harness.render.formats import report


@contextlib.contextmanager
def results_folder(out: str | Path | None, plan: Plan) -> Iterator[Results]:
    """Makes the folder, and saves the table of all that it holds once the block is done."""
    dated = Path("results", "runs", f"{datetime.now():%Y-%m-%d-%H%M%S}-{plan.run_id[:4]}")
    folder = dated if out is None else Path(out)
    local_folder(folder / "logs")
    remove_abandoned()
    yield Results(folder=folder)
    write_whole(folder / "table.md", report(load(folder)) + "\n")


def execute(
    plan: Plan, cells: list[Cell], results: Results, watcher: Watcher, save: Path | None = None
) -> None:
    assert results.folder is not None
    places: dict[Path, int] = {}
    with contextlib.closing(_measure(plan, cells, results.folder, watcher, save)) as measurements:
        for cell, record in measurements:
            file = record_file(results.folder, plan, cell)
            if file in places and results[places[file]].started == record.started:
                continue  # a cluster sends each record as it ends, and again with its round
            save_record(record, file)
            if file in places:  # a cluster ran its round again, on another machine
                results[places[file]] = record
                continue
            places[file] = len(results)
            results.append(record)
            watcher.measured(cell, record)


def record_file(folder: Path, plan: Plan, cell: Cell) -> Path:
    return folder / f"{cell.file_stem(plan.run_id)}.json"


def _measure(
    plan: Plan, cells: list[Cell], folder: Path, watcher: Watcher, save: Path | None
) -> Generator[tuple[Cell, Record], None, None]:
    if plan.options.cluster and cells:
        try:
            from harness.measure.cluster import measure_on_cluster
        except ImportError as error:
            raise InputError(
                f"--cluster needs {error.name}. Install the harness with its extra, [cluster]."
            ) from None
        yield from measure_on_cluster(plan, cells, folder)
    elif plan.options.jobs > 1:
        yield from measure_side_by_side(plan, cells, folder)
    else:
        with Bench(plan, folder, watcher, save=save) as bench:
            bench.get_ready(cells)
            for cell in cells:
                yield cell, bench.measure(cell)
