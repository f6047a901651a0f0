"""Runs cells one at a time, on one set of cores."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from harness.data.encoding import Encoding
from harness.errors import Unavailable
from harness.launch.processes import usable_cores, watch_other_load
from harness.launch.workers import UNFINISHED_PROOF, JobListener, Worker, WorkerFailure
from harness.measure.jobs import make_job
from harness.measure.origins import Side
from harness.measure.plan import Cell, Plan
from harness.measure.recording import (
    condition_fields,
    outcome_fields,
    verdict_fields,
    worker_fields,
)
from harness.measure.staging import DataStage
from harness.measure.watching import Watcher
from harness.measure.worker_pool import WorkerPool
from harness.records.record import Record
from harness.worker import Unsupported, Weights
from harness.worker.epochs import Row
from harness.worker.jobs import Job, Outcome, Verdict

Keep = Callable[[Record], None]


@dataclass(frozen=True)
class TrainedModel:
    """What a training adds to its task to make a model that can be saved."""

    encoding: Encoding
    weights: Weights


@dataclass(frozen=True)
class Measurement:
    """The result of one cell. It has a model only if the record's status is "ok"."""

    record: Record
    model: TrainedModel | None = None


class _CellListener(JobListener):
    """Passes a job's progress on to the watcher, and builds its record."""

    def __init__(
        self,
        job: Job,
        worker: Worker,
        encoding: Encoding,
        watcher: Watcher,
        keep: Keep,
        side: Side | None,
    ) -> None:
        self.fields: dict[str, Any] = {}
        self._job = job
        self._worker = worker
        self._encoding = encoding
        self._watcher = watcher
        self._keep = keep
        self._side = side
        self._other_load = watch_other_load()

    def epoch_ended(self, row: Row) -> None:
        self._watcher.epoch_ended(row)

    def trained(self, outcome: Outcome) -> None:
        self._proof_started = time.perf_counter()
        self.fields.update(outcome_fields(self._job, outcome, self._encoding, self._other_load()))
        self.fields.update(worker_fields(self._worker, self.fields["backend_digest"]))
        if self._side:
            self._side.require_own_code(self._worker.modules)
        if self._job.timed and self._job.verify:
            self._keep(self.record(Verdict(None, f"{UNFINISHED_PROOF}: it was interrupted")))

    def proof_progressed(self, message: str) -> None:
        self._watcher.proof_progressed(message)

    def record(self, verdict: Verdict | None) -> Record:
        """The record of the finished training, with this verdict."""
        fields = dict(self.fields)
        if verdict is not None:
            fields.update(verdict_fields(verdict, time.perf_counter() - self._proof_started))
        return Record(**fields, status="ok")


class CellRunner:
    """Measures cells of a plan, and writes their logs below `folder`.

    Use it in a `with` block, whose end stops the workers and deletes the staged data.
    """

    def __init__(
        self,
        plan: Plan,
        folder: Path,
        *,
        watcher: Watcher | None = None,
        cores: list[int] | None = None,
        is_cancelled: Callable[[], bool] = lambda: False,
    ) -> None:
        self._plan = plan
        self._folder = folder
        self._watcher = watcher or Watcher()
        self._cores = usable_cores() if cores is None else cores
        self._workers = WorkerPool(plan, self._cores, is_cancelled)
        self._stage = DataStage(quick=plan.options.quick)
        self._last_repeat: int | None = None

    def __enter__(self) -> Self:
        (self._folder / "logs").mkdir(exist_ok=True)
        return self

    def __exit__(self, *error: object) -> None:
        self._workers.stop_all()
        self._stage.clear()

    def prepare_backends(self, cells: list[Cell]) -> None:
        """Build the environments, and check users' backends, before anything is timed."""
        one_per_backend = {cell.plugin.name: cell for cell in cells if cell.workload.examples}
        log = self._folder / "logs" / f"start-{self._plan.run_id}.log"
        for cell in one_per_backend.values():
            # These errors come again when the backend's cells run, and go into their records.
            with contextlib.suppress(Unavailable, Unsupported, WorkerFailure):
                worker = self._workers.get(cell.plugin, self._threads(cell))
                if not cell.plugin.is_built_in:
                    # Starting raises InputError if the code does not meet the backend contract.
                    worker.start(log, self._plan.options.timeout)

    def measure(self, cell: Cell, keep: Keep = lambda record: None) -> Measurement:
        """Run one cell. If it cannot run or its worker fails, the record says why.

        `keep` is given a finished training's record before its proof, in case that is interrupted.
        """
        options = self._plan.options
        threads = self._threads(cell)
        seed = options.seed + cell.repeat
        log = f"logs/{cell.file_stem(self._plan.run_id)}.log"

        self._stop_workers_between_repeats(cell)
        self._watcher.started(cell)
        data = self._stage.get(cell.workload, seed)
        fields = condition_fields(self._plan, cell, threads, data)
        try:
            if data is None:
                raise Unavailable(cell.workload.missing)
            worker = self._workers.get(cell.plugin, threads)
            job = make_job(cell.workload.task, data, options, cell.mode, threads, seed)
            side = self._plan.sides.get(cell.plugin.name)
            listener = _CellListener(job, worker, data.encoding, self._watcher, keep, side)
            listener.fields.update(fields, log=log)
            outcome, verdict = worker.run(job, self._folder / log, listener, options.timeout)
        except Unavailable as missing:
            return Measurement(Record(**fields, status="skipped", reason=str(missing)))
        except Unsupported as refusal:
            return Measurement(Record(**fields, status="unsupported", reason=str(refusal)))
        except WorkerFailure as failure:
            return Measurement(Record(**fields, status="failed", reason=str(failure), log=log))

        return Measurement(listener.record(verdict), TrainedModel(data.encoding, outcome.weights))

    def _threads(self, cell: Cell) -> int:
        return cell.threads or len(self._cores)

    def _stop_workers_between_repeats(self, cell: Cell) -> None:
        """Timed repeats share no process, so that each is an independent sample."""
        is_new_repeat = self._last_repeat is not None and self._last_repeat != cell.repeat
        if is_new_repeat and self._plan.options.timed:
            self._workers.stop_all()
        self._last_repeat = cell.repeat
