"""--cluster: measures on Dask, which schedules the work and retries it.

The unit of work is a round, so that the cells that are compared share a machine.
"""

import getpass
import logging
import queue
import tempfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import distributed
from filelock import FileLock

from harness.analysis.rankings import group
from harness.errors import InputError, MeasurementError
from harness.launch.scratch import scratch_folder
from harness.measure.cell_runner import CellRunner
from harness.measure.plan import Cell, Plan
from harness.measure.shipping import Shipment
from harness.records.record import Record

CONNECT_SECONDS = 10
WORKER_WAIT_SECONDS = 600  # a batch queue may be slow to start the first worker
LOG_BYTES = 2**16  # this much of the end of each log comes back

# What a Dask worker sends for a cell: its file stem, its record as JSON, and its log.
CellResult = dict[str, Any]


class PlanPlugin(distributed.WorkerPlugin):
    """Carries the plan, with its data and its backends' code, to the Dask workers.

    Dask sends a plugin to each worker only once, and also to workers that join later.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.name = f"harness-{plan.run_id}"
        self.shipments = [Shipment(plugin, plan.checkouts[plugin.name]) for plugin in plan.plugins]

    def unpack(self, folder: Path) -> Plan:
        """Write the backends' code below the folder, and return a plan that points to it."""
        plugins = []
        checkouts = {}
        for index, shipment in enumerate(self.shipments):
            plugin, checkout = shipment.unpack(folder / str(index))
            plugins.append(plugin)
            checkouts[plugin.name] = checkout
        return replace(self.plan, plugins=plugins, checkouts=checkouts)


def measure_on_cluster(
    plan: Plan, cells: list[Cell], folder: Path
) -> Generator[tuple[Cell, Record], None, None]:
    """Yield each cell with its record: once as the cell ends, and again as its round ends.

    If a machine dies, its whole round is measured again, and the later records are the valid ones.
    """
    assert plan.options.cluster is not None
    plan_plugin = PlanPlugin(plan)
    name = plan_plugin.name
    cells_by_stem = {cell.file_stem(plan.run_id): cell for cell in cells}

    def round_of(stem: str) -> tuple[int, int]:
        cell = cells_by_stem[stem]
        return plan.workloads.index(cell.workload), cell.repeat

    rounds = group(cells_by_stem, round_of)
    # Receives a CellResult as each cell ends, and a future as each round ends.
    arrivals: queue.SimpleQueue[Any] = queue.SimpleQueue()
    with _connected(plan.options.cluster) as client:
        futures = []
        try:
            client.register_plugin(plan_plugin, name=name)
            # An event is a pair of a time and a message.
            client.subscribe_topic(name, lambda event: arrivals.put(event[1]))
            for position, ((workload_index, repeat), stems) in enumerate(rounds.items()):
                arguments = (name, workload_index, repeat, stems)
                future = client.submit(
                    _measure_round, *arguments, pure=False, priority=-position, retries=2
                )
                futures.append(future)
                future.add_done_callback(arrivals.put)
            yield from _collect(cells_by_stem, arrivals, client, folder)
        except ImportError as error:
            raise InputError(
                f"a machine of the cluster lacks {error.name}. Install framework-harness on each."
            ) from None
        except (distributed.KilledWorker, distributed.CancelledError, ConnectionError) as error:
            raise MeasurementError(
                f"the cluster lost a round ({type(error).__name__}). See its workers' logs."
            ) from None
        finally:
            with suppress(Exception):  # the cluster may be gone
                client.cancel(futures)
                client.unregister_worker_plugin(name)


def _collect(
    cells_by_stem: dict[str, Cell], arrivals: queue.SimpleQueue[Any], client: Any, folder: Path
) -> Iterator[tuple[Cell, Record]]:
    """Yield the records that arrive, and write their logs, until every round has ended."""
    pending = dict(cells_by_stem)  # until its round ends, a cell may yet be measured again
    while pending:
        arrival = _next_arrival(arrivals, client)
        round_has_ended = isinstance(arrival, distributed.Future)
        cell_results: list[CellResult] = arrival.result() if round_has_ended else [arrival]
        for result in cell_results:
            stem = result["stem"]
            if stem not in pending:  # a cell's own message can arrive after its round's
                continue
            if round_has_ended:
                del pending[stem]
            (folder / "logs" / f"{stem}.log").write_bytes(result["log"])
            yield cells_by_stem[stem], Record.model_validate_json(result["record"])


def _next_arrival(arrivals: queue.SimpleQueue[Any], client: Any) -> Any:
    """Wait for the next arrival, for as long as the cluster has a worker."""
    while True:
        with suppress(queue.Empty):
            return arrivals.get(timeout=CONNECT_SECONDS)
        try:
            client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
        except TimeoutError:
            raise MeasurementError(
                f"the cluster has had no worker for {WORKER_WAIT_SECONDS} seconds."
            ) from None


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """Connect to a scheduler that has a worker. The address "local" starts both here."""
    with ExitStack() as stack:
        if address == "local":
            cluster = distributed.LocalCluster(
                host="127.0.0.1",
                # With one-time TLS keys, since whoever can reach a scheduler can run code on it.
                protocol="tls://",
                security=True,
                dashboard_address=None,
                n_workers=1,
                threads_per_worker=1,
                processes=False,
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            )
            address = stack.enter_context(cluster)
        try:
            client = stack.enter_context(
                distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            )
            client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"--cluster: no Dask scheduler with a worker answers there ({error}). "
                "See docs/clusters.md."
            ) from None
        yield client


def _measure_round(
    name: str, workload_index: int, repeat: int, stems: list[str]
) -> list[CellResult]:
    """On a Dask worker, measure those cells of a round whose file stems are given."""
    dask_worker = distributed.get_worker()
    task_key = dask_worker.get_current_task()

    def is_cancelled() -> bool:
        # Dask also cancels the task when the harness that submitted it dies.
        task = dask_worker.state.tasks.get(task_key)
        return task is None or task.state == "cancelled"

    # A machine measures one round at a time, however many Dask workers and threads it has.
    machine_lock = FileLock(Path(tempfile.gettempdir(), f"harness-{getpass.getuser()}.lock"))
    results = []
    with machine_lock, scratch_folder() as folder:
        plan = dask_worker.plugins[name].unpack(folder)
        with CellRunner(plan, folder, is_cancelled=is_cancelled) as runner:
            for cell in plan.round(plan.workloads[workload_index], repeat):
                stem = cell.file_stem(plan.run_id)
                if stem not in stems:
                    continue
                record = runner.measure(cell).record
                log = (folder / record.log).read_bytes()[-LOG_BYTES:] if record.log else b""
                result = {"stem": stem, "record": record.model_dump_json(by_alias=True), "log": log}
                results.append(result)
                dask_worker.log_event(name, dict(result))  # a copy, since Dask may add keys to it
    return results
