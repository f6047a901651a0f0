"""--cluster: Dask schedules and retries. Its unit of work is a round, so that compared cells share a machine."""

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
from harness.launch.manifests import Plugin
from harness.launch.scratch import scratch_folder
from harness.measure.cell_runner import CellRunner
from harness.measure.plan import Cell, Plan
from harness.records.record import Record

CONNECT_SECONDS = 10
WORKER_WAIT_SECONDS = 600  # a batch queue may be slow to start the first
LOG_BYTES = 2**16  # this much of the end of each log comes back


class Shipment(distributed.WorkerPlugin):
    """The plan, with its data and backends' code. Dask hands a plugin to each worker once, to late ones too."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.name = plan, f"harness-{plan.run_id}"
        self.code = [
            {file.relative_to(plugin.code.parent): file.read_bytes() for file in plugin.files()}
            for plugin in plan.plugins
        ]

    def unpacked(self, folder: Path) -> Plan:
        plugins: list[Plugin] = []
        for index, (plugin, files) in enumerate(zip(self.plan.plugins, self.code, strict=True)):
            for name, content in files.items():
                (folder / str(index) / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / str(index) / name).write_bytes(content)
            plugins.append(replace(plugin, code=folder / str(index) / plugin.code.name))
        return replace(self.plan, plugins=plugins)


def measure_on_cluster(
    plan: Plan, cells: list[Cell], folder: Path
) -> Generator[tuple[Cell, Record], None, None]:
    assert plan.options.cluster is not None
    shipment, by_stem = Shipment(plan), {cell.file_stem(plan.run_id): cell for cell in cells}
    rounds = group(
        by_stem, lambda stem: (plan.workloads.index(by_stem[stem].workload), by_stem[stem].repeat)
    )
    arrivals: queue.SimpleQueue[Any] = (
        queue.SimpleQueue()
    )  # each record as it ends, and each round's future
    with _connected(plan.options.cluster) as client:
        futures = []
        try:
            client.register_plugin(shipment, name=shipment.name)
            client.subscribe_topic(shipment.name, lambda event: arrivals.put(event[1]))
            for place, ((workload, repeat), stems) in enumerate(rounds.items()):
                arguments = shipment.name, workload, repeat, stems
                futures.append(
                    client.submit(
                        _measure_round, *arguments, pure=False, priority=-place, retries=2
                    )
                )
                futures[-1].add_done_callback(arrivals.put)
            unsettled = dict(by_stem)  # until its round ends, a cell may yet be measured again
            while unsettled:
                arrival = _next_arrival(arrivals, client)
                has_ended = isinstance(arrival, distributed.Future)
                for item in arrival.result() if has_ended else [arrival]:
                    if cell := (unsettled.pop if has_ended else unsettled.get)(item["stem"], None):
                        (folder / "logs" / f"{item['stem']}.log").write_bytes(item["log"])
                        yield cell, Record.model_validate_json(item["record"])
        except ImportError as error:
            raise InputError(
                f"a machine of the cluster lacks {error.name}. Install the harness on each."
            ) from None
        except (distributed.KilledWorker, distributed.CancelledError, ConnectionError) as error:
            raise MeasurementError(
                f"the cluster lost a round ({type(error).__name__}). See its workers' logs."
            ) from None
        finally:
            with suppress(Exception):  # the cluster may be gone
                client.cancel(futures)
                client.unregister_worker_plugin(shipment.name)


def _next_arrival(arrivals: queue.SimpleQueue[Any], client: Any) -> Any:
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
    with ExitStack() as stack:
        if address == "local":
            # With one-time TLS keys, since whoever can reach a scheduler can run code on it.
            settings = {
                "host": "127.0.0.1",
                "protocol": "tls://",
                "security": True,
                "dashboard_address": None,
            }
            size = {"n_workers": 1, "threads_per_worker": 1, "processes": False, "memory_limit": 0}
            address = stack.enter_context(
                distributed.LocalCluster(**settings, **size, silence_logs=logging.CRITICAL)
            )
        try:
            client = stack.enter_context(
                distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            )
            client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"--cluster: no Dask scheduler with a worker answers there ({error}). See docs/clusters.md."
            ) from None
        yield client


def _measure_round(name: str, workload: int, repeat: int, stems: list[str]) -> list[dict[str, Any]]:
    """Runs on a Dask worker. The lock keeps a machine's timings apart, however many workers and threads it has."""
    worker, results = distributed.get_worker(), []
    key = worker.get_current_task()

    def is_cancelled() -> bool:  # as it is when the harness dies, too
        return getattr(worker.state.tasks.get(key), "state", "cancelled") == "cancelled"

    with (
        FileLock(Path(tempfile.gettempdir(), f"harness-{getpass.getuser()}.lock")),
        scratch_folder() as folder,
    ):
        plan = worker.plugins[name].unpacked(folder)
        cells = [
            cell
            for cell in plan.round(plan.workloads[workload], repeat)
            if cell.file_stem(plan.run_id) in stems
        ]
        with CellRunner(plan, folder, is_cancelled=is_cancelled) as runner:
            for cell in cells:
                record = runner.measure(cell).record
                log = (folder / record.log).read_bytes()[-LOG_BYTES:] if record.log else b""
                text = record.model_dump_json(by_alias=True)
                results.append({"stem": cell.file_stem(plan.run_id), "record": text, "log": log})
                worker.log_event(name, dict(results[-1]))
    return results
