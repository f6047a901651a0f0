"""--jobs: several benches at once, each pinned to its own cores."""

import queue
import threading
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path

from harness.launch.processes import usable_cores
from harness.measure.bench import Bench
from harness.measure.plan import Cell, Plan
from harness.records.record import Record


def measure_side_by_side(
    plan: Plan, cells: list[Cell], folder: Path
) -> Generator[tuple[Cell, Record], None, None]:
    cores, jobs, cancelled = usable_cores(), plan.options.jobs, threading.Event()
    width, idle = len(cores) // jobs, queue.SimpleQueue[Bench]()

    def measure(cell: Cell) -> tuple[Cell, Record]:
        bench = idle.get()
        try:
            return cell, bench.measure(cell)
        finally:
            idle.put(bench)

    with ExitStack() as stack:
        for start in range(0, jobs * width, width):
            bench = stack.enter_context(
                Bench(
                    plan, folder, cores=cores[start : start + width], is_cancelled=cancelled.is_set
                )
            )
            bench.get_ready(cells)
            idle.put(bench)
        pool = ThreadPoolExecutor(jobs)
        stack.callback(pool.shutdown, cancel_futures=True)
        stack.callback(cancelled.set)
        for future in as_completed([pool.submit(measure, cell) for cell in cells]):
            yield future.result()
