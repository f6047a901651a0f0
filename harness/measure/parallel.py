"""--jobs: measures several cells at once, each pinned to cores that no other uses."""

import queue
import threading
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from harness.launch.processes import usable_cores
from harness.measure.cell_runner import CellRunner
from harness.measure.plan import Cell, Plan
from harness.records.record import Record


def measure_in_parallel(
    plan: Plan, cells: list[Cell], folder: Path, keep: Callable[[Cell, Record], None]
) -> Generator[tuple[Cell, Record], None, None]:
    """Yield each cell with its record as it ends. Closing the generator cancels the rest."""
    jobs = plan.options.jobs
    cancelled = threading.Event()
    idle_runners = queue.SimpleQueue[CellRunner]()

    def measure(cell: Cell) -> tuple[Cell, Record]:
        runner = idle_runners.get()
        try:
            return cell, runner.measure(cell, partial(keep, cell)).record
        finally:
            idle_runners.put(runner)

    with ExitStack() as stack:
        for cores in _divide_cores(jobs):
            runner = CellRunner(plan, folder, cores=cores, is_cancelled=cancelled.is_set)
            stack.enter_context(runner)
            runner.prepare_backends(cells)
            idle_runners.put(runner)
        pool = ThreadPoolExecutor(jobs)
        # Callbacks run in reverse: running cells are cancelled before the pool waits for them.
        stack.callback(pool.shutdown, cancel_futures=True)
        stack.callback(cancelled.set)
        for future in as_completed([pool.submit(measure, cell) for cell in cells]):
            yield future.result()


def _divide_cores(jobs: int) -> list[list[int]]:
    """Give each job an equal share of the cores. Any that are left over stay idle."""
    cores = usable_cores()
    share = len(cores) // jobs
    return [cores[start : start + share] for start in range(0, jobs * share, share)]
