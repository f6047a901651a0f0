"""Runs a plan, and stores each record as it comes."""

import secrets
import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from harness.measure.bench import Bench
from harness.measure.plan import Cell, Plan
from harness.measure.watching import Watcher
from harness.models.saving import save_model
from harness.records.record import Record
from harness.records.results import Results
from harness.records.store import load, save_record, write_whole
from harness.render.table import markdown


def execute(plan: Plan, out: Path | None, watcher: Watcher, save: Path | None = None) -> Results:
    run_id = secrets.token_hex(4)
    folder = out or Path("results", "runs", f"{datetime.now():%Y-%m-%d-%H%M%S}-{run_id[:4]}")
    (folder / "logs").mkdir(parents=True, exist_ok=True)
    rounds, results = plan.rounds(), Results(folder=folder)
    watcher.planned(plan, [cell for cells in rounds for cell in cells], folder)
    with Bench(plan.options, run_id, folder) as bench:
        for plugin in plan.plugins if any(workload.examples for workload in plan.workloads) else ():
            bench.get_ready(plugin, plan.threads[0])
        for cells in rounds:
            for cell, record in measure_round(bench, plan, cells, watcher, save):
                save_record(record, folder / f"{cell.file_stem(run_id)}.json")
                results.append(record)
                watcher.measured(cell, record)
    write_whole(folder / "table.md", markdown(load(folder)) + "\n")
    return results


def measure_round(
    bench: Bench, plan: Plan, cells: list[Cell], watcher: Watcher, save: Path | None = None
) -> Iterator[tuple[Cell, Record]]:
    workload, options = cells[0].workload, plan.options
    with tempfile.TemporaryDirectory(prefix="harness-data-", ignore_cleanup_errors=True) as scratch:
        data = None
        if workload.examples:
            data = workload.prepared(options.seed + cells[0].repeat, quick=options.quick).stored_in(Path(scratch))
        for cell in cells:
            watcher.started(cell)
            record, outcome = bench.measure(cell, data, watcher.epoch_ended)
            yield cell, record
            if save and data and outcome and record.is_sound:
                save_model(save, workload.task, data.encoding, outcome.weights, cell.plugin)
